package imageupdate_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

const (
	registry = "localhost:5000/demo/"
	plan     = `image-update.plan {"minAge":0}`
	apply    = `image-update.apply {"minAge":0,"settle":1,"confirm":true}`
	// applyForReal meets what a rehearsal would have found first.
	applyForReal = `image-update.apply {"minAge":0,"settle":1,"rehearse":false,"confirm":true}`
)

var writer = auth.Principal{Name: "token:ci", Scopes: auth.Read | auth.Write}

type bench struct {
	*policytest.Rig
	t    *testing.T
	host arcanetest.Docker
}

func onBench(t *testing.T, dialect arcanetest.Dialect, test func(bench)) {
	synctest.Test(t, func(t *testing.T) {
		sim := arcanetest.StartInMemory(t, dialect)
		rig := policytest.Start(t, policytest.Options{Sim: sim, Engine: func(cfg *policy.Config) { cfg.RegistryHosts = []string{"localhost:5000"} }})
		test(bench{rig, t, sim.Docker("0")})
	})
}

func (b bench) want(outcome, call string, texts ...string) policytest.Result {
	b.t.Helper()
	return b.Do(writer, call).Want(b.t, outcome, texts...)
}

func (b bench) read(call string, texts ...string) policytest.Result {
	b.t.Helper()
	result := b.Do(writer, call)
	return result.Want(b.t, result.Outcome(), append(texts, `"current":`)...)
}

func (b bench) release(refs ...string) {
	for _, ref := range refs {
		policytest.Must(b.host.PushImage(registry + ref))
	}
}

// deploy makes a project from its services, each written as "NAME REF" or "NAME REF SETTINGS".
func (b bench) deploy(project, env string, services ...string) {
	b.t.Helper()
	compose := []byte("services:\n")
	for _, service := range services {
		parts := append(strings.SplitN(service, " ", 3), "")
		compose = fmt.Appendf(compose, "  %s:\n    image: %s%s\n    %s\n", parts[0], registry, parts[1], parts[2])
	}
	b.want("done", "project.create "+string(client.Encode(map[string]any{"name": project, "composeContent": string(compose), "envContent": env, "confirm": true})))
	b.want("done", "project.up "+project+` {"confirm":true}`)
}

func (b bench) wantImage(container, ref string) {
	b.t.Helper()
	if c, _ := b.host.Container(container); c.State != "running" || c.Image != registry+ref {
		b.t.Errorf("%s is %s with %s, want %s", container, c.State, c.Image, ref)
	}
}

func (b bench) restrict(rules string) {
	b.WriteRules(rules)
	if err := b.Engine.Reload(); err != nil {
		b.t.Fatal(err)
	}
}

func TestWhatADeployWouldDragAlongHoldsTheProject(t *testing.T) {
	for reason, meddle := range map[string]func(bench){
		"service side does not run":            func(b bench) { _ = b.host.StopContainer("app-side-1") },
		"also give service side another image": func(b bench) { b.release("side:latest"); _ = b.host.PullImage(registry + "side:latest") },
		"runs another image than the files": func(b bench) {
			b.want("done", `project.update app {"edits":[{"old":"side:latest","new":"web:1.0.0"}]}`)
		},
		"the project is protected": func(b bench) { b.restrict(`protect = ["app-side-1"]`) },
	} {
		onBench(t, arcanetest.V120, func(b bench) {
			b.release("web:1.0.0", "side:latest")
			b.deploy("app", "", "web web:1.0.0", "side side:latest")
			b.release("web:1.0.1")
			meddle(b)
			b.want("done", `image-update.apply app {"minAge":0,"services":["web"],"confirm":true}`, reason, "Nothing was updated")
			b.wantImage("app-web-1", "web:1.0.0")
		})
	}
}

func TestServicesThatShareATagMoveTogetherOrNotAtAll(t *testing.T) {
	onBench(t, arcanetest.V120, func(b bench) {
		b.release("web:1.0.0", "jobs:1.0.0")
		b.deploy("app", "VERSION=1.0.0\n", "web web:${VERSION}", "jobs jobs:${VERSION}")
		b.release("web:1.1.0")
		b.read(plan, "it shares its tag with jobs")
		b.release("jobs:1.1.0")
		time.Sleep(time.Minute) // The list of tags is kept for a while.
		b.want("done", apply)
		b.wantImage("app-web-1", "web:1.1.0")
		b.wantImage("app-jobs-1", "jobs:1.1.0")
	})
}

func TestAnImageThatCannotBeCheckedIsNeverCurrent(t *testing.T) {
	onBench(t, arcanetest.V120, func(b bench) {
		policytest.Must(b.host.BuildImage(registry + "homemade:1"))
		policytest.Must(b.host.PushImage("registry.example/app:1"))
		b.deploy("app", "", "web homemade:1")
		b.want("done", `project.create {"name":"far","composeContent":"services: {app: {image: 'registry.example/app:1'}}"}`)
		b.want("done", "project.up far")
		b.read("image-update.plan app", `"current":0`, "the registry does not have it", `"warning"`)
		b.read("image-update.plan far", `"current":0`, "RARCANE_REGISTRY_HOSTS")
		b.Sim.SetOffline("nas", true)
		b.read(`{"action":"image-update","subaction":"plan","envId":"all"}`, `{"env":"nas","problem":`, `{"env":"default","project":"app"`)
	})
}

func TestOnlyTheDigestThatWasShownIsDeployed(t *testing.T) {
	onBench(t, arcanetest.V28, func(b bench) {
		b.release("one:latest", "two:latest")
		b.deploy("one", "", "app one:latest")
		b.deploy("two", "", "app two:latest")
		b.release("one:latest", "two:latest")
		b.want("confirmation_required", `image-update.apply {"minAge":0,"settle":1}`)
		b.release("one:latest")
		b.want("conflict", apply)

		// Both tags move once more, just as the first is being pulled. The other pull, which runs beside it, waits for that too.
		move := sync.OnceFunc(func() { b.release("one:latest", "two:latest") })
		b.Sim.Intercept("image.pull", func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				move()
				next.ServeHTTP(w, r)
			})
		})
		b.want("confirmation_required", `image-update.apply {"minAge":0,"settle":1,"rehearse":false}`)
		b.Sim.ForgetRequests()
		b.want("upstream_error", applyForReal, "not changed: one, two", "brought another image")
		if deploys := b.Sim.Requests("project.up"); len(deploys) > 0 {
			b.t.Errorf("deployed %v", deploys)
		}
		b.want("confirmation_required", `image-update.apply {"minAge":0,"settle":1}`)
		b.want("done", apply, `"outcome":"updated"`) // Neither version was tried, so neither has failed.
	})
}

func TestATagThatMovesDuringItsRehearsalIsNotDeployed(t *testing.T) {
	onBench(t, arcanetest.V28, func(b bench) {
		b.release("one:latest")
		b.deploy("one", "", "app one:latest")
		b.release("one:latest")
		b.Sim.Intercept("project.up", arcanetest.Once(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				b.release("one:latest")
				next.ServeHTTP(w, r)
			})
		}))
		b.want("upstream_error", apply, "not changed: one", "has moved since the preview")
	})
}

func TestGoingBackLeavesASharedTagToTheOthers(t *testing.T) {
	onBench(t, arcanetest.V28, func(b bench) {
		b.release("base:latest")
		b.deploy("calm", "", "app base:latest command: sleep 900")
		b.deploy("touchy", "", "app base:latest")
		policytest.Must(b.host.PushImage(registry+"base:latest", "false"))
		b.want("upstream_error", applyForReal, "1 updated; went back: touchy", `"pinned":"sha256:`)
		calm, _ := b.host.Container("calm-app-1")
		if id, _ := b.host.ImageID(registry + "base:latest"); id != calm.ImageID {
			b.t.Error("the tag no longer means the image that calm runs")
		}
	})
}

func TestAProjectThatTheRulesRefuseIsLeftOut(t *testing.T) {
	onBench(t, arcanetest.V120, func(b bench) {
		b.release("web:1.0.0")
		b.deploy("plain", "", "app web:1.0.0")
		b.deploy("rooted", "", "app web:1.0.0 privileged: true")
		b.release("web:1.0.1")
		b.restrict("[callers.'token:ci']\ndeny_host_access = true")
		b.want("forbidden", `image-update.apply rooted {"minAge":0,"confirm":true}`)
		b.want("done", `{"action":"image-update","subaction":"apply","envId":"all","params":{"minAge":0,"settle":1,"confirm":true}}`, `"held":"host-level access`)
		b.wantImage("plain-app-1", "web:1.0.1")
		b.wantImage("rooted-app-1", "web:1.0.0")
		b.restrict("[callers.'token:ci']\ndeny = ['project.apply']")
		b.want("forbidden", apply)
	})
}

func TestMistakesInACallAreNamed(t *testing.T) {
	onBench(t, arcanetest.V120, func(b bench) {
		b.want("invalid_params", `image-update.plan {"minAge":"soon"}`, "minAge")
		b.want("invalid_params", `image-update.plan {"services":["web"]}`, "needs id")
		b.want("not_found", `image-update.plan shop {"services":["wbe"]}`, "db, web")
		b.want("invalid_params", `{"action":"image-update","subaction":"plan","envId":"all","id":"shop"}`)
	})
}

func TestWhatAPlanCosts(t *testing.T) {
	for _, dialect := range arcanetest.Dialects() {
		onBench(t, dialect, func(b bench) {
			b.release("web:1.0.0")
			b.deploy("app", "", "web web:1.0.0")
			b.release("web:1.0.1")
			b.Sim.ForgetRequests()
			b.read(plan, `"to":"1.0.1"`)
			// Five for the host, one for each running project, and one to see that the one which moves is deployed.
			want := 5 + 3 + 1
			if dialect == arcanetest.V30 { // Its list of containers says which are excluded.
				want--
			}
			if got := b.Sim.Requests(); len(got) != want {
				b.t.Errorf("%s: %d requests", dialect, len(got))
			}
		})
	}
}

func TestAPinIsForeseenWhenAnotherProjectMayTakeTheTagFirst(t *testing.T) {
	onBench(t, arcanetest.V120, func(b bench) {
		digest := policytest.Must(b.host.PushImage(registry + "base:latest"))
		b.deploy("first", "", "app base:latest@"+digest)
		b.release("base:latest")
		b.deploy("second", "", "app base:latest")
		b.release("base:latest")
		b.want("preview", `image-update.apply second {"minAge":0,"dryRun":true}`, `"mayGetDigest":["app"]`)
	})
}
