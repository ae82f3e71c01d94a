package catalog_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

const (
	badApply  = `project.apply shop {"edits":[{"old":"httpd -f -vv -p 80 -h /www","new":"sh -c 'exit 1'"}],"settle":1,"confirm":true}`
	goodApply = `project.apply shop {"edits":[{"old":"Berlin","new":"Rome"}],"settle":1,"confirm":true}`
)

func shopCompose(rig *policytest.Rig) string {
	text, _ := rig.Sim.Docker("0").ProjectFile("shop", "compose.yaml")
	return text
}

// after runs step once the simulator has answered a request.
func after(step func()) arcanetest.Fault {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r)
			step()
		})
	}
}

func TestARollbackNeedsNoSecondApprovalAndNoAllowance(t *testing.T) {
	t.Parallel()
	rig := policytest.Start(t, policytest.Options{
		Rules:  "require_approval = ['project.*']\n[callers.'token:ci']\ndeny = ['project.rollback']",
		Engine: func(cfg *policy.Config) { cfg.RateLimit, cfg.RateBurst = 1/time.Hour.Seconds(), 2 },
	})
	before := shopCompose(rig)
	id := rig.Do(writer, badApply).Want(t, "approval_required").Get("details.approval").Str
	policytest.Must(rig.Engine.Decide(auth.Principal{Name: "token:phone", Scopes: auth.Approve}, id, true))
	rig.Do(writer, badApply).Want(t, "upstream_error", `"rollback":"done"`)
	if shopCompose(rig) != before {
		t.Errorf("the file is %s", shopCompose(rig))
	}
}

func TestARollbackLeavesAnotherPersonsEdit(t *testing.T) {
	t.Parallel()
	rig := start(t, arcanetest.V120)
	theirs := shopCompose(rig) + "# edited in Arcane\n"
	rig.Sim.Intercept("project.up", after(func() { _ = rig.Sim.Docker("0").WriteProjectFile("shop", "compose.yaml", theirs) }))
	rig.Do(writer, badApply).Want(t, "upstream_error", `"rollback":"failed"`, "someone else")
	if shopCompose(rig) != theirs {
		t.Errorf("the file is %s", shopCompose(rig))
	}
}

func TestInterruptedEvidenceIsNotSuccess(t *testing.T) {
	t.Parallel()
	rig := start(t, arcanetest.V120)
	undo := rig.Sim.Intercept("project.up", arcanetest.EndAfter(1))
	rig.Do(writer, goodApply).Want(t, "outcome_unknown", `"rollback":"failed"`, "project.rollback")
	undo()
	rig.Do(writer, "status").Want(t, "ok", `"unfinished":[`)

	blind := policytest.Start(t, policytest.Options{Engine: func(cfg *policy.Config) { cfg.Timeout = 5 * time.Second }})
	blind.Sim.Intercept("project.up", after(func() { blind.Sim.Intercept("container.get", arcanetest.Reply(502, "text/html", "<html>")) }))
	blind.Do(writer, goodApply).Want(t, "outcome_unknown", "could not be watched")
}

func TestARestartOrAFailedHealthCheckFailsAnApply(t *testing.T) {
	for name, c := range map[string]struct{ settings, fault string }{
		"restart":   {`sh -c 'sleep 2; exit 1'\n    restart: always`, "restart"},
		"unhealthy": {`sleep 900\n    healthcheck: {test: [CMD, 'false'], interval: 1s, retries: 1}`, "unhealthy"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			call := strings.NewReplacer(`sh -c 'exit 1'`, c.settings, `"settle":1`, `"settle":3`).Replace(badApply)
			start(t, arcanetest.V120).Do(writer, call).Want(t, "upstream_error", c.fault, `"rollback":"done"`)
		})
	}
}

func TestThePreviousFilesAreOnDiskFirst(t *testing.T) {
	t.Parallel()
	rig := start(t, arcanetest.V120)
	arrived, release := rig.Hold("project.update")
	ended := make(chan policytest.Result)
	go func() { ended <- rig.Do(writer, goodApply) }()
	<-arrived
	entries := policytest.Must(filepath.Glob(filepath.Join(rig.Config.StateDir, "history/*/*.json")))
	if len(entries) != 1 || policytest.Must(os.Stat(entries[0])).Mode().Perm() != 0o600 || !strings.Contains(string(policytest.Must(os.ReadFile(entries[0]))), "Berlin") {
		t.Errorf("the history has %v", entries)
	}
	if running := rig.Do(writer, "status"); running.Get("unfinished").Exists() {
		t.Errorf("a running change is reported as abandoned: %s", running.Raw)
	}
	release()
	(<-ended).Want(t, "done")

	stuck := start(t, arcanetest.V120)
	if err := os.WriteFile(filepath.Join(stuck.Config.StateDir, "history"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	stuck.Do(writer, goodApply).Want(t, "write_disabled", "nothing was changed")
	stuck.WantWrites(t, 0)
}

func TestWritesToOneProjectTakeTurns(t *testing.T) {
	t.Parallel()
	rig := start(t, arcanetest.V120)
	var inside atomic.Int32
	rig.Sim.Intercept("project.update", func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if inside.Add(1) > 1 {
				t.Error("two writes are under way")
			}
			next.ServeHTTP(w, r)
			inside.Add(-1)
		})
	})
	keys, ended := strings.Fields("A B C D E F"), make(chan policytest.Result)
	for _, key := range keys {
		go func() { ended <- rig.Do(writer, `project.update shop {"env":{"`+key+`":"set"}}`) }()
	}
	for range keys {
		(<-ended).Want(t, "done")
	}
	if env, _ := rig.Sim.Docker("0").ProjectFile("shop", ".env"); strings.Count(env, "=set") != len(keys) || !strings.Contains(env, "CANARY-dotenv") {
		t.Errorf("an edit was lost: %s", env)
	}
}
