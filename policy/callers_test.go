package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
	"github.com/rarcane-go/rarcane/policy/policytest"
	"github.com/rarcane-go/rarcane/server/mcpapi/mcptest"
)

// The contract's own lists, so that a wrong declaration cannot agree with itself.
var (
	destructive = strings.Fields(`environment.delete project.down project.restart project.destroy project.redeploy project.apply project.rollback
		container.stop container.restart container.update container.delete container.redeploy image.delete image.prune network.delete network.prune
		volume.delete volume.prune volume.delete-backup volume.restore volume.restore-files system.prune system.stop-all registry.delete
		gitops.delete gitops.sync git-repository.delete`)
	mild = strings.Fields(`environment.create environment.update project.create project.update project.up project.pull project.build
		container.create container.start image.pull image.scan network.create volume.create volume.create-backup system.start-all
		vulnerability.ignore vulnerability.unignore registry.create registry.update gitops.create gitops.update git-repository.create git-repository.update monitor.mute`)
)

func isWrite(op *catalog.Operation) bool {
	return slices.Contains(destructive, op.Name) || slices.Contains(mild, op.Name)
}

// example returns op's example call with these members in place of its confirm and dryRun.
func example(op *catalog.Operation, members string) string {
	call := gjson.ParseBytes(op.ExampleCall())
	params := strings.Fields(members)
	call.Get("params").ForEach(func(key, value gjson.Result) bool {
		if key.Str != "confirm" && key.Str != "dryRun" {
			params = append(params, key.Raw+":"+value.Raw)
		}
		return true
	})
	return strings.TrimSuffix(call.Get("{action,subaction,envId,id}").Raw, "}") + `,"params":{` + strings.Join(params, ",") + "}}"
}

// furnish makes what the examples name, so that each write gets as far as its confirmation.
func furnish(t *testing.T, sim *arcanetest.Server, stateDir string) {
	rig := policytest.Start(t, policytest.Options{Sim: sim, Engine: func(cfg *policy.Config) { cfg.Credentials, cfg.StateDir = credentials, stateDir }})
	for name := range strings.FieldsSeq(`environment.create project.update network.create volume.create-backup image.scan vulnerability.ignore
		registry.create git-repository.create gitops.create`) {
		rig.Do(writer, example(catalog.Named(name), "")).Want(t, "done")
	}
	rig.Do(writer, `container.stop shop-db-1 {"confirm":true}`).Want(t, "done")
	sim.ForgetRequests()
}

const tableRules = `
[callers."token:denied"]
deny = ["*"]
[callers."token:narrowed"]
scopes = ["read"]
[callers."token:listed"]
allow = ["container.list"]
[callers."token:elsewhere"]
environments = ["nas"]
`

// A kind of caller, and the refusal that each operation gets, or "" if it may go ahead.
type callerKind struct {
	who     auth.Principal
	engine  func(*policy.Config)
	refusal func(*catalog.Operation) string
}

func when(holds bool, code string) string {
	if holds {
		return code
	}
	return ""
}

func callerKinds() map[string]callerKind {
	token := func(name string, scopes auth.Scopes) auth.Principal {
		return auth.Principal{Name: "token:" + name, Scopes: scopes}
	}
	onlyReads := func(op *catalog.Operation) string { return when(isWrite(op), "forbidden") }
	onlyHelp := func(op *catalog.Operation) string { return when(op.Name != "help", "forbidden") }
	nothing := func(*catalog.Operation) string { return "" }
	return map[string]callerKind{
		"metrics":   {who: token("scraper", auth.Metrics), refusal: onlyHelp},
		"approver":  {who: token("approver", auth.Approve|auth.Secrets), refusal: onlyHelp},
		"reader":    {who: token("reader", auth.Read), refusal: onlyReads},
		"narrowed":  {who: token("narrowed", auth.Write), refusal: onlyReads},
		"anonymous": {who: auth.Principal{Name: auth.Anonymous, Scopes: auth.Read}, refusal: onlyReads},
		"user":      {who: auth.Principal{Name: "user:a@example.com", Scopes: auth.Read, Grantable: auth.Write}, refusal: onlyReads},
		"writer":    {who: token("writer", auth.Write), refusal: nothing},
		"stdio":     {who: auth.Principal{Name: auth.Stdio, Scopes: auth.Write}, refusal: nothing},
		"cli":       {who: auth.Principal{Name: auth.CLI, Scopes: auth.Write | auth.Secrets}, refusal: nothing},
		"denied":    {who: token("denied", auth.Write), refusal: func(*catalog.Operation) string { return "forbidden" }},
		"listed": {who: token("listed", auth.Write), refusal: func(op *catalog.Operation) string {
			return when(!slices.Contains([]string{"help", "status", "job.list", "job.wait", "container.list"}, op.Name), "forbidden")
		}},
		"elsewhere": {who: token("elsewhere", auth.Write), refusal: func(op *catalog.Operation) string {
			return when(op.Env == catalog.Required || isWrite(op), "forbidden")
		}},
		"read-only": {who: token("writer", auth.Write), engine: func(cfg *policy.Config) { cfg.ReadOnly = true }, refusal: func(op *catalog.Operation) string {
			return when(isWrite(op), "write_disabled")
		}},
	}
}

func TestEveryOperationForEveryCallerAndTransport(t *testing.T) {
	for name, kind := range callerKinds() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := mcptest.Start(t, mcptest.Options{Options: policytest.Options{Rules: tableRules, Engine: func(cfg *policy.Config) {
				if cfg.Credentials = credentials; kind.engine != nil {
					kind.engine(cfg)
				}
			}}})
			furnish(t, d.Sim, d.Config.StateDir)
			// A log ends only when it has been silent, which this test need not wait for.
			d.Sim.Intercept("container.logs", arcanetest.Reply(500, "application/json", `{"detail":"no logs"}`))
			d.Sim.Intercept("container.stats", arcanetest.Reply(500, "application/json", `{"detail":"no stats"}`))

			transports := map[string]func(string) policytest.Result{"direct": func(call string) policytest.Result { return d.Do(kind.who, call) }}
			add := func(name string, c *mcptest.Client) {
				transports[name] = func(call string) policytest.Result { return c.Do(call) }
			}
			for _, protocol := range []mcptest.Protocol{mcptest.Legacy, mcptest.Modern} {
				add("stdio "+string(protocol), mcptest.Stdio(t, d.Rig, kind.who, protocol, mcptest.CannotAsk))
			}
			if tokenName, ok := strings.CutPrefix(kind.who.Name, "token:"); ok {
				token := d.Token(tokenName, kind.who.Scopes)
				for _, protocol := range []mcptest.Protocol{mcptest.Bare, mcptest.Legacy, mcptest.Modern} {
					add("http "+string(protocol), d.Connect(t, token, protocol, mcptest.CannotAsk))
				}
			}
			for transport, do := range transports {
				for _, op := range catalog.All() {
					checkDecision(t, transport, op, kind.refusal(op), do)
				}
			}
			d.WantWrites(t, 0)
		})
	}
}

// checkDecision makes no call that is allowed to write, so that its caller can hold Arcane to none at all.
func checkDecision(t *testing.T, transport string, op *catalog.Operation, refusal string, do func(string) policytest.Result) {
	t.Helper()
	members, wanted := "", []string{"ok", "not_found", "upstream_error"}
	switch {
	case op.Name == "help" && refusal == "":
		do(`{"action":"help"}`).Want(t, "ok") // Its example is about a write.
		return
	case refusal != "":
		members, wanted = when(isWrite(op), `"confirm":true`), []string{refusal}
	case op.Name == "git-repository.delete":
		wanted = []string{"conflict"} // A sync uses it.
	case slices.Contains(destructive, op.Name):
		wanted = []string{"confirmation_required"}
	case isWrite(op):
		members, wanted = `"dryRun":true`, []string{"preview", "conflict", "not_found"}
	}
	if got := do(example(op, members)); !slices.Contains(wanted, got.Outcome()) {
		t.Errorf("%s over %s: want %v, got %.300s", op.Name, transport, wanted, got.Raw)
	}
}

func TestClassesAreTheContracts(t *testing.T) {
	for _, op := range catalog.All() {
		want := catalog.Read
		if slices.Contains(destructive, op.Name) {
			want = catalog.Destroy
		} else if isWrite(op) {
			want = catalog.Write
		}
		if op.Class != want {
			t.Errorf("%s is %v, want %v", op.Name, op.Class, want)
		}
	}
}

func TestDryRunSettingTurnsEveryWriteIntoItsPreview(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{Engine: func(cfg *policy.Config) { cfg.DryRun, cfg.Credentials = true, credentials }})
	furnish(t, rig.Sim, rig.Config.StateDir)
	for _, name := range slices.Concat(destructive, mild) {
		got := rig.Do(writer, example(catalog.Named(name), `"confirm":true`))
		if !strings.HasSuffix(name, ".create") && name != "vulnerability.ignore" && name != "git-repository.delete" { // furnish has done these, or made them conflict.
			got.Want(t, "preview", `"requests":[`)
		}
	}
	rig.WantWrites(t, 0)
}
