package policy_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

func inBackground(rig *policytest.Rig, call string) <-chan policytest.Result {
	ended := make(chan policytest.Result, 1)
	go func() { ended <- rig.Do(writer, call) }()
	return ended
}

func TestProjectsThatShareVolumesDoNotDeadlock(t *testing.T) {
	t.Parallel()
	onFakeClock(t, "", func(t *testing.T, rig *policytest.Rig) {
		projects := [][2]string{{"left", "right"}, {"right", "left"}}
		for _, p := range projects {
			rig.Do(writer, createProject(p[0], "command: sleep 900\n    volumes: ['own:/a']", "volumes: {own: }")).Want(t, "done")
			rig.Do(writer, "project.up "+p[0]).Want(t, "done")
		}
		for _, p := range projects {
			rig.Do(writer, `project.update `+p[0]+` {"confirm":true,"edits":[{"old":"'own:/a'","new":"'own:/a', 'theirs:/b'"},`+
				`{"old":"{own: }","new":"{own: , theirs: {external: true, name: `+p[1]+`_own}}"}]}`).Want(t, "done")
		}
		// Each call reads its own project before it learns of the other.
		rig.Sim.Intercept("volume.list", func(next http.Handler) http.Handler {
			time.Sleep(100 * time.Millisecond)
			return next
		})
		left, right := inBackground(rig, `project.update left {"env":{"A":"b"}}`), inBackground(rig, `project.update right {"env":{"A":"b"}}`)
		(<-left).Want(t, "done")
		(<-right).Want(t, "done")
	})
}

func TestAWriteThatWaitedActsOnWhatItFindsAfterwards(t *testing.T) {
	t.Parallel()
	onFakeClock(t, "", func(t *testing.T, rig *policytest.Rig) {
		arrived, release := rig.Hold("project.down")
		down := inBackground(rig, `project.down shop {"confirm":true}`)
		<-arrived
		restart := inBackground(anotherProcess(t, rig), `container.restart shop-web-1 {"confirm":true}`)
		synctest.Wait()
		release()
		(<-down).Want(t, "done")
		(<-restart).Want(t, "not_found")
		rig.WantWrites(t, 1)
	})
}

func TestAWriteWaitsOnlyForItsOwnThingsAndNotForEver(t *testing.T) {
	t.Parallel()
	onFakeClock(t, "", func(t *testing.T, rig *policytest.Rig) {
		rig.Do(writer, "event.list").Want(t, "ok") // Busy knows the environments that a call has listed.
		arrived, release := rig.Hold("container.restart")
		first, second := inBackground(rig, `container.restart shop-web-1 {"confirm":true}`), inBackground(rig, confirmed)
		<-arrived
		<-arrived
		if !rig.Engine.Busy("default", "shop") || !rig.Engine.Busy("default", "svc-01") || rig.Engine.Busy("default", "worker") || rig.Engine.Busy("nas", "shop") {
			t.Error("Busy does not name just what is being written to")
		}
		rig.Do(writer, `container.stop shop-db-1 {"confirm":true}`).Want(t, "conflict", "another write to project shop")
		rig.Do(writer, `container.stop svc-01 {"confirm":true}`).Want(t, "conflict", "another write to container svc-01")
		rig.Do(writer, `container.stop shop-db-1 {"dryRun":true}`).Want(t, "preview")
		rig.Do(writer, `container.stop svc-02 {"confirm":true}`).Want(t, "done")
		release()
		(<-first).Want(t, "done")
		(<-second).Want(t, "done")
		if rig.Engine.Busy("default", "shop") {
			t.Error("the lock outlived its write")
		}
	})
}

func TestAWriteThatNobodyDisturbsIsPreparedOnce(t *testing.T) {
	t.Parallel()
	rig := policytest.Start(t, policytest.Options{Sim: arcanetest.Start(t, arcanetest.V120)})
	for range 2 {
		rig.Sim.ForgetRequests()
		rig.Do(writer, `project.restart shop {"dryRun":true}`).Want(t, "preview")
		once := len(rig.Sim.Requests("volume.list"))
		rig.Do(writer, "project.restart shop").Want(t, "confirmation_required")
		if both := len(rig.Sim.Requests("volume.list")); once == 0 || both != 2*once {
			t.Errorf("a preview read the volumes %d times, and a call with locks %d times", once, both-once)
		}
	}
}
