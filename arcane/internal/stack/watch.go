package stack

import (
	"context"
	"slices"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

const (
	lookEvery = time.Second
	// healthPatience is how long past the settle time a health check may take to give its first verdict.
	healthPatience = 5 * time.Minute
	// blindPatience is how long Arcane may fail to show the containers. A restart
	// in that time is still seen, by the container's start time.
	blindPatience = 20 * time.Second
)

// watch returns the containers once they have all stayed well for settle. It
// succeeds only on a whole look that began after that time.
func (st *Stack) watch(ctx context.Context, b Blueprint, settle time.Duration) ([]inventory.Container, error) {
	want := Expectation{b, st.Running()}
	var first []inventory.Container
	var began time.Time
	for saw := time.Now(); ; {
		looked := time.Now()
		seen, err := st.Observe(ctx, b)
		if err == nil {
			if saw = looked; began.IsZero() {
				first, began = seen, looked
			}
			faults := append(want.Faults(seen), want.restarts(first, seen)...)
			starting := op.Filter(seen, func(c inventory.Container) bool { return want.concerns(c) && c.Summary().Health == "starting" })
			if watched := looked.Sub(began); len(starting) > 0 && watched > settle+healthPatience {
				faults = append(faults, serviceFault{starting[0].Name + " never passed its health check", starting[0]})
			} else if len(faults) == 0 && len(starting) == 0 && watched >= settle {
				return seen, nil
			}
			if len(faults) > 0 {
				return nil, st.WithEvidence(ctx, st.NotWorking(faults), seen, faults)
			}
		} else if time.Since(saw) > blindPatience {
			return nil, unwatched(arcane.AsError(err).Message)
		}
		if !op.Sleep(ctx, lookEvery) {
			return nil, unwatched(context.Cause(ctx).Error())
		}
	}
}

func unwatched(cause string) error {
	return arcane.Errorf(arcane.OutcomeUnknown, "the project was deployed, but could not be watched to the end: %s", cause)
}

// restarts finds the running containers that are not the processes first seen.
func (e Expectation) restarts(first, seen []inventory.Container) []serviceFault {
	var faults []serviceFault
	for _, c := range seen {
		same := func(old inventory.Container) bool { return old.ID == c.ID && old.State.StartedAt == c.State.StartedAt }
		if e.concerns(c) && c.State.Status == "running" && !slices.ContainsFunc(first, same) {
			faults = append(faults, serviceFault{c.Name + " restarted", c})
		}
	}
	return faults
}
