package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

// rehearsalScenarios are about trying a change on a copy, and about updating many projects in one call.
var rehearsalScenarios = []scenario{
	{"rehearsal", aVersionThatFailsOnTheDataIsFound},
	{"rehearsal-isolated", aRehearsalReachesNothingReal},
	{"rehearsal-unfit", anUpdateGoesOnWithoutARehearsal},
	{"rehearsal-postgres", aMigrationFailsOnACopyOfPostgres},
	{"rehearsal-census", aCopysDatabaseIsAsked},
	{"rehearsal-killed", aKilledRehearsalLeavesNothing},
	{"updates-ten", tenProjectsUpdateSideBySide},
}

const (
	failsOnRows = "if test -f /data/rows; then rm /data/rows; echo new >/data/schema; echo cannot migrate the rows; exit 1; fi; exec sleep 900"
	anyAge      = `{"minAge":0,` + confirmQuick
)

// untouched returns what fails the test if one of these running containers has since been replaced or restarted.
func (w *world) untouched(t *testing.T, names ...string) func() {
	look := func() (lives []string) {
		for _, name := range names {
			c := w.wantState(t, name, "running")
			lives = append(lives, fmt.Sprint(name, c.ID, c.StartedAt))
		}
		return lives
	}
	was := look()
	return func() {
		t.Helper()
		equal(t, "the containers", look(), was)
		wantNoLeftovers(t, w.local)
	}
}

func aVersionThatFailsOnTheDataIsFound(t *testing.T, w *world) {
	d, volumes := w.serve(t, updating), w.local.Volumes()
	old := d.deployWithRows("tried")
	d.deploy("blank", serviceOf("tried:1.0", "volumes: ['data:/data']")+dataVolume)
	wantUntouched := w.untouched(t, "tried-app-1")
	w.release(t, "tried:1.0", failsOnRows)
	w.release(t, "tried:1.1", failsOnRows)

	d.want("preview", `image-update.apply tried {"minAge":0,"dryRun":true}`, `"boots":["app"]`)
	for _, call := range []string{
		`image-update.rehearse tried {"minAge":0,"settle":2}`,
		`image-update.apply tried ` + anyAge,
		`project.apply tried {"rehearse":true,"pull":true,` + confirmQuick,
		`project.apply tried {"rehearse":true,"edits":[{"old":"tried:1.0","new":"tried:1.1"}],` + confirmQuick,
	} {
		d.want("upstream_error", call, `"rehearsal":"failed"`, "cannot migrate the rows")
		wantUntouched()
		w.wantRows(t, "tried", true)
		tagged, _ := w.local.ImageID(repository + "tried:1.0")
		equal(t, "the image under the tag", tagged, old)
	}
	d.read(`image-update.plan tried {"minAge":0}`, "it failed on ")

	// The same version works where there are no rows.
	d.want("done", `image-update.apply blank `+anyAge, `"outcome":"updated"`, `"rehearsal":"passed"`)
	w.wantImage(t, "blank", "tried:1.1")

	w.release(t, "tried:1.2")
	d.want("done", `image-update.rehearse tried {"minAge":0,"settle":2}`, `"rehearsal":"passed"`)
	wantUntouched()
	d.want("done", `project.apply tried {"rehearse":true,"edits":[{"old":"tried:1.0","new":"tried:1.2"}],`+confirmQuick, `"rehearsal":"passed"`)
	w.wantImage(t, "tried", "tried:1.2")
	d.destroy("blank")
	d.forget("tried", volumes)
}

// waysOut succeed in a container that can reach the project next-door, or its host. Docker 20.10 gives even an isolated one a default route.
var waysOut = []string{"timeout 2 wget -q -O /dev/null http://next-door-app-1/", "ip route | grep default | cut -d' ' -f3 | xargs ping -c 1 -W 2"}

func aRehearsalReachesNothingReal(t *testing.T, w *world) {
	d, volumes, folder := w.serve(t, updating), w.local.Volumes(), w.local.HostFolder()+"/lent"
	check(t, w.local.WriteHostFile(folder+"/rows", "kept"))
	d.deploy("next-door", service("command: [sh, -c, '"+serves+"']", "volumes: ['data:/data', '"+folder+":/lent']")+dataVolume)
	w.release(t, "nosy:1.0")
	d.deploy("nosy", serviceOf("nosy:1.0", "container_name: nosy", "ports: ['127.0.0.1:8096:80']", "networks: [default, theirs]",
		"volumes: ['data:/data', './inside:/inside', '/cache', 'theirs:/theirs', '"+folder+":/lent']")+
		dataVolume+"  theirs: {external: true, name: next-door_data}\nnetworks:\n  theirs: {external: true, name: next-door_default}\n")
	stores := []string{"nosy_data", "next-door_data"}
	stores = append(stores, removed(w.local.Volumes(), append(volumes, stores...))...) // The anonymous one.
	for _, name := range stores {
		check(t, w.local.WriteVolumeFile(name, "rows", "kept"))
	}
	check(t, w.local.WriteProjectFile("nosy", "inside/rows", "kept"))
	wantUntouched := w.untouched(t, "nosy", "next-door-app-1")

	// The new version fails unless it finds its data, and if it finds a way out.
	var script strings.Builder
	for _, place := range []string{"/data", "/inside", "/cache", "/theirs", "/lent"} {
		fmt.Fprintf(&script, "test -f %[1]s/rows || exit 2; echo spoilt >%[1]s/rows; ", place)
	}
	for _, way := range waysOut {
		if w.sim == nil { // A simulated container has no network.
			script.WriteString(way + " 2>/dev/null && exit 3; ")
			runOn(t, w.local, arcanetest.ContainerSpec{Network: "next-door_default", Command: []string{"sh", "-c", way}})
		}
	}
	w.release(t, "nosy:1.1", script.String()+"exec sleep 900")
	d.want("done", `image-update.rehearse nosy {"minAge":0,"settle":5}`, `"rehearsal":"passed"`)

	wantUntouched()
	for _, name := range stores {
		w.wantVolumeFile(t, name, "rows", "kept")
	}
	wantHostFiles(t, w.local, folder, map[string]string{"rows": "kept"})
	inside, _ := w.local.ProjectFile("nosy", "inside/rows")
	equal(t, "the rows in the project's folder", inside, "kept")
	d.destroy("nosy")
	d.forget("next-door", volumes)
}

func anUpdateGoesOnWithoutARehearsal(t *testing.T, w *world) {
	d, volumes := w.serve(t, updating), w.local.Volumes()
	wantUpdated := func(d *daemon, name, script string, says ...string) {
		t.Helper()
		w.release(t, name+":1.1", script)
		d.want("done", "image-update.apply "+name+" "+anyAge, append(says, `"outcome":"updated"`, `"backupIds"`)...)
		w.wantImage(t, name, name+":1.1")
		wantNoLeftovers(t, w.local)
		d.forget(name, volumes)
	}
	const sleeps = "exec sleep 900"

	// A copy goes without what is only lent to be read.
	folder, needsKey := w.local.HostFolder()+"/licence", "test -f /licence/key || exit 1; "+sleeps
	check(t, w.local.WriteHostFile(folder+"/key", "1"))
	w.release(t, "needy:1.0", needsKey)
	d.deploy("needy", serviceOf("needy:1.0", "volumes: ['data:/data', '"+folder+":/licence:ro']")+dataVolume)
	wantUpdated(d, "needy", needsKey, `"rehearsal":"inconclusive: the old images fail on the copy too`)

	w.release(t, "mighty:1.0")
	d.deploy("mighty", serviceOf("mighty:1.0", "cap_add: [NET_ADMIN]", "volumes: ['data:/data']")+dataVolume)
	wantUpdated(d, "mighty", sleeps, `"rehearsal":"skipped: the project cannot be isolated`)

	denied := updating
	denied.rules = "[callers.'token:default']\ndeny = ['image-update.rehearse']\n"
	d = w.serve(t, denied)
	d.deployWithRows("barred")
	wantUpdated(d, "barred", sleeps, `"rehearsal":"skipped: the rules deny`)

	if w.sim != nil {
		d = w.serve(t, updating)
		d.deployWithRows("cramped")
		w.release(t, "cramped:1.1")
		w.sim.SetDockerRoom("0", 1<<20)
		d.want("done", `image-update.rehearse cramped {"minAge":0}`, `"rehearsal":"skipped: `, "lacks room", "Nothing is proven of cramped")
		wantNoLeftovers(t, w.local)
	}
}

// The app has no client of its own, so it sends its statements to a service that has.
func aMigrationFailsOnACopyOfPostgres(t *testing.T, w *world) {
	w.needPostgres(t)
	d, volumes := w.serve(t, updating), w.local.Volumes()
	migrating := func(statement string) string {
		return "said=$(echo '" + statement + "' | nc sql 7); echo \"$said\"; case $said in ALTER*|DELETE*) exec sleep 900;; esac; exit 1"
	}
	w.release(t, "forum:1.0.0")
	d.deploy("forum", postgres("data")+"  app:\n    image: "+repository+"forum:1.0.0\n    depends_on: {db: {condition: service_healthy}, sql: {condition: service_started}}\n"+
		"  sql:\n    image: "+postgresImage+"\n    stop_signal: SIGKILL\n    environment: {PGPASSWORD: CANARY-postgres}\n"+
		"    command: [nc, -ll, -p, '7', -e, sh, -c, 'psql -h db -U postgres 2>&1']\n"+dataVolume)
	w.sql(t, "forum", "create table members as select id, 'name ' || id % 4999 as name from generate_series(1, 5000) as id")
	wantUntouched := w.untouched(t, "forum-app-1", "forum-db-1", "forum-sql-1")
	const update = `image-update.apply forum {"minAge":0,"settle":5,"confirm":true}`

	w.release(t, "forum:1.1.0", migrating("alter table members add unique (name)"))
	d.want("upstream_error", update, `"outcome":"not changed"`, `"rehearsal":"failed"`, "could not create unique index")
	wantUntouched()

	w.release(t, "forum:1.2.0", migrating("delete from members"))
	d.want("upstream_error", update, `"outcome":"not changed"`, "database postgres has none of its 5000 rows")
	wantUntouched()

	w.release(t, "forum:1.3.0", migrating("alter table members add unique (id)"))
	d.want("done", update, `"outcome":"updated"`, `"rehearsal":"passed"`)
	equal(t, "rows", w.count(t, "forum", "select count(*) from members"), 5000)
	equal(t, "migrations", w.count(t, "forum", "select count(*) from pg_indexes where tablename = 'members'"), 1)
	d.forget("forum", volumes)
}

func aCopysDatabaseIsAsked(t *testing.T, w *world) {
	if w.sim != nil {
		w.sim.PushDatabase(postgresImage)
		check(t, w.local.PullImage(postgresImage))
	}
	w.needPostgres(t)
	d, volumes := w.serve(t, setup{}), w.local.Volumes()
	d.deploy("census", postgres("data")+dataVolume)
	const test = `project.test-restore census {"backupId":"latest","settle":2}`
	d.backUp("census")
	d.want("done", test, `"proven":false`, "holds no row")
	equal(t, "listed as proven", strings.Contains(d.read("project.backups census").Raw, `"proven"`), false)

	if w.sim != nil {
		check(t, w.local.WriteVolumeFile("census_data", arcanetest.DatabaseContents, "role postgres\ndatabase postgres\ntable people 1000\n"))
	} else {
		w.sql(t, "census", "create table people as select generate_series(1, 1000) as id")
	}
	d.want("upstream_error", test, "is empty, and the project's has 1000 rows")
	d.backUp("census")
	d.want("done", test, `"proven":true`, `"tables":1,"rows":1000},"projectHolds"`)
	d.read("project.backups census", `"proven":"`)

	if w.sim != nil {
		check(t, w.local.WriteVolumeFile("census_data", arcanetest.DatabaseContents, "role postgres\ndatabase postgres\ntable people 1000\ndatabase pets\ntable cats 1\n"))
	} else {
		w.sql(t, "census", "create database pets template postgres")
	}
	d.want("done", test, `"proven":false`, "database pets is missing")

	// With this change the server is healthy, on new and empty data.
	wantUntouched := w.untouched(t, "census-db-1")
	d.want("upstream_error", `project.apply census {"rehearse":true,"edits":[{"old":"environment: {","new":"environment: {PGDATA: /var/lib/postgresql/data/new, "}],`+confirmQuick,
		"has lost its data")
	wantUntouched()
	d.forget("census", volumes)
}

// On a real host this also kills the daemon after each write of a rehearsal.
func aKilledRehearsalLeavesNothing(t *testing.T, w *world) {
	home, volumes := t.TempDir(), w.local.Volumes()
	d := w.serve(t, setup{home: home})
	w.release(t, "cut:1.0")
	d.deploy("cut", serviceOf("cut:1.0", "volumes: ['data:/data', './inside:/inside', '/cache']")+dataVolume)
	check(t, w.local.WriteVolumeFile("cut_data", "rows", "kept"))
	d.kill()
	w.release(t, "cut:1.1", "rm /data/rows; echo new >/data/schema; exec sleep 900")
	wantUntouched, own := w.untouched(t, "cut-app-1"), w.local.Volumes()
	wantPutRight := func() {
		t.Helper()
		d := w.serveAfterCrash(t, setup{home: home})
		defer d.kill()
		equal(t, "unfinished", d.read("status").Get("unfinished").Raw, "")
		wantUntouched()
		w.wantRows(t, "cut", true)
		equal(t, "new volumes", removed(w.local.Volumes(), append(own, setsVolume)), nil)
		shot, err := w.snapshot()
		check(t, err)
		for name := range shot.ProjectFiles {
			equal(t, name+" is of a copy", strings.HasPrefix(name, "rarcane-"), false)
		}
		equal(t, "a copy is listed", strings.Contains(d.read("project.list").Raw, "rarcane-"), false)
	}

	reached := make(chan struct{})
	const apply = `project.apply cut {"rehearse":true,"edits":[{"old":"cut:1.0","new":"cut:1.1"}],` + confirmQuick
	equal(t, "killed while the copy runs", w.freezingAt(t, "/up ", reached).killOnceFrozen(t, reached, home, apply), true)
	equal(t, "the copy is there", strings.Contains(strings.Join(w.local.Containers(), " "), "rarcane-test-"), true)
	wantPutRight()
	if w.sim == nil { // The simulator's registries have no address.
		writes := int32(1)
		for ; w.killAfter(t, writes, home, `image-update.rehearse cut {"minAge":0,"settle":1}`); writes++ {
			wantPutRight()
		}
		t.Logf("the rehearsal was killed after each of its %d writes", writes-1)
	}
	w.serve(t, setup{home: home}).forget("cut", volumes)
}

func tenProjectsUpdateSideBySide(t *testing.T, w *world) {
	d, volumes := w.serve(t, updating), w.local.Volumes()
	var names []string
	w.release(t, "small:1.0")
	for i := range 10 {
		name, compose := fmt.Sprint("small", i), serviceOf("small:1.0", "volumes: ['data:/data']")+dataVolume
		if i == 1 {
			compose += "networks:\n  default: {external: true, name: small0_default}\n"
		}
		d.deploy(name, compose)
		check(t, w.local.WriteVolumeFile(name+"_data", "rows", "kept"))
		names = append(names, name)
	}
	timed := func(call string, projects int) time.Duration {
		began := time.Now()
		rows := d.unjudged().want("done", call).Get(`items.#(outcome=="updated")#`) // The oracle's own preview would count.
		equal(t, "updated after a rehearsal", len(rows.Get(`#(rehearsal=="passed")#`).Array()), projects)
		return time.Since(began)
	}
	w.release(t, "small:1.1")
	one := timed(`image-update.apply small9 {"minAge":0,"confirm":true}`, 1)
	w.release(t, "small:1.2")
	ten := timed(`image-update.apply {"minAge":0,"confirm":true}`, 10)
	t.Logf("one project took %s, and ten took %s", one.Round(time.Second), ten.Round(time.Second))
	if w.sim != nil && ten > 3*one { // Only the fake clock is the same on every machine.
		t.Error("ten took over three times as long as one")
	}

	started := func(name string) time.Time { return w.wantState(t, name+"-app-1", "running").StartedAt }
	equal(t, "small1 waited until small0 had been watched", started("small1").Sub(started("small0")) >= 10*time.Second, true)
	wantNoLeftovers(t, w.local)
	for _, name := range names {
		w.wantImage(t, name, "small:1.2")
		w.wantRows(t, name, true)
	}
	for _, name := range names[1:] {
		d.destroy(name)
	}
	d.forget(names[0], volumes)
}
