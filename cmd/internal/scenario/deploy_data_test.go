package scenario

import (
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

// sibling returns one more service for a compose file that service began.
func sibling(name string, lines ...string) string {
	return strings.Replace(strings.TrimPrefix(service(lines...), "services:\n"), "app:", name+":", 1)
}

func (w *world) wantVolumeFile(t *testing.T, volume, path, want string) {
	t.Helper()
	got, _ := w.local.VolumeFile(volume, path)
	equal(t, path+" in volume "+volume, got, want)
}

func redefinedVolumeIsRefused(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	plain := service("volumes: ['data:/data']") + "volumes:\n  data: {}\n"
	labelled := strings.Replace(plain, "{}", "{labels: {backup: daily}}", 1)
	d.deploy("ledger", plain)
	check(t, w.local.WriteVolumeFile("ledger_data", "rows", "precious"))

	for _, call := range []string{"project.update", "project.apply"} {
		d.do(call+` ledger {"composeContent":%s,"confirm":true}`, labelled).Want(t, "conflict", "volume ledger_data", "external: true")
	}
	d.want("done", `project.apply ledger {"edits":[{"old":"{}","new":"{driver: local}"}],"settle":1,"confirm":true}`)

	// However the definition came to differ, nothing deploys it.
	check(t, w.local.WriteProjectFile("ledger", "compose.yaml", labelled))
	for _, call := range []string{"project.up ledger", "project.redeploy ledger", "project.apply ledger", "container.redeploy ledger-app-1", "container.update ledger-app-1"} {
		d.want("conflict", call+` {"confirm":true}`, "volume ledger_data")
	}
	d.do(`project.create {"name":"copycat","composeContent":%s,"confirm":true}`, strings.Replace(labelled, "{labels", "{name: ledger_data, labels", 1)).Want(t, "conflict", "volume ledger_data")

	d.want("done", `project.apply ledger {"edits":[{"old":"{labels: {backup: daily}}","new":"{external: true, name: ledger_data}"}],"settle":1,"confirm":true}`)
	d.want("conflict", `project.rollback ledger {"confirm":true}`, "volume ledger_data")
	w.wantVolumeFile(t, "ledger_data", "rows", "precious")
	w.wantState(t, "ledger-app-1", "running")
	d.destroy("ledger")
}

// anonymousVolumeOf asks which anonymous volume a container has at /data.
func (d *daemon) anonymousVolumeOf(container string) string {
	d.t.Helper()
	return d.want("preview", "container.redeploy "+container+` {"dryRun":true}`).Get("carriesOver.0.name").Str
}

func anonymousDataFollowsItsService(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	volumes := w.local.Volumes()
	wantData := func(container string) {
		t.Helper()
		w.wantState(t, container, "running")
		w.wantVolumeFile(t, d.anonymousVolumeOf(container), "rows", "precious")
	}
	d.deploy("diary", service("volumes: [/data]", "environment: {TZ: UTC}"))
	first := d.anonymousVolumeOf("diary-app-1")
	check(t, w.local.WriteVolumeFile(first, "rows", "precious"))

	const renameAndFail = `project.apply diary {"edits":[{"old":"  app:\n","new":"  web:\n    command: 'false'\n"}],"settle":2`
	d.want("confirmation_required", renameAndFail+"}", `"leavesBehind":[{"name":"`+first+`","container":"diary-app-1","path":"/data"}]`)
	d.want("upstream_error", renameAndFail+`,"confirm":true}`, `"rollback":"done"`)
	wantData("diary-app-1")

	d.want("done", `project.update diary {"edits":[{"old":"UTC","new":"CET"}]}`)
	d.want("done", "project.up diary", `"carriedOver":[`)
	wantData("diary-app-1")
	d.want("done", `container.redeploy diary-app-1 {"confirm":true}`, `"carriedOver":[`)
	wantData("diary-app-1")

	d.want("done", `project.apply diary {"edits":[{"old":"  app:\n","new":"  web:\n"}],"settle":1,"confirm":true}`, `"leftBehind":[`)
	d.want("done", `project.rollback diary {"settle":1,"confirm":true}`)
	wantData("diary-app-1")
	d.want("done", `project.down diary {"confirm":true}`, `"leftBehind":[`)
	d.destroy("diary")

	check(t, w.local.CreateContainer(arcanetest.ContainerSpec{Name: "loner", Volumes: []string{"/data"}}))
	check(t, w.local.WriteVolumeFile(d.anonymousVolumeOf("loner"), "rows", "precious"))
	d.want("done", `container.redeploy loner {"confirm":true}`)
	wantData("loner")
	check(t, w.local.RemoveContainer("loner"))
	for _, name := range removed(w.local.Volumes(), volumes) {
		check(t, w.local.RemoveVolume(name))
	}
}

func dataLeftBehindIsNamed(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	d.deploy("album", service("volumes: ['photos:/data', './cache:/cache']")+"volumes:\n  photos:\n  pictures:\n")
	d.want("preview", `project.apply album {"edits":[{"old":"./cache","new":"./tmp"}],"dryRun":true}`, `"leavesFolders":["cache"]`)
	d.want("done", `project.update album {"edits":[{"old":"'photos:","new":"'pictures:"}]}`)
	d.want("confirmation_required", "project.up album", `"leavesBehind":[{"name":"album_photos"`, `"createsVolumes":["album_pictures"]`)
	d.want("done", `project.up album {"confirm":true}`, `"leftBehind":[{"name":"album_photos"`)
	d.destroy("album")
}

// composeMade makes a container with the labels that the compose command gives it.
func (w *world) composeMade(t *testing.T, project, folder string, files ...string) {
	t.Helper()
	check(t, w.local.CreateContainer(arcanetest.ContainerSpec{Name: project + "-app-1", Labels: map[string]string{
		"com.docker.compose.project": project, "com.docker.compose.service": "app", "com.docker.compose.container-number": "1",
		"com.docker.compose.oneoff": "False", "com.docker.compose.config-hash": "0", "com.docker.compose.project.working_dir": folder,
		"com.docker.compose.project.config_files": folder + "/" + strings.Join(files, ","+folder+"/"),
	}}))
}

func foreignStackIsRefused(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	d.create("forum", service())
	folder := d.read("project.get forum").Get("path").Str
	other := "compose.prod.yaml"
	if w.dialect == arcanetest.V120 {
		other = "compose.override.yaml"
	}
	check(t, w.local.WriteProjectFile("forum", other, "services:\n  app:\n    volumes: ['./uploads:/uploads']\n"))
	w.composeMade(t, "forum", folder, "compose.yaml", other)
	for _, call := range []string{"project.up forum", "project.apply forum", "container.redeploy forum-app-1"} {
		d.want("conflict", call+` {"confirm":true}`, "forum-app-1 was made from "+other, "project.down")
	}
	d.read(`project.file forum {"path":"`+other+`"}`, "./uploads")
	d.want("done", `project.down forum {"confirm":true}`)
	if up := d.want("done", "project.up forum"); w.dialect == arcanetest.V120 {
		up.Want(t, "done", "ignores compose.override.yaml")
	}
	d.destroy("forum")

	d.create("board", service())
	w.composeMade(t, "tickets", d.read("project.get board").Get("path").Str, "compose.yaml")
	if w.dialect == arcanetest.V120 { // Later releases follow the file's name.
		check(t, w.local.WriteProjectFile("board", "compose.yaml", "name: tickets\n"+service()))
	}
	next := d.want("conflict", `project.apply board {"confirm":true}`, "under the Compose name tickets", "twin").Get("nextCall")
	equal(t, "the way on", next.Get("params.name").Str, "tickets")
	d.want("done", `project.update board {"name":"tickets","confirm":true}`)
	d.want("done", "project.up tickets")
	w.wantState(t, "board-app-1", "gone")
	d.destroy("tickets")
}

func repeatedRollbackStaysBack(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	d.deploy("atlas", service("labels: {release: one}"))
	d.want("done", `project.apply atlas {"edits":[{"old":"one","new":"two"}],"settle":1,"confirm":true}`)
	const rollback = `project.rollback atlas {"settle":1,"confirm":true}`
	if w.sim != nil {
		restore := w.sim.Intercept("project.up", arcanetest.EndAfter(1))
		d.unjudged().want("outcome_unknown", rollback)
		restore()
		d.read("status", `"params":{"entry":1}`)
	}
	for range 2 {
		d.want("done", rollback)
		equal(t, "the release", w.wantState(t, "atlas-app-1", "running").Labels["release"], "one")
	}
	d.destroy("atlas")
}

// The borrowers are down, so that only their files tell what they need.
func whatAProtectedProjectNeedsStays(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	d.deploy("lender", service("volumes: ['data:/data']")+"volumes:\n  data:\n")
	d.create("needs-network", service()+"networks:\n  default: {external: true, name: lender_default}\n")
	d.create("needs-volume", service("volumes: ['data:/data']")+"volumes:\n  data: {external: true, name: lender_data}\n")

	w.serve(t, setup{rules: "protect = ['needs-network']"}).want("forbidden", `project.down lender {"confirm":true}`, "needs-network")
	guarded := w.serve(t, setup{rules: "protect = ['needs-volume']"})
	guarded.want("forbidden", `project.destroy lender {"removeVolumes":true,"confirm":true}`, "needs-volume")
	guarded.want("done", `project.down lender {"confirm":true}`)
	for _, name := range []string{"needs-network", "needs-volume", "lender"} {
		d.destroy(name)
	}
}
