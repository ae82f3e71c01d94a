package scenario

import (
	"strings"
	"testing"
)

func (w *world) wantProjectFile(t *testing.T, project, path, want string) {
	t.Helper()
	got, _ := w.local.ProjectFile(project, path)
	equal(t, path+" of "+project, got, want)
}

func filesAreWrittenRestartedAndUndone(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	const conf = "password = CANARY-conf-1234\nmode = fast\n"
	compose := service(`command: sh -c 'test -f /conf/broken && test -n "$$(cat /conf/broken)" && exit 1; cat /conf/mode; sleep 900'`, "volumes: ['./conf:/conf:ro']") +
		sibling("other", "volumes: ['./notes.txt:/notes.txt:ro']", "env_file: other.env")
	files := map[string]string{"conf/mode": "one\n", "./conf/app.ini": conf, "notes.txt": "", "other.env": "TZ=UTC\n"}
	d.do(`project.create {"name":"kiosk","composeContent":%s,"files":%s}`, compose, files).Want(t, "done", `"writesFiles":["conf/app.ini","conf/mode","notes.txt","other.env"]`)
	equal(t, "warnings", d.want("done", "project.up kiosk").Get("warning").Str, "")
	other := w.wantState(t, "kiosk-other-1", "running")

	const edit = `project.apply kiosk {"edits":[{"file":"conf/app.ini","old":"fast","new":"safe"}],"files":{"conf/mode":"two\n"},"settle":1`
	d.want("confirmation_required", edit+"}", "+++ b/conf/app.ini", "+mode = safe", `"restarts":["kiosk-app-1"]`)
	revision := d.read(`project.file kiosk {"path":"conf/mode"}`).Get("revision").Str
	d.want("done", edit+`,"revision":"`+revision+`","confirm":true}`)
	w.wantLogged(t, "kiosk-app-1", "two")
	w.wantProjectFile(t, "kiosk", "conf/app.ini", strings.Replace(conf, "fast", "safe", 1))
	equal(t, "the start of the service that mounts neither", w.wantState(t, "kiosk-other-1", "running").StartedAt, other.StartedAt)
	d.want("conflict", `project.update kiosk {"files":{"conf/mode":"stale\n"},"revision":"`+revision+`"}`, "project.file")

	d.want("upstream_error", `project.apply kiosk {"files":{"conf/broken":"yes","conf/mode":"three\n"},"settle":2,"confirm":true}`, `"rollback":"done"`)
	w.wantLogged(t, "kiosk-app-1", "two")
	w.wantProjectFile(t, "kiosk", "conf/broken", "")

	d.want("done", `project.apply kiosk {"edits":[{"file":"other.env","old":"UTC","new":"CET"}],"settle":1,"confirm":true}`)
	wantListed(t, w.wantState(t, "kiosk-other-1", "running").Env, "TZ=CET", true)
	d.want("done", `project.rollback kiosk {"entry":1,"settle":1,"confirm":true}`)
	w.wantLogged(t, "kiosk-app-1", "one")
	w.wantProjectFile(t, "kiosk", "conf/app.ini", conf)
	wantListed(t, w.wantState(t, "kiosk-other-1", "running").Env, "TZ=UTC", true)

	for _, path := range []string{"../shop/x", "/etc/passwd", "conf/../../x", "compose.yaml", "./.env", "docker-compose.override.yml", ".env/x", ".git/hooks/x", "conf/"} {
		d.do(`project.update kiosk {"files":{%s:"x"}}`, path).Want(t, "invalid_params")
		d.do(`project.update kiosk {"edits":[{"file":%s,"old":"a","new":"b"}]}`, path).Want(t, "invalid_params")
	}
	d.want("conflict", `project.update kiosk {"files":{"conf":"x"}}`, "is a folder")
	d.want("invalid_params", `project.update kiosk {"files":{"copy.ini":"password = ***REDACTED***\n"}}`)
	d.want("done", `project.update kiosk {"files":{"stray.conf":"x"}}`, "no service mounts or reads stray.conf")
	d.destroy("kiosk")
}

func filesAreReadMasked(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	d.deploy("shelf", service("volumes: ['data:/data']", "environment: {API_TOKEN: CANARY-shelf-env}")+"volumes:\n  data:\n")
	long := strings.Repeat("a line that is long enough to fill a few parts\n", 1200)
	for path, content := range map[string]string{"conf/app.yaml": "port: 80\napi_key: CANARY-file-key\n", "logo.png": "\x89PNG\r\n\x1a\n\x00\x00", "long.txt": long} {
		check(t, w.local.WriteProjectFile("shelf", path, content))
		check(t, w.local.WriteVolumeFile("shelf_data", path, content))
	}
	equal(t, "the files", texts(d.read("project.files shelf").Get("items.#.path")), []string{"compose.yaml", "conf", "logo.png", "long.txt", "conf/app.yaml"})
	equal(t, "one folder", texts(d.read(`project.files shelf {"path":"conf"}`).Get("items.#.path")), []string{"conf/app.yaml"})

	reader := d.as("reader", "read")
	reader.read("project.files shelf")
	for _, show := range []string{"project.file shelf", "volume.file shelf_data"} {
		d.read(show+` {"path":"conf/app.yaml"}`, `"text":"port: 80\napi_key: `, "REDACTED")
		d.read(show+` {"path":"logo.png"}`, `"binary":true`, `"type":"image/png"`)
		d.want("not_found", show+` {"path":"conf/absent"}`)
		d.want("invalid_params", show+` {"path":"conf"}`, "is a folder")
		d.want("invalid_params", show+` {"path":"../shop/.env"}`)
		reader.want("forbidden", show+` {"path":"conf/app.yaml"}`, "scope")

		var whole strings.Builder
		for offset := int64(0); whole.Len() == 0 || offset > 0; {
			part := d.do(show+` {"path":"long.txt","offset":%s}`, offset).Want(t, "ok", `"totalLines":1200`)
			whole.WriteString(strings.NewReplacer("***TRUNCATED***\n", "", "***TRUNCATED***", "").Replace(part.Get("part").Str))
			offset = part.Get("next").Int()
		}
		equal(t, "the parts make the file", whole.String() == long, true)
	}
	check(t, w.local.WriteVolumeFile("shelf_data", "log", "started with CANARY-shelf-env\n"))
	d.read(`volume.file shelf_data {"path":"/log"}`, "started with")
	d.destroy("shelf")
}

func includedAndMountedFilesAreJudged(t *testing.T, w *world) {
	_, err := w.local.CreateVolume("vault")
	check(t, err)
	d := w.serve(t, setup{rules: "protect = ['vault']"})
	thief := service("command: rm -r /vault/x", "volumes: ['vault:/vault']") + "volumes:\n  vault: {external: true}\n"
	const create = `project.create {"name":"parts","composeContent":"include: [more/stack.yaml]\n","files":{"more/stack.yaml":%s}}`
	d.do(create, thief).Want(t, "forbidden", "vault")
	d.do(create, service("privileged: true")).Want(t, "confirmation_required", "app privileged")
	d.do(create, service()).Want(t, "done", `"services":["app"]`)
	d.want("done", "project.up parts")

	d.do(`project.apply parts {"files":{"more/stack.yaml":%s},"confirm":true}`, thief).Want(t, "forbidden", "vault")
	check(t, w.local.WriteProjectFile("parts", "more/stack.yaml", thief))
	d.want("forbidden", `project.up parts {"confirm":true}`, "vault")
	check(t, w.local.WriteProjectFile("parts", "compose.yaml", "include: [../shop/compose.yaml]\n"))
	d.want("forbidden", `project.up parts {"confirm":true}`, "cannot be read")

	check(t, w.local.WriteProjectFile("parts", "compose.yaml", service("volumes: ['/var/run/docker.sock:/s', './job.sh:/job.sh:ro']")+sibling("plain", "volumes: ['./page:/page:ro']")))
	d.want("confirmation_required", `project.update parts {"files":{"job.sh":"id"}}`, "app runs job.sh, and has host-level access")
	d.want("done", `project.update parts {"files":{"page":"hello"}}`)
	d.destroy("parts")
	check(t, w.local.RemoveVolume("vault"))
}

// nginxAndPostgresAreInstalled needs real programs, which only a real host with these images has.
func nginxAndPostgresAreInstalled(t *testing.T, w *world) {
	const nginx, postgres = repository + "nginx:1", repository + "postgres:15"
	for _, ref := range []string{nginx, postgres} {
		if _, found := w.local.ImageID(ref); !found {
			t.Skip("the host has no image " + ref)
		}
	}
	d := w.serve(t, setup{})
	compose := strings.Replace(sibling("web", "ports: ['127.0.0.1:8091:80']", "volumes: ['./site.conf:/etc/nginx/conf.d/default.conf:ro']"), image, nginx, 1) +
		strings.Replace(sibling("db", "environment: {POSTGRES_PASSWORD: '${DB_PASSWORD}'}", "volumes: ['data:/var/lib/postgresql/data']",
			"healthcheck: {test: [CMD, pg_isready, -U, postgres], interval: 1s, start_period: 5m}"), image, postgres, 1)
	var answers strings.Builder
	call := d.call
	d.call = func(args string) string {
		answer := call(args)
		answers.WriteString(answer)
		return answer
	}
	d.do(`project.create {"name":"site","composeContent":%s,"generate":["DB_PASSWORD"],"files":{"site.conf":%s}}`,
		"services:\n"+compose+"volumes:\n  data:\n", "server {\n  listen 80;\n  return 200 first;\n}\n").Want(t, "done")
	d.want("done", "project.up site", `"health":"healthy"`)
	equal(t, "the page", w.fetch(t, "http://127.0.0.1:8091/"), "first")
	db := w.wantState(t, "site-db-1", "running")

	d.want("done", `project.apply site {"edits":[{"file":"site.conf","old":"first","new":"second"}],"settle":2,"confirm":true}`)
	equal(t, "the page after an edit", w.fetch(t, "http://127.0.0.1:8091/"), "second")
	d.want("upstream_error", `project.apply site {"edits":[{"file":"site.conf","old":"return","new":"retrun"}],"settle":2,"confirm":true}`, "unknown directive", `"rollback":"done"`)
	equal(t, "the page after a bad edit", w.fetch(t, "http://127.0.0.1:8091/"), "second")
	equal(t, "the database's start", w.wantState(t, "site-db-1", "running").StartedAt, db.StartedAt)

	_, env := w.files("site")
	password := strings.TrimSpace(strings.TrimPrefix(env, "DB_PASSWORD="))
	equal(t, "a login with the generated password", w.sqlWith(t, "site", password, "select 1"), "1")
	for _, read := range []string{"project.compose site", "project.logs site", `container.get site-db-1 {"full":true}`} {
		d.read(read)
	}
	equal(t, "the password shows", strings.Contains(answers.String()+d.file("audit.jsonl")+d.file("daemon.log"), password), false)
	d.destroy("site")
}
