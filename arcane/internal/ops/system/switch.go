package system

import (
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/deploy"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/sweep"
)

// switchAll returns the operation that starts or stops every container.
func switchAll(action string, effect op.EffectKind) func(context.Context, *op.Session, string, op.NoParams) (*op.Change, error) {
	return func(ctx context.Context, s *op.Session, _ string, _ op.NoParams) (*op.Change, error) {
		all, err := inventory.AllContainers(ctx, s)
		sw, stops := &sweep.Sweep{Session: s}, action == "stop"
		swept := op.Filter(ownNetworksFirst(all), func(c inventory.ContainerSummary) bool {
			step := sweep.Step{Effect: effect, Target: c.Target(s), Req: inventory.SwitchContainerRoute(action).At(s.Env.ID, c.ID)}
			for _, passenger := range deploy.Passengers(all, []inventory.ContainerSummary{c}) {
				step.NeededBy = append(step.NeededBy, passenger.Target(s)) // A protected container keeps the one whose network it uses.
			}
			return c.IsActive() == stops && !c.Labels.IsHelper() && sw.Add(step)
		})
		change := sw.Change("container.list")
		if stops && err == nil {
			var seen []inventory.Container
			seen, err = inventory.Inspect(ctx, s, swept)
			for _, c := range seen {
				c.JudgeStop(s, change)
			}
		}
		change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
			out, err := sw.Run(ctx, w)
			if err == nil {
				out.Advice = notSwitched(ctx, s, swept, stops)
			}
			return out, err
		}
		return change, err
	}
}

// ownNetworksFirst puts last the containers that use another's network, since they cannot start before it.
func ownNetworksFirst(all []inventory.ContainerSummary) []inventory.ContainerSummary {
	shares := func(c inventory.ContainerSummary) bool {
		return strings.HasPrefix(c.HostConfig.NetworkMode, "container:")
	}
	return append(slices.DeleteFunc(slices.Clone(all), shares), op.Filter(all, shares)...)
}

// notSwitched warns of containers that are not in the state that the sweep was to leave them in.
func notSwitched(ctx context.Context, s *op.Session, swept []inventory.ContainerSummary, stopped bool) (advice op.Advice) {
	look := deploy.Unsteady
	if stopped {
		look = stillActive
	}
	switch faults, err := look(ctx, s, swept); {
	case err != nil:
		advice.Warn("Their state could not be read afterwards.", s.NextCall("container.list", ""))
	case faults != nil:
		advice.Warn(strings.Join(faults, "; ")+".", s.NextCall("diagnose", ""))
	}
	return advice
}

func stillActive(ctx context.Context, s *op.Session, swept []inventory.ContainerSummary) (faults []string, err error) {
	all, err := inventory.AllContainers(ctx, s)
	for _, c := range all {
		if c.IsActive() && slices.ContainsFunc(swept, func(was inventory.ContainerSummary) bool { return was.ID == c.ID }) {
			faults = append(faults, c.Name()+" is "+c.State)
		}
	}
	return faults, err
}
