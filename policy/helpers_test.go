package policy_test

import (
	"testing"
	"testing/synctest"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

var (
	writer   = auth.Principal{Name: "token:ci", Scopes: auth.Write, Peer: "192.0.2.7"}
	other    = auth.Principal{Name: "token:other", Scopes: auth.Write}
	approver = auth.Principal{Name: "token:phone", Scopes: auth.Approve}
	// One person may sign in twice, and give each client other scopes.
	writerAsReader = auth.Principal{Name: writer.Name, Scopes: auth.Read}
)

var credentials = map[string]policy.Credential{
	"agent":    {Hosts: []string{"127.0.0.1"}, Load: func() (auth.Secret, error) { return auth.NewSecret("CANARY-agent-token"), nil }},
	"registry": {Hosts: []string{"localhost:5000"}, Load: func() (auth.Secret, error) { return auth.NewSecret("CANARY-registry"), nil }},
}

func withRules(t *testing.T, rules string) *policytest.Rig {
	t.Helper()
	return policytest.Start(t, policytest.Options{Rules: rules})
}

// onFakeClock runs a test in which waiting takes no time.
func onFakeClock(t *testing.T, rules string, test func(*testing.T, *policytest.Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(t, policytest.Start(t, policytest.Options{Rules: rules, Sim: arcanetest.StartInMemory(t, arcanetest.V120)}))
	})
}

// anotherProcess returns a rig whose engine shares nothing with rig's but Arcane and the files.
func anotherProcess(t *testing.T, rig *policytest.Rig) *policytest.Rig {
	t.Helper()
	return policytest.Start(t, policytest.Options{Sim: rig.Sim, Engine: func(cfg *policy.Config) {
		cfg.StateDir, cfg.AuditFile, cfg.PolicyFile = rig.Config.StateDir, rig.Config.AuditFile, rig.Config.PolicyFile
	}})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
