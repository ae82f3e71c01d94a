package scenario

import (
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/policy/policytest"
)

// planOf returns a confirmed call of plan.run. Each step is written as for
// policytest.Args, and one that ends in " and check" has its project checked.
func planOf(steps ...string) string {
	for i, step := range steps {
		call, checked := strings.CutSuffix(step, " and check")
		if steps[i] = policytest.Args(call); checked {
			steps[i] = strings.TrimSuffix(steps[i], "}") + `,"check":true}`
		}
	}
	return `plan.run {"confirm":true,"steps":[` + strings.Join(steps, ",") + "]}"
}

func planStopsAndGoesOn(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	w.wantState(t, "svc-02", "running")
	// The second step finds its name taken, which only shows when its turn comes.
	stopped := func() policytest.Result {
		return d.want("conflict", planOf("container.stop svc-02", `volume.create {"name":"planned"}`, `volume.create {"name":"planned"}`, "container.start svc-02"), `"step":3`)
	}
	first := stopped()
	id := first.Get("details.plan").Str
	w.wantState(t, "svc-02", "exited")
	d.read("status", id)
	d.read("plan.list", `"unfinished":true`)
	d.read("plan.get "+id, `"status":"stopped"`)
	d.want("done", "plan.resume "+id+` {"stoppedStep":"skip","confirm":true}`)
	w.wantState(t, "svc-02", "running")
	d.want("done", `volume.delete planned {"confirm":true}`)

	second := stopped()
	for _, undo := range second.Get("details.undo").Array() {
		d.want("done", strings.TrimSuffix(undo.Raw, "}")+`,"params":{"confirm":true}}`)
	}
	w.wantState(t, "svc-02", "running")
	wantListed(t, w.local.Volumes(), "planned", false)
	d.want("done", "plan.cancel "+second.Get("details.plan").Str)
	equal(t, "still reported", d.read("status").Get("unfinishedPlans").Exists(), false)
}
