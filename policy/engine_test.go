package policy_test

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/arcane/arcanetest/contract"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
	"github.com/rarcane-go/rarcane/policy/audit"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

func TestMalformedArgumentsReachNothing(t *testing.T) {
	t.Parallel()
	rig := withRules(t, "")
	calls := []string{
		`{"action":"status","confirm":true}`, `{"Action":"status"}`, `{"action":"status","action":"help"}`, `{"action":["status"]}`,
		`{"action":"container","subaction":"list"}`, `{"action":"container","subaction":"stop","envId":"all","id":"a"}`, "container.stop", "container.list svc-01",
		`container.stop svc-01 {"confirm":false,"CONFIRM":true}`, `container.stop svc-01 {"confirm":false,"confirm":true}`, `container.stop svc-01 {"confirm":"sure"}`,
		`container.list {"limit":201}`, `container.list {"offset":-1}`, `container.list {"sort":"password"}`,
		`project.up shop {"recreateVolumes":true}`, `gitops.update blog {"preDeployScriptPath":"x.sh"}`, `environment.test nas {"apiUrl":"http://127.0.0.1:1"}`,
		`container.create {"name":"a","image":"a","labels":{"com.getarcaneapp.arcane":"true"}}`, `project.update shop {"composeContent":"a: ***TRUNCATED***"}`,
	}
	for _, id := range []string{".", "..", "../users", "a/../../b", "a?force=true", "a#b", "a,b", "a;b", "$(a)", "%2e%2e", `a\\b`, `a\u0000`, `a\r\nb`, strings.Repeat("a", 600)} {
		for _, action := range []string{"container", "project", "volume", "image", "network"} {
			calls = append(calls, `{"action":"`+action+`","subaction":"get","envId":"default","id":"`+id+`"}`)
		}
		calls = append(calls, `{"action":"container","subaction":"list","envId":"`+id+`"}`)
	}
	for _, path := range []string{"../etc", "/a/../../b", "$(id)", "`id`", `a\"b`, `a\u0000`, `a\nb`} {
		calls = append(calls, `volume.browse shop_data {"path":"`+path+`"}`, `gitops.browse blog {"path":"`+path+`"}`)
	}
	// These paths reach no shell, so they may hold quotes and $ as a file's name can.
	for _, path := range []string{"../etc", "/a/../../b", `a\u0000`, `a\nb`} {
		calls = append(calls, `volume.restore-files shop_data {"backupId":"latest","confirm":true,"paths":["`+path+`"]}`)
	}
	for _, call := range calls {
		rig.Do(writer, call).Want(t, "invalid_params")
	}
	rig.Do(writer, "containers.list").Want(t, "unknown_action", "container")
	rig.Do(writer, "container.kill").Want(t, "unknown_action", "stop")
	rig.Do(writer, "elicit_name").Want(t, "unsupported")
	rig.WantSilence(t)
}

func TestTypesAreForgiving(t *testing.T) {
	t.Parallel()
	rig := withRules(t, "")
	want := rig.Do(writer, `volume.list {"limit":2,"inUse":true}`).Want(t, "ok", `"next":2`).Raw
	for _, call := range []string{
		`volume.list {"limit":"2","inUse":"true","query":null,"sort_order":""}`,
		`{"action":"volume","subaction":"list","envId":0,"id":null,"params":"{\"limit\":2,\"inUse\":true}"}`,
	} {
		if got := rig.Do(writer, call).Raw; got != want {
			t.Errorf("%s gave %s", call, got)
		}
	}
}

func TestAnUpgradeUnderARunningEngineHealsItself(t *testing.T) {
	t.Parallel()
	rig := policytest.Start(t, policytest.Options{Sim: arcanetest.Start(t, arcanetest.V28)})
	rig.Do(writer, "status").Want(t, "ok", `"dialect":"2.8"`)
	rig.Sim.SetDialect(arcanetest.V30)
	rig.Do(writer, confirmed).Want(t, "done", `"state":"running"`)
	rig.WantWrites(t, 1)
	rig.Do(writer, "status").Want(t, "ok", `"dialect":"3.0"`, "documents only")
}

func TestAnUpgradeBetweenPrepareAndRunExecutesOnce(t *testing.T) {
	t.Parallel()
	rig := policytest.Start(t, policytest.Options{Sim: arcanetest.Start(t, arcanetest.V28)})
	rig.Sim.Intercept("container.get", arcanetest.Once(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r)
			rig.Sim.SetDialect(arcanetest.V30)
		})
	}))
	rig.Do(writer, confirmed).Want(t, "done")
	if n := len(rig.Sim.Requests("container.restart")); n != 1 {
		t.Errorf("the restart was executed %d times", n)
	}
}

// faults is a test that keeps its failures.
type faults struct {
	*testing.T
	found sync.Map
}

func (f *faults) Errorf(format string, _ ...any) { f.found.Store(format, true) }

func TestAWrongRouteFailsTheContract(t *testing.T) {
	t.Parallel()
	rig, held := withRules(t, ""), &faults{T: t}
	count := func() (n int) {
		held.found.Range(func(_, _ any) bool { n++; return true })
		return n
	}
	rig.Sim.Intercept("*", contract.Enforce(held, rig.Sim.Dialect))
	if rig.Do(writer, confirmed).Want(t, "done"); count() != 0 {
		t.Fatal("the right routes failed the contract")
	}
	rig.Sim.Intercept("container.restart", func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Path = strings.Replace(r.URL.Path, "restart", "reboot", 1)
			next.ServeHTTP(w, r)
		})
	})
	if rig.Do(writer, confirmed); count() == 0 {
		t.Error("a wrong route passed the contract")
	}
}

func TestAnUnknownOutcomeSaysHowToSettleIt(t *testing.T) {
	t.Parallel()
	for _, dialect := range arcanetest.Dialects() {
		rig := policytest.Start(t, policytest.Options{Sim: arcanetest.Start(t, dialect)})
		rig.Sim.Intercept("project.up", arcanetest.EndAfter(1))
		got := rig.Do(writer, "project.up shop").Want(t, "outcome_unknown", "project.get id=shop")
		if hasActivities := dialect != arcanetest.V120; got.Get("details.activityId").Exists() != hasActivities {
			t.Errorf("%s: %s", dialect, got.Raw)
		}
		rig.Sim.Intercept("container.restart", arcanetest.CutAfter(0))
		rig.Do(writer, confirmed).Want(t, "outcome_unknown", "container.get id=svc-01")
		rig.WantWrites(t, 2)
	}
}

func TestTheIntentIsOnDiskBeforeArcaneIsCalled(t *testing.T) {
	t.Parallel()
	rig := withRules(t, "")
	arrived, release := rig.Hold("container.create")
	ended := make(chan policytest.Result)
	go func() {
		ended <- rig.Do(writer, `container.create {"name":"new","image":"`+arcanetest.Image+`","env":["PASSWORD=CANARY-new"],"privileged":true,"confirm":true}`)
	}()
	<-arrived
	want := audit.Entry{
		Version: 1, Event: audit.Intent, Caller: "token:ci", Peer: "192.0.2.7", Operation: "container.create", Env: "default",
		Targets: []string{"container new"}, Confirmed: "confirm",
	}
	compare := func() {
		t.Helper()
		got := rig.Audit()
		if diff := cmp.Diff([]audit.Entry{want}, got, cmpopts.IgnoreFields(want, "Time", "ID", "Params", "DurationMS")); diff != "" {
			t.Fatal(diff)
		}
		if params := string(got[0].Params); !strings.Contains(params, "PASSWORD=") || strings.Contains(params, "CANARY") {
			t.Errorf("the params are %s", params)
		}
	}
	compare()
	release()
	(<-ended).Want(t, "done")
	want.Event, want.Outcome = audit.Write, "done"
	compare()
}

func TestWithoutAnAuditLogNothingIsWrittenOrRevealed(t *testing.T) {
	t.Parallel()
	rig := withRules(t, "")
	must(t, os.Mkdir(rig.Config.AuditFile, 0o700))
	rig.Do(writer, confirmed).Want(t, "write_disabled", "audit log")
	rig.Do(auth.Principal{Name: auth.CLI, Scopes: auth.Read | auth.Secrets}, `container.get svc-01 {"reveal":true}`).Want(t, "forbidden", "audit log")
	rig.WantWrites(t, 0)
	rig.Do(writer, "container.get svc-01").Want(t, "ok")
}

func TestTheRateLimitIsForEachCaller(t *testing.T) {
	t.Parallel()
	rig := policytest.Start(t, policytest.Options{Engine: func(cfg *policy.Config) { cfg.RateLimit, cfg.RateBurst = 1/time.Hour.Seconds(), 2 }})
	rig.Do(writer, "help").Want(t, "ok")
	rig.Do(writer, "help").Want(t, "ok")
	rig.Do(writer, confirmed).Want(t, "rate_limited")
	rig.WantSilence(t)
	rig.Do(other, "help").Want(t, "ok")
}

func TestACredentialGoesOnlyWhereItIsBound(t *testing.T) {
	t.Parallel()
	rig := policytest.Start(t, policytest.Options{Engine: func(cfg *policy.Config) { cfg.Credentials = credentials }})
	for _, url := range []string{"localhost", "localhost:5001", "localhost:5000.example.com", "https://localhost:5000@example.com", "https://example.com/localhost:5000"} {
		if got := rig.Do(writer, `registry.create {"username":"ci","token":"secret:registry","url":"`+url+`"}`); got.Outcome() != "forbidden" && got.Outcome() != "invalid_params" {
			t.Errorf("%s: %s", url, got.Raw)
		}
	}
	rig.WantWrites(t, 0)
	rig.Do(writer, `registry.create {"username":"ci","token":"secret:registry","url":"https://LOCALHOST:5000"}`).Want(t, "done")
	if body := rig.Sim.Writes()[0].Body; !strings.Contains(body, `"token":"CANARY-registry"`) {
		t.Errorf("Arcane received %s", body)
	}
	rig.Do(auth.Principal{Name: auth.CLI, Scopes: auth.Write}, `registry.create {"username":"me","token":"CANARY-typed","url":"example.com"}`).Want(t, "done")
	if log := policytest.Must(os.ReadFile(rig.Config.AuditFile)); strings.Contains(string(log), "CANARY") {
		t.Errorf("the audit log has %s", log)
	}
}
