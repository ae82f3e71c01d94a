package scenario

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rarcane-go/rarcane/policy/policytest"
)

var databaseScenarios = []scenario{
	{"upgrade-postgres", func(t *testing.T, w *world) { aDatabaseIsUpgraded(t, w, postgreSQL, "data") }},
	{"upgrade-folder", func(t *testing.T, w *world) { aDatabaseIsUpgraded(t, w, postgreSQL, "./pg") }},
	{"upgrade-mariadb", func(t *testing.T, w *world) { aDatabaseIsUpgraded(t, w, mariaDB, "data") }},
	{"upgrade-mysql", func(t *testing.T, w *world) { aDatabaseIsUpgraded(t, w, mySQL, "data") }},
	{"upgrade-back", aBadUpgradeGoesBack},
	{"upgrade-unasked", anUncheckedUpgradeKeepsNewRows},
	{"switch-killed", aKilledUpgradeKeepsNewRows},
	{"upgrade-failed", func(t *testing.T, w *world) { anUpgradeIsDisturbed(t, w, (*sweep).fail) }},
	{"upgrade-killed", func(t *testing.T, w *world) { anUpgradeIsDisturbed(t, w, (*sweep).kill) }},
	{"rotate-postgres", func(t *testing.T, w *world) { aPasswordIsRotated(t, w, postgreSQL) }},
	{"rotate-mariadb", func(t *testing.T, w *world) { aPasswordIsRotated(t, w, mariaDB) }},
	{"rotate-mysql", func(t *testing.T, w *world) { aPasswordIsRotated(t, w, mySQL) }},
	{"rotate-redis", redisGetsANewPassword},
	{"rotate-failed", func(t *testing.T, w *world) { aRotationIsDisturbed(t, w, (*sweep).fail) }},
	{"rotate-killed", func(t *testing.T, w *world) { aRotationIsDisturbed(t, w, (*sweep).kill) }},
}

func (s *databaseStack) newTag() string { return s.new[strings.LastIndex(s.new, ":")+1:] }

func (s *databaseStack) upgradeCall() string {
	return "project.upgrade-database " + s.name + ` {"service":"db","to":"` + s.newTag() + `","settle":2,"confirm":true}`
}

func (s *databaseStack) rotateCall(key string) string {
	return "project.rotate-password " + s.name + ` {"key":"` + key + `","settle":2,"confirm":true}`
}

func aDatabaseIsUpgraded(t *testing.T, w *world, kind dbms, source string) {
	w.needImages(t, kind.old, kind.new)
	s := w.serve(t, updating).deployDatabase("store", kind, source)
	calls := s.read(`image-update.plan store {"minAge":"0"}`).Get("items.#.nextCall").Array()
	equal(t, "the rows with a call, which the clients' are not", len(calls), 1)
	equal(t, "the held row's call", []string{calls[0].Get("subaction").Str, calls[0].Get("params.service").Str, calls[0].Get("params.to").Str}, []string{"upgrade-database", "db", s.newTag()})
	s.want("invalid_params", `project.upgrade-database store {"service":"db","to":"5"}`, "no later major version")
	s.want("invalid_params", `project.upgrade-database store {"service":"db","to":"18; drop"}`)
	s.want("unsupported", `project.upgrade-database store {"service":"web","to":"18"}`)

	done := s.want("done", s.upgradeCall())
	equal(t, "the image", s.image(), kind.new)
	equal(t, "the rows that were counted", done.Get("verified.rows").Int(), map[bool]int64{true: 20500, false: 900}[kind == postgreSQL])
	s.wantWhole("after the upgrade")
	if kind == postgreSQL && source == "data" && w.sim == nil { // These take no transaction.
		for change, undo := range map[string]string{
			`"alter system set work_mem = '9MB'"`:                  `"alter system reset work_mem"`,
			`"select pg_create_physical_replication_slot('kept')"`: `"select pg_drop_replication_slot('kept')"`,
		} {
			s.add(change, "")
			s.unjudged().want("conflict", `project.rollback store {"entry":`+done.Get("entry").Raw+`,"ifUnwritten":true,"confirm":true}`, "writes or settings")
			s.wantWhole("after " + change)
			s.add(undo, "")
		}
	}

	// The old data is still whole, and lacks what is written from now on.
	s.want("confirmation_required", "project.rollback store", "the storage that it had then")
	back := s.want("done", `project.rollback store {"settle":2,"confirm":true}`, "the storage that it had then")
	equal(t, "the image", s.image(), kind.old)
	s.wantWhole("after a rollback")

	// Nor does a rollback start a database on storage that has been deleted or emptied since.
	s.want("done", `project.rollback store {"entry":`+back.Get("entry").Raw+`,"settle":2,"confirm":true}`, "stay behind in the present storage")
	if old := done.Get("oldData").Str; path.IsAbs(old) {
		inData(t, w.local, path.Dir(old), "rm -rf /data/pg && mkdir /data/pg")
	} else {
		check(t, w.local.RemoveVolume(old))
	}
	s.want("conflict", `project.rollback store {"entry":`+done.Get("entry").Raw+`,"confirm":true}`, "would start empty", `"subaction":"restore"`)
	equal(t, "the image", s.image(), kind.new)
	s.wantWhole("after a rollback was refused")
	s.remove()
}

func aBadUpgradeGoesBack(t *testing.T, w *world) {
	w.needImages(t, postgreSQL.old, postgreSQL.new)
	s := w.serve(t, setup{}).deployDatabase("store", postgreSQL, "data")
	compose, _ := w.files("store")
	wantBack := func(when string) {
		t.Helper()
		now, _ := w.files("store")
		equal(t, when+", the file and the image", []string{now, s.image()}, []string{compose, s.old})
		s.wantWhole(when)
	}

	s.add("'create extension adminpack'", "extension retired\n") // PostgreSQL 17 has dropped it.
	s.want("upstream_error", s.upgradeCall(), "is not available", "its data is untouched")
	if w.sim != nil {
		s.setContents(s.whole + "table leaky 5\n")
		s.want("upstream_error", s.upgradeCall(), "table leaky of wiki has 0 rows, not 5")
		s.setContents(s.whole)
	}
	s.add("'drop extension adminpack'", "")
	wantBack("after a load that failed")
	wantListed(t, w.local.Volumes(), "store_data-18", false)

	check(t, w.local.WriteHostFile(s.trap()+"/set", "1"))
	s.unjudged().want("upstream_error", s.upgradeCall(), `"rollback":"done"`, `"newData":"store_data-18"`, `"restored":["store_idle"]`)
	wantBack("after a client failed on the new version")
	s.want("done", s.upgradeCall(), `"newData":"store_data-18-2"`)
	s.wantWhole("at last")
	s.remove()
}

// anUncheckedUpgradeKeepsNewRows has Arcane refuse the helper of the last check, and writes to the new version just before it would be stopped.
func anUncheckedUpgradeKeepsNewRows(t *testing.T, w *world) {
	w.needImages(t, postgreSQL.old, postgreSQL.new)
	var upgrading, isDeployed, isRefused atomic.Bool
	stopping, written := make(chan struct{}), make(chan struct{})
	s := w.guarded(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost && path.Base(r.URL.Path) == "containers" && isDeployed.CompareAndSwap(true, false) {
				isRefused.Store(true)
				http.Error(out, `{"detail":"no space left on device"}`, http.StatusInternalServerError)
				return
			}
			if strings.HasSuffix(r.URL.RequestURI(), "stop") && isRefused.Swap(false) {
				close(stopping)
				<-written
			}
			if slices.Contains([]string{"up", "deploy"}, path.Base(r.URL.Path)) {
				isDeployed.Store(upgrading.Swap(false))
			}
			next.ServeHTTP(out, r)
		})
	}).serve(t, setup{}).deployDatabase("store", postgreSQL, "data")

	upgrading.Store(true)
	answered := make(chan policytest.Result, 1)
	go func() { answered <- s.attempt(policytest.Args(s.upgradeCall())) }()
	select {
	case <-stopping:
	case early := <-answered:
		t.Fatal("the upgrade ended without a stop:", early.Raw)
	}
	s.add(`"update orders set item = 'late' where n = 7"`, "table late 1\n")
	s.whole = s.sumUp()
	close(written)
	(<-answered).Want(t, "upstream_error", `"rollback":"not needed"`, "may have taken writes", `"subaction":"check"`)
	equal(t, "the image", s.image(), s.new)
	s.wantWhole("after a check that could not be made")
	s.remove()
}

// aKilledUpgradeKeepsNewRows kills the daemon once the new version is deployed, and the first time again while it goes back.
func aKilledUpgradeKeepsNewRows(t *testing.T, w *world) {
	w.needImages(t, postgreSQL.old, postgreSQL.new)
	s := w.serve(t, setup{}).deployDatabase("store", postgreSQL, "data")
	s.kill()
	killAfterSwitch := func() {
		reached := make(chan struct{})
		equal(t, "killed", w.freezingAt(t, "/up ", reached).killOnceFrozen(t, reached, s.home, s.upgradeCall()), true)
		equal(t, "the image at the kill", s.image(), s.new)
	}

	killAfterSwitch()
	reached := make(chan struct{})
	recovering := w.freezingAt(t, "PUT /api", reached).serve(t, setup{home: s.home})
	select {
	case <-reached: // It has put the files back.
		recovering.kill()
	case <-time.After(2 * time.Minute):
		t.Fatal("the upgrade was not taken back")
	}
	w.wantState(t, "store-db-1", "exited")
	s.daemon = w.serveAfterCrash(t, setup{home: s.home})
	equal(t, "without a write, the image", s.image(), s.old)
	s.wantWhole("without a write")
	s.kill()

	killAfterSwitch()
	await(t, "the new version answers", func() bool { return s.takes("app", "CANARY-first") })
	s.add(`"update orders set item = 'late' where n = 7"`, "table late 1\n")
	s.whole = s.sumUp()
	check(t, w.local.WriteHostFile(s.trap()+"/set", "1"))
	w.serve(t, setup{}).unjudged().do(`container.restart store-web-1 {"confirm":true}`)
	w.wantState(t, "store-web-1", "exited")
	s.daemon = w.serveAfterCrash(t, setup{home: s.home})
	equal(t, "after a write, with a client that fails, the image", s.image(), s.new)
	s.unjudged().want("conflict", confirm(s.read("status").Get("unfinished.0.nextCall").Raw), "taken writes")

	s.unjudged().want("done", "container.start store-web-1")
	s.unjudged().want("done", `system.recover {"confirm":true}`)
	equal(t, "once the client works, the image", s.image(), s.new)
	s.wantWhole("after a write")
	s.remove()
}

var retriedRemoval = regexp.MustCompile(`\(DELETE \S+/containers/\S+: done\)`)

// anUpgradeIsDisturbed wants the old version after each disturbance. A helper whose removal is refused once is removed later, which fails no step.
func anUpgradeIsDisturbed(t *testing.T, w *world, disturb disturbance) {
	w.needImages(t, postgreSQL.old, postgreSQL.new)
	s := newSweep(t, w, postgreSQL)
	volumes := w.local.Volumes()
	s.each(s.upgradeCall(), disturb, func(when string) {
		t.Logf("%s it runs %s", when, s.image())
		if s.image() != s.old {
			equal(t, when+", the new version stands", retriedRemoval.MatchString(when), true)
			s.unjudged().want("done", `project.rollback store {"settle":1,"backup":false,"confirm":true}`)
			s.wantWhole(when + " and a rollback")
		}
		for _, name := range removed(w.local.Volumes(), append(volumes, setsVolume)) {
			if strings.HasPrefix(name, "store_data-18") {
				check(t, w.local.RemoveVolume(name))
			}
		}
	})
}

func aPasswordIsRotated(t *testing.T, w *world, kind dbms) {
	w.needImages(t, kind.old)
	s := w.serve(t, setup{}).deployDatabase("store", kind, "data")
	s.want("invalid_params", s.rotateCall("SMTP_PASSWORD"), "DB_PASSWORD")
	refusal := s.want("conflict", `project.apply store {"env":{"DB_PASSWORD":"CANARY-second"},"confirm":true}`, "in the files alone")
	equal(t, "the refusal's call", []string{refusal.Get("nextCall.subaction").Str, refusal.Get("nextCall.params.key").Str}, []string{"rotate-password", "DB_PASSWORD"})

	s.want("conflict", `project.apply store {"edits":[{"old":"_USER: app","new":"_USER: wiki"}],"confirm":true}`, "only at its first start")
	s.want("conflict", `project.apply store {"env":{"DB_PASSWORD":"CANARY-second"},"confirm":true,
		"edits":[{"old":"- data:","new":"- same:"},{"old":"  data:\n","new":"  same: {name: store_data, external: true}\n"}]}`, "in the files alone")

	answers := s.want("done", s.rotateCall("DB_PASSWORD"), `"changedPasswords":["db/app"]`).Raw
	secret := s.setting("DB_PASSWORD")
	equal(t, "the password's length, and another that was the same", []any{len(secret), s.setting("SMTP_PASSWORD")}, []any{32, "CANARY-first"})
	equal(t, "the old password works", s.takes("app", "CANARY-first"), false)
	s.wantWhole("after the rotation")
	s.wantUnseen(secret, answers)

	s.want("done", `project.rollback store {"settle":2,"confirm":true}`)
	equal(t, "after a rollback, the passwords", []any{s.setting("DB_PASSWORD"), s.takes("app", secret)}, []any{"CANARY-first", false})
	s.wantWhole("after a rollback")

	check(t, w.local.WriteHostFile(s.trap()+"/set", "1"))
	s.unjudged().want("upstream_error", s.rotateCall("DB_PASSWORD"), `"rollback":"done"`)
	equal(t, "after a client failed, the password", s.setting("DB_PASSWORD"), "CANARY-first")
	s.wantWhole("after a client failed")

	if kind != postgreSQL {
		answers = s.want("done", s.rotateCall("ROOT_PASSWORD"), `"changedPasswords":["db/root"]`).Raw
		equal(t, "root's new and old password work", []bool{s.takes("root", s.setting("ROOT_PASSWORD")), s.takes("root", "CANARY-root")}, []bool{true, false})
		s.wantUnseen(s.setting("ROOT_PASSWORD"), answers)
	}
	s.remove()
}

func redisGetsANewPassword(t *testing.T, w *world) {
	const redis = repository + "redis:7"
	if _, built := w.local.ImageID(redis); !built {
		w.needImages(t, redis)
	}
	s := &databaseStack{daemon: w.serve(t, setup{}), name: "queue", volumes: w.local.Volumes()}
	compose := service("environment: {REDIS_URL: 'redis://:${KEY}@db'}") + "  db:\n    image: " + redis + "\n    command: [redis-server, --requirepass, '${KEY}']\n"
	s.do(`project.create {"name":"queue","composeContent":%s,"envContent":"KEY=CANARY-first\n"}`, compose).Want(t, "done")
	s.want("done", "project.up queue")
	answer := s.want("done", s.rotateCall("KEY"), `"changedPasswords":["db/default"]`).Raw
	secret := s.setting("KEY")
	wantListed(t, w.wantState(t, "queue-db-1", "running").Command, secret, true)
	wantListed(t, w.wantState(t, "queue-app-1", "running").Env, "REDIS_URL=redis://:"+secret+"@db", true)
	equal(t, "the password's length", len(secret), 32)
	s.wantUnseen(secret, answer)
	s.destroy("queue")
}

func aRotationIsDisturbed(t *testing.T, w *world, disturb disturbance) {
	w.needImages(t, postgreSQL.old)
	s := newSweep(t, w, postgreSQL)
	earlier := s.setting("DB_PASSWORD")
	s.each(s.rotateCall("DB_PASSWORD"), disturb, func(when string) {
		now := s.setting("DB_PASSWORD")
		t.Logf("%s the password is new: %v", when, now != earlier)
		equal(t, when+", a new password stands unannounced", now != earlier && !s.mayStand, false)
		earlier = now
	})
}
