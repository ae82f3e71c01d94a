package scenario

import (
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

// syncFromGit commits files to a folder of their own, and deploys them as a project that GitOps manages.
func (d *daemon) syncFromGit(w *world, name string, files map[string]string) (commit func(map[string]string), end func()) {
	d.t.Helper()
	commit = func(files map[string]string) {
		inFolder := map[string]string{}
		for path, content := range files {
			inFolder[name+"/"+path] = content
		}
		check(d.t, w.local.Commit(inFolder))
	}
	commit(files)
	d.do(`git-repository.create {"name":%s,"url":%s}`, name, arcanetest.GitURL).Want(d.t, "done")
	d.do(`gitops.create {"name":%s,"repositoryId":%s,"composePath":%s,"syncDirectory":%s}`, name, name, name+"/compose.yaml", len(files) > 1).Want(d.t, "done")
	d.want("done", "project.up "+name)
	return commit, func() {
		d.want("done", "gitops.delete "+name+` {"confirm":true}`)
		d.destroy(name)
		d.want("done", "git-repository.delete "+name+` {"confirm":true}`)
	}
}

func composeOnly(text string) map[string]string { return map[string]string{"compose.yaml": text} }

func failedRedeployFailsTheSync(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	commit, end := d.syncFromGit(w, "news", composeOnly(service()))
	const sync = `gitops.sync news {"confirm":true}`
	first := w.wantState(t, "news-app-1", "running")
	d.want("done", sync)
	for cause, compose := range map[string]string{
		"absent:9": strings.Replace(service(), image, repository+"absent:9", 1),
		"nowhere":  service("networks: [nowhere]") + "networks:\n  nowhere: {external: true}\n",
	} {
		commit(composeOnly(compose))
		for range 2 { // The second time Arcane has no change to deploy.
			if failed := d.do(sync); !strings.Contains(failed.Get("message").Str, cause) {
				t.Errorf("a sync that cannot be deployed gave %s", failed.Raw)
			}
		}
	}
	equal(t, "the old container's start", w.wantState(t, "news-app-1", "running").StartedAt, first.StartedAt)
	commit(composeOnly(service("labels: {release: two}")))
	d.want("done", sync, `"new":true`)
	end()
}

func syncKeepsVolumes(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	plain := service("volumes: ['data:/data']") + sibling("other") + "volumes:\n  data: {}\n"
	commit, end := d.syncFromGit(w, "books", composeOnly(plain))
	const sync = `gitops.sync books {"confirm":true}`
	check(t, w.local.WriteVolumeFile("books_data", "rows", "precious"))
	commit(composeOnly(strings.Replace(plain, "{}", "{labels: {backup: daily}}", 1)))
	d.want("conflict", sync, "volume books_data")
	commit(composeOnly(plain))
	d.want("done", sync)
	w.wantState(t, "books-app-1", "running")
	w.wantVolumeFile(t, "books_data", "rows", "precious")

	// Whether or not the deploy works, the answer names the data that nothing mounts any more.
	for _, each := range []struct{ command, outcome string }{{"no-such-program", "upstream_error"}, {"sleep 900", "done"}} {
		commit(composeOnly(service("command: "+each.command) + sibling("other")))
		d.want(each.outcome, sync, `"leftBehind":[{"name":"books_data"`)
		commit(composeOnly(plain))
		d.want("done", sync)
	}

	_, err := w.local.CreateVolume("vault")
	check(t, err)
	check(t, w.local.WriteVolumeFile("vault", "key", "precious"))
	guarded := w.serve(t, setup{rules: "protect = ['vault']"})
	commit(composeOnly(service("command: sh -c 'echo gone >/vault/key; sleep 900'", "volumes: ['vault:/vault']") + "volumes:\n  vault: {external: true}\n"))
	guarded.want("conflict", sync, "volume vault", "runs as before")
	guarded.want("forbidden", "project.up books", "vault")
	guarded.want("forbidden", `gitops.update books {"autoSync":true,"confirm":true}`, "autoSync")
	w.wantVolumeFile(t, "vault", "key", "precious")
	w.wantState(t, "books-other-1", "running")
	commit(composeOnly(plain))
	guarded.want("done", sync)
	end()
	check(t, w.local.RemoveVolume("vault"))
}

func syncRestartsWhatMountsAChange(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	const show = "command: sh -c 'cat /shown; sleep 900'"
	compose := service(show, "volumes: ['./app.conf:/shown:ro']") + sibling("other", show, "volumes: ['./other.conf:/shown:ro']") +
		sibling("writer", "command: sh -c 'while :; do echo here >/state/now; sleep 1; done'", "volumes: ['./state:/state']")
	commit, end := d.syncFromGit(w, "signs", map[string]string{"compose.yaml": compose, "app.conf": "one\n", "other.conf": "same\n"})
	other := w.wantState(t, "signs-other-1", "running")
	commit(map[string]string{"app.conf": "two\n"})
	d.want("done", `gitops.sync signs {"confirm":true}`)
	w.wantLogged(t, "signs-app-1", "two")
	equal(t, "the start of the service whose file is the same", w.wantState(t, "signs-other-1", "running").StartedAt, other.StartedAt)

	// Arcane 1 has replaced the folder, and the writer must not be left in the deleted one.
	check(t, w.local.WriteProjectFile("signs", "state/now", "not written yet"))
	await(t, "the writer reaches its folder", func() bool { text, _ := w.local.ProjectFile("signs", "state/now"); return text == "here\n" })
	end()
}

func syncConsentBindsToItsSource(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	commit, end := d.syncFromGit(w, "maps", composeOnly(service()))
	const sync = `gitops.sync maps {"confirm":true}`
	d.want("confirmation_required", "gitops.sync maps", `"branch":"main"`, `"composePath":"maps/compose.yaml"`, `"fromCommit":"`, `"incoming":["compose.yaml (`)
	commit(composeOnly(service("labels: {release: two}")))
	d.unjudged().want("conflict", sync, `"incoming":`)

	d.want("conflict", `gitops.sync maps {"commit":"0000000","confirm":true}`, "not 0000000")
	equal(t, "the release", w.wantState(t, "maps-app-1", "running").Labels["release"], "")
	head := d.read("gitops.status maps").Get("commit").Str
	d.do(`gitops.sync maps {"commit":%s,"confirm":true}`, head).Want(t, "done")
	equal(t, "the release", w.wantState(t, "maps-app-1", "running").Labels["release"], "two")

	d.want("confirmation_required", "gitops.sync maps")
	d.want("done", `gitops.update maps {"branch":"other"}`)
	d.unjudged().want("conflict", sync, `"branch":"other"`)
	end()
}
