package scenario

import (
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

// goingBackScenarios are about a change of image, and the way back from it.
var goingBackScenarios = []scenario{
	{"back-with-data", everyWayBackTakesTheData},
	{"back-opt-out", theWayBackCanBeGivenUp},
	{"back-postgres", postgresOutlivesABadUpdate},
	{"back-large", largeDataIsChosenOnce},
	{"back-full-disk", aFullDiskDoesNotStopTheFilesGoingBack},
	{"set-first", everyNewImageGetsASetFirst},
	{"shared-tag", aFailedImageDoesNotSpread},
	{"back-offline", goingBackNeedsNoRegistry},
	{"undeployed", anUpdateDeploysNoSavedEdit},
	{"lone-update", aLoneContainerKeepsNoOldDefaults},
	{"lone-entry-point", aLoneContainerKeepsNoOldEntryPoint},
	{"down-and-up", anonymousDataOutlivesADown},
}

const (
	deletesRows  = "rm /data/rows; echo new >/data/schema; exit 1"
	confirmQuick = `"settle":2,"confirm":true}`
)

// deployWithRows runs the image name:1.0 on a volume that holds a file, and returns that image's id.
func (d *daemon) deployWithRows(name string) string {
	d.t.Helper()
	d.world.release(d.t, name+":1.0")
	d.deploy(name, serviceOf(name+":1.0", "volumes: ['data:/data']")+dataVolume)
	check(d.t, d.world.local.WriteVolumeFile(name+"_data", "rows", "kept"))
	return d.world.wantState(d.t, name+"-app-1", "running").ImageID
}

func (w *world) wantRows(t *testing.T, project string, want bool) {
	t.Helper()
	rows, _ := w.local.VolumeFile(project+"_data", "rows")
	_, migrated := w.local.VolumeFile(project+"_data", "schema")
	equal(t, "the rows are there", rows == "kept", want)
	equal(t, "the migration is there", migrated, !want)
}

func (w *world) wantRuns(t *testing.T, container, imageID string) {
	t.Helper()
	equal(t, "the image of "+container, w.wantState(t, container, "running").ImageID, imageID)
}

func everyWayBackTakesTheData(t *testing.T, w *world) {
	d, volumes := w.serve(t, updating), w.local.Volumes()
	old := d.deployWithRows("rows")
	w.release(t, "rows:1.0", deletesRows)
	w.release(t, "rows:1.1", deletesRows)
	for _, call := range []string{
		`image-update.apply rows {"minAge":0,"rehearse":false,` + confirmQuick,
		`project.apply rows {"pull":true,` + confirmQuick,
		`project.apply rows {"edits":[{"old":"rows:1.0","new":"rows:1.1"}],` + confirmQuick,
		`container.update rows-app-1 {"confirm":true}`,
	} {
		d.want("upstream_error", call, `"dataRestored":true`, `"restored":["rows_data"]`, `"safetyBackupId"`)
		w.wantRuns(t, "rows-app-1", old)
		w.wantRows(t, "rows", true)
		tagged, _ := w.local.ImageID(repository + "rows:1.0")
		equal(t, "the image under the tag", tagged, old)
	}

	// The files to go back to name the bad version themselves.
	d.want("done", `project.update rows {"edits":[{"old":"rows:1.0","new":"rows:1.1"}]}`)
	d.want("upstream_error", `project.apply rows {`+confirmQuick, `"dataRestored":true`, `"rollback":"done"`)
	w.wantRuns(t, "rows-app-1", old)
	w.wantRows(t, "rows", true)

	d.want("done", `project.update rows {"edits":[{"old":"rows:1.0","new":"rows:1.1"}]}`)
	set := d.unjudged().want("upstream_error", `project.up rows {"confirm":true}`).Get("nextCall.params.backupId").Str
	d.want("done", `project.rollback rows {`+confirmQuick, "as the later version left it")
	d.want("preview", `project.restore rows {"backupId":"latest","dryRun":true}`, `"backupId":"`+set)
	d.do(`project.restore rows {"backupId":%s,`+confirmQuick, set).Want(t, "done")
	w.wantRuns(t, "rows-app-1", old)
	w.wantRows(t, "rows", true)
	d.forget("rows", volumes)
}

func theWayBackCanBeGivenUp(t *testing.T, w *world) {
	d, volumes := w.serve(t, updating), w.local.Volumes()
	old := d.deployWithRows("bold")
	w.release(t, "bold:1.0", deletesRows)
	// The oracle would take what the short-lived new version writes for rarcane's doing.
	back := d.unjudged().want("upstream_error", `project.apply bold {"pull":true,"restoreData":false,`+confirmQuick, `"dataRestored":false`).Get("nextCall")
	w.wantRuns(t, "bold-app-1", old)
	w.wantRows(t, "bold", false)
	d.do(`project.restore bold {"backupId":%s,`+confirmQuick, back.Get("params.backupId").Str).Want(t, "done")
	w.wantRows(t, "bold", true)

	result := d.unjudged().want("upstream_error", `project.apply bold {"pull":true,"backup":false,`+confirmQuick, "but for what the change wrote")
	equal(t, "a set was taken", result.Get("details.backupIds").Exists(), false)
	w.wantRows(t, "bold", false)
	d.forget("bold", volumes)
}

// The new version has no data of its own: it deletes rows through the database.
func postgresOutlivesABadUpdate(t *testing.T, w *world) {
	w.needPostgres(t)
	d, volumes := w.serve(t, updating), w.local.Volumes()
	w.release(t, "wiki:1.0.0")
	app := "  app:\n    image: " + repository + "wiki:1.0.0\n    depends_on: {db: {condition: service_healthy}}\n"
	// Anyone who can reach this port has the rows deleted.
	sweeper := "  sweeper:\n    image: " + postgresImage + "\n    stop_signal: SIGKILL\n    environment: {PGPASSWORD: CANARY-postgres}\n" +
		"    command: [sh, -c, \"while :; do nc -l -p 7 </dev/null; psql -h db -U postgres -c 'delete from pages where id > 10'; done\"]\n"
	d.deploy("wiki", postgres("data")+app+sweeper+dataVolume)
	old := w.wantState(t, "wiki-app-1", "running").ImageID
	w.sql(t, "wiki", "create table pages as select generate_series(1, 5000) as id")

	w.release(t, "wiki:1.1.0", "nc sweeper 7 </dev/null; sleep 2; exit 1")
	d.want("upstream_error", `image-update.apply wiki {"minAge":0,"rehearse":false,"confirm":true}`, `"outcome":"went back"`, `"dataRestored":true`)
	equal(t, "the bad version deleted rows", strings.Contains(w.local.Logs("wiki-sweeper-1"), "DELETE 4990"), true)
	w.wantRuns(t, "wiki-app-1", old)
	equal(t, "rows", w.count(t, "wiki", "select count(*) from pages"), 5000)
	d.forget("wiki", volumes)
}

func everyNewImageGetsASetFirst(t *testing.T, w *world) {
	d, volumes := w.serve(t, updating), w.local.Volumes()
	d.deployWithRows("first")
	started := w.wantState(t, "first-app-1", "running").StartedAt
	same := d.want("done", `project.apply first {"pull":true,`+confirmQuick)
	equal(t, "a set for the same image", same.Get("backupIds").Exists(), false)
	equal(t, "the start", w.wantState(t, "first-app-1", "running").StartedAt, started)

	for _, calls := range [][]string{
		{"project.redeploy first"},
		{"container.redeploy first-app-1"},
		{"project.pull first", "project.up first"},
		{"project.down first", "project.pull first", "project.up first"},
		{"container.update first-app-1"},
		{"project.rollback first"},
	} {
		was := w.wantState(t, "first-app-1", "running").ImageID
		w.release(t, "first:1.0")
		last := calls[len(calls)-1]
		for _, call := range calls[:len(calls)-1] {
			d.want("done", call+` {"confirm":true}`)
		}
		d.want("preview", last+` {"dryRun":true}`, `"changesImages":[{"name":"app"`, `"backsUp":["first_data"]`)
		d.want("done", last+` {"confirm":true}`, `"backupIds":["`)
		equal(t, "another image after "+last, w.wantState(t, "first-app-1", "running").ImageID != was, true)
		w.wantRows(t, "first", true)
	}
	d.forget("first", volumes)
}

func aFailedImageDoesNotSpread(t *testing.T, w *world) {
	d := w.serve(t, updating)
	w.release(t, "common:latest")
	d.deploy("east", serviceOf("common:latest"))
	d.deploy("west", serviceOf("common:latest"))
	good := w.wantState(t, "west-app-1", "running").ImageID

	w.release(t, "common:latest", "exit 1")
	d.want("upstream_error", `project.apply east {"pull":true,`+confirmQuick, `"rollback":"done"`)
	d.want("done", `project.apply west {"edits":[{"old":"app:\n","new":"app:\n    labels: {side: west}\n"}],`+confirmQuick)
	w.wantRuns(t, "east-app-1", good)
	w.wantRuns(t, "west-app-1", good)

	// An image that works for one project does not reach the other, for which its tag has failed.
	w.release(t, "common:latest")
	d.want("done", `project.apply west {"pull":true,`+confirmQuick)
	d.want("done", `project.up east {"forceRecreate":true,"confirm":true}`)
	w.wantRuns(t, "east-app-1", good)
	d.want("done", `image-update.apply east {"minAge":0,`+confirmQuick, `"outcome":"updated"`)
	w.wantImage(t, "east", "common:latest")
	d.destroy("east")
	d.destroy("west")
}

// The first image is in no registry, so nothing could fetch it again.
func goingBackNeedsNoRegistry(t *testing.T, w *world) {
	d := w.serve(t, updating)
	const ref = repository + "homemade:1"
	old, err := w.local.BuildImage(ref)
	check(t, err)
	d.deploy("homemade", serviceOf("homemade:1"))
	w.release(t, "homemade:1", "exit 1")
	d.want("upstream_error", `project.apply homemade {"pull":true,`+confirmQuick, `"rollback":"done"`)
	w.wantRuns(t, "homemade-app-1", old)

	w.release(t, "homemade:1")
	d.want("done", `project.apply homemade {"pull":true,`+confirmQuick)
	d.want("done", `project.rollback homemade {`+confirmQuick)
	w.wantRuns(t, "homemade-app-1", old)
	d.destroy("homemade")
}

func anUpdateDeploysNoSavedEdit(t *testing.T, w *world) {
	d := w.serve(t, updating)
	w.release(t, "draft:1.0")
	lines := []string{"volumes: ['./old:/data']", "environment: {MODE: 'a<b'}", "deploy: {replicas: 1}"}
	rider := sibling("rider", "network_mode: service:app")
	d.deploy("draft", serviceOf("draft:1.0", lines...)+rider)
	was := w.wantState(t, "draft-app-1", "running").ID
	w.release(t, "draft:1.1")

	// A daemon with a new state folder knows nothing of that deploy.
	for _, d := range []*daemon{d, w.serve(t, updating)} {
		for difference, edited := range map[string][]string{
			"privileged": append([]string{"privileged: true"}, lines...),
			"cap_add":    append([]string{"cap_add: [NET_ADMIN]"}, lines...),
			"new:/data":  append([]string{"volumes: ['./new:/data']"}, lines[1:]...),
		} {
			check(t, w.local.WriteProjectFile("draft", "compose.yaml", serviceOf("draft:1.0", edited...)+rider))
			d.read(`image-update.plan draft {"minAge":0}`, `"held":"`, "only saved", difference)
			d.want("done", `image-update.apply draft {"minAge":0,"confirm":true}`, difference)
			d.want("conflict", `container.update draft-app-1 {"confirm":true}`, difference)
		}
		equal(t, "the container", w.wantState(t, "draft-app-1", "running").ID, was)
		check(t, w.local.WriteProjectFile("draft", "compose.yaml", serviceOf("draft:1.0", lines...)+rider+"# A comment deploys nothing.\n"))
		equal(t, "held", d.read(`image-update.plan draft {"minAge":0}`).Get("items.0.held").Str, "")
	}

	// Arcane does not notice this edit until the compose file changes.
	check(t, w.local.WriteProjectFile("draft", ".env", "DATA=./old\nMODE=first\n"))
	check(t, w.local.WriteProjectFile("draft", "compose.yaml", serviceOf("draft:1.0", "volumes: ['${DATA}:/data']", "environment: {MODE: '${MODE}'}")+rider))
	d.unjudged().want("done", `project.up draft {"confirm":true}`)
	equal(t, "held", d.read(`image-update.plan draft {"minAge":0}`).Get("items.0.held").Str, "")
	check(t, w.local.WriteProjectFile("draft", ".env", "DATA=./new\nMODE=second\n"))
	w.serve(t, updating).want("conflict", `container.update draft-app-1 {"confirm":true}`, "variable MODE", "new:/data")

	const env = "BIND=127.0.0.1\nPORTS=18098-18101\nLIMIT=64m\nLOCKED=true\nSITE=a<b\nSECONDS=900\n"
	check(t, w.local.WriteProjectFile("draft", ".env", env))
	check(t, w.local.WriteProjectFile("draft", "compose.yaml", serviceOf("draft:1.0", "ports: ['${BIND:-0.0.0.0}:${PORTS}:98-101', '18097:97/udp']", "mem_limit: ${LIMIT}",
		"read_only: ${LOCKED}", "labels: {site: '${SITE}', of: '${COMPOSE_PROJECT_NAME}'}", "command: sleep ${SECONDS}", "stop_grace_period: ${GRACE:-1s}")+rider))
	d.unjudged().want("done", `project.up draft {"confirm":true}`)
	stranger := w.serve(t, updating)
	equal(t, "held", stranger.read(`image-update.plan draft {"minAge":0}`).Get("items.0.held").Str, "")
	for _, edit := range [][2]string{{"127.0.0.1", "0.0.0.0"}, {"18098-18101", "18099-18102"}, {"64m", "32m"}, {"true", "false"}, {"a<b", "c"}, {"900", "901"}} {
		check(t, w.local.WriteProjectFile("draft", ".env", strings.Replace(env, edit[0], edit[1], 1)))
		stranger.read(`image-update.plan draft {"minAge":0}`, "only saved")
	}
	check(t, w.local.WriteProjectFile("draft", ".env", "#"+env))
	for _, d := range []*daemon{d, stranger} {
		d.read(`image-update.plan draft {"minAge":0}`, "only saved")
	}

	// A line that is deleted leaves a default, or nothing.
	const optional = "DATA=./new\nMODE=fast\nNOTE=kept\n"
	check(t, w.local.WriteProjectFile("draft", ".env", optional))
	check(t, w.local.WriteProjectFile("draft", "app.env", "EXTRA=1\nPLAIN=2\n"))
	check(t, w.local.WriteProjectFile("draft", "compose.yaml", serviceOf("draft:1.0", "volumes: ['${DATA:-./old}:/data']", "env_file: app.env",
		"environment: {MODE: '${MODE:-slow}', NOTE: '${NOTE}', LEVEL: '${LEVEL:-info}', LISTENS: '${PORT:-80}'}")+rider))
	d.unjudged().want("done", `project.up draft {"confirm":true}`)
	equal(t, "held", stranger.read(`image-update.plan draft {"minAge":0}`).Get("items.0.held").Str, "")
	for _, line := range []string{"EXTRA=1", "DATA=./new", "MODE=fast", "NOTE=kept"} {
		check(t, w.local.WriteProjectFile("draft", ".env", strings.Replace(optional, line, "", 1)))
		check(t, w.local.WriteProjectFile("draft", "app.env", strings.Replace("EXTRA=1\nPLAIN=2\n", line, "", 1)))
		for _, d := range []*daemon{d, stranger} {
			d.read(`image-update.plan draft {"minAge":0}`, "only saved")
		}
	}
	d.destroy("draft")
}

func aLoneContainerKeepsNoOldDefaults(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	const ref = repository + "lone:1"
	push := func(seconds string) {
		_, err := w.local.PushImage(ref, "sleep", seconds)
		check(t, err)
	}
	push("1000")
	check(t, w.local.CreateContainer(arcanetest.ContainerSpec{Name: "lone", Image: ref, Volumes: []string{"lone-data:/data"}}))
	old := w.wantState(t, "lone", "running").ImageID
	d.want("done", `container.update lone {"confirm":true}`, `"updated":false`)

	push("2000")
	for _, operation := range []string{"container.update", "container.redeploy"} {
		d.want("conflict", operation+` lone {"confirm":true}`, "the command", "container.adopt")
		w.wantRuns(t, "lone", old)
		tagged, _ := w.local.ImageID(ref)
		equal(t, "the image under the tag", tagged, old)
	}
	backup := d.want("done", `container.update lone {"keepOldDefaults":true,"confirm":true}`, `"updated":true`).Get("backupIds.0").Str
	d.do(`volume.delete-backup lone-data {"backupId":%s,"confirm":true}`, backup).Want(t, "done")
	check(t, w.local.RemoveContainer("lone"))
	d.want("done", `volume.delete lone-data {"confirm":true}`)
}

func aLoneContainerKeepsNoOldEntryPoint(t *testing.T, w *world) {
	d := w.serve(t, updating)
	const ref = repository + "entered:1"
	push := func(script string) {
		sameLabel := map[string]string{"build": "any"} // The lab gives each image a value of its own.
		_, err := w.local.PushImageWith(ref, arcanetest.ImageSpec{Entrypoint: []string{"sh", "-c", script}, Command: []string{"app"}, Labels: sameLabel})
		check(t, err)
	}
	push("exec sleep 1000")
	check(t, w.local.CreateContainer(arcanetest.ContainerSpec{Name: "entered", Image: ref}))
	old := w.wantState(t, "entered", "running").ImageID

	push("exec sleep 2000")
	for _, operation := range []string{"container.update", "container.redeploy"} {
		d.want("conflict", operation+` entered {"confirm":true}`, "these of the old one: the entry point")
		w.wantRuns(t, "entered", old)
	}
	w.serve(t, setup{}).want("conflict", `container.update entered {"confirm":true}`, "its registry does not tell", "RARCANE_REGISTRY_HOSTS")
	w.wantRuns(t, "entered", old)

	push("exec sleep 1000")
	d.want("done", `container.update entered {"confirm":true}`, `"updated":true`)
	check(t, w.local.RemoveContainer("entered"))
}

func anonymousDataOutlivesADown(t *testing.T, w *world) {
	d, volumes := w.serve(t, setup{}), w.local.Volumes()
	d.deploy("jots", service("volumes: [/data]"))
	check(t, w.local.WriteVolumeFile(d.anonymousVolumeOf("jots-app-1"), "rows", "kept"))
	for _, removal := range []string{`project.down jots {"confirm":true}`, `container.delete jots-app-1 {"force":true,"confirm":true}`} {
		d.want("done", removal)
		d.want("preview", `project.up jots {"dryRun":true}`, `"carriesOver":[{"name":"`)
		d.want("done", "project.up jots", `"carriedOver"`)
		w.wantVolumeFile(t, d.anonymousVolumeOf("jots-app-1"), "rows", "kept")
	}

	// A change that harms the data of a project that is down, and fails, has only had a copy.
	d.want("done", `project.down jots {"confirm":true}`)
	d.unjudged().want("upstream_error", `project.apply jots {"edits":[{"old":"volumes: [/data]","new":"volumes: [/data]\n    entrypoint: [sh, -c, 'rm /data/rows; exit 1']"}],`+confirmQuick, `"rollback":"done"`)
	d.want("done", "project.up jots")
	w.wantVolumeFile(t, d.anonymousVolumeOf("jots-app-1"), "rows", "kept")
	d.forget("jots", volumes)
}
