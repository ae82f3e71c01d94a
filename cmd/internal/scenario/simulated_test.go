//go:build !live

package scenario

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/arcane/arcanetest/contract"
	"github.com/rarcane-go/rarcane/cmd/internal/oracletest"
)

// TestSimulated is also the contract test: with ARCANE_SPECS, every request of
// every operation, and every reply, is held to Arcane's own documents.
func TestSimulated(t *testing.T) {
	t.Parallel()
	if !contract.Available() {
		t.Run("contract", func(t *testing.T) { contract.Enforce(t, func() string { return "" }) })
	}
	for _, dialect := range arcanetest.Dialects() {
		if testing.Short() && dialect != arcanetest.V120 {
			continue
		}
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			all := &world{dialect: dialect, worked: &sync.Map{}}
			var left atomic.Int32
			var group errgroup.Group
			group.SetLimit(8) // Those with the binary mostly wait, so more run than there are cores.
			for _, each := range scenarios {
				if slices.Contains(needBinary, each.name) && dialect != arcanetest.V120 || testing.Short() && strings.HasSuffix(each.name, "-killed") {
					continue
				}
				left.Add(1)
				group.Go(func() error {
					t.Run(each.name, func(t *testing.T) {
						left.Add(-1)
						each.simulate(t, dialect, all.worked)
					})
					return nil
				})
			}
			if _ = group.Wait(); left.Load() == 0 && !t.Failed() {
				all.wantEveryOperation(t)
			}
		})
	}
}

// simulate runs the scenario against a simulator of its own.
func (s scenario) simulate(t *testing.T, dialect arcanetest.Dialect, worked *sync.Map) {
	if slices.Contains(needBinary, s.name) {
		s.run(t, simulatedWorld(t, arcanetest.Start(t, dialect), worked))
		return
	}
	synctest.Test(t, func(t *testing.T) {
		w := simulatedWorld(t, arcanetest.StartInMemory(t, dialect), worked)
		w.inProcess = true
		s.run(t, w)
	})
}

func simulatedWorld(t *testing.T, sim *arcanetest.Server, worked *sync.Map) *world {
	if contract.Available() {
		enforce := contract.Enforce(t, sim.Dialect)
		sim.Intercept("*", func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if sim.Dialect() == arcanetest.V30 && r.URL.Path == "/api/app-version" {
					next.ServeHTTP(w, r) // Finding this route gone is how Arcane 3 is told apart.
				} else {
					enforce(next).ServeHTTP(w, r)
				}
			})
		})
	}
	host := func(env string) oracletest.Host {
		return func() (arcanetest.Snapshot, error) { return sim.Snapshot(env), nil }
	}
	return &world{
		url: sim.URL, key: arcanetest.Key, dialect: sim.Dialect(), local: sim.Docker("0"), nas: sim.Docker("nas"), sim: sim, worked: worked,
		oracle: oracletest.New(map[string]oracletest.Host{"default": host("0"), "nas": host("nas")}), snapshot: host("0"),
	}
}

// needBinary names the scenarios that are about the process or its HTTP server, or
// that listen on a socket. On the simulator they run in real time, in one dialect.
// Every other scenario runs in this process, on a fake clock, in each dialect.
var needBinary = []string{"switch-killed", "bare", "scopes", "jobs", "apply-killed", "rehearsal-killed", "adopt-killed", "sets-killed", "plan-killed", "restore-killed", "stdio-killed", "undo-killed", "recovery-killed", "stopped-killed"}
