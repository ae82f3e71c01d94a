//go:build !live

package scenario

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/arcane/arcanetest/contract"
)

// TestSimulated is also the contract test: with ARCANE_SPECS, every request of
// every operation, and every reply, is held to Arcane's own documents.
func TestSimulated(t *testing.T) {
	if !contract.Available() {
		t.Run("contract", func(t *testing.T) { contract.Enforce(t, func() string { return "" }) })
	}
	for _, dialect := range arcanetest.Dialects() {
		t.Run(string(dialect), func(t *testing.T) {
			t.Parallel()
			var worked sync.Map
			var ran atomic.Int32
			var group errgroup.Group
			group.SetLimit(6) // Scenarios mostly wait, so more run than there are cores.
			for _, each := range scenarios {
				group.Go(func() error {
					t.Run(each.name, func(t *testing.T) {
						ran.Add(1)
						each.run(t, simulate(t, dialect, &worked))
					})
					return nil
				})
			}
			if _ = group.Wait(); int(ran.Load()) == len(scenarios) && !t.Failed() {
				wantEveryOperation(t, &worked)
			}
		})
	}
}

func simulate(t *testing.T, dialect arcanetest.Dialect, worked *sync.Map) *world {
	sim := arcanetest.Start(t, dialect)
	if contract.Available() {
		enforce := contract.Enforce(t, sim.Dialect)
		sim.Intercept("*", func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if dialect == arcanetest.V30 && r.URL.Path == "/api/app-version" {
					next.ServeHTTP(w, r) // Finding this route gone is how Arcane 3 is told apart.
				} else {
					enforce(next).ServeHTTP(w, r)
				}
			})
		})
	}
	return &world{url: sim.URL, key: arcanetest.Key, dialect: dialect, local: sim.Docker("0"), nas: sim.Docker("nas"), worked: worked}
}
