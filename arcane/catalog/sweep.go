package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
)

// A sweep is a bulk change. Arcane's bulk routes take no exclusions, so it names
// each target and acts on it by id.
type sweep struct {
	session   *Session
	steps     []step
	protected []string
}

// A step is one operation on one target.
type step struct {
	operation string
	target    Target
	size      int64
	req       arcane.Request
}

// add takes a step into the sweep and reports true, unless its target is protected.
func (sw *sweep) add(next step) bool {
	if !Named(next.operation).Gentle && sw.session.Caller.Protected(next.target) {
		sw.protected = append(sw.protected, next.target.Name)
		return false
	}
	sw.steps = append(sw.steps, next)
	return true
}

// sweepReport names the targets of a sweep's steps, by kind.
type sweepReport struct {
	Containers []string `json:"containers,omitempty"`
	Networks   []string `json:"networks,omitempty"`
	Volumes    []string `json:"volumes,omitempty"`
	Images     []string `json:"images,omitempty"`
	BuildCache bool     `json:"buildCache,omitzero"`
	Count      int      `json:"count"`
	// Size counts a layer that images share once for each.
	Size      int64    `json:"size,omitzero"`
	Protected []string `json:"protected,omitempty"`
	Warning   string   `json:"warning,omitempty"`
}

func (sw *sweep) report(steps []step) sweepReport {
	out := sweepReport{Count: len(steps), Protected: sw.protected}
	names := map[string]*[]string{"container": &out.Containers, "network": &out.Networks, "volume": &out.Volumes, "image": &out.Images}
	for _, each := range steps {
		list := names[each.target.Kind]
		*list, out.Size = append(*list, each.target.Name), out.Size+each.size
	}
	return out
}

func (sw *sweep) change(settle string) *Change {
	change := &Change{Preview: sw.report(sw.steps), Settle: sw.session.nextCall(settle, "")}
	for _, each := range sw.steps {
		change.Requests = append(change.Requests, each.req)
		change.Effects = append(change.Effects, Effect{Operation: each.operation, Targets: []Target{each.target}})
	}
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) { return sw.run(ctx, w) }
	return change
}

// run goes on past a target that fails, but not past an Arcane that does.
func (sw *sweep) run(ctx context.Context, w *arcane.Writer) (sweepReport, error) {
	var done []step
	var causes []string
	var failure *arcane.Error
	for _, each := range sw.steps {
		w.Say(each.operation + " " + each.target.Name)
		_, err := w.Send(ctx, each.req)
		if err == nil || arcane.Is(err, arcane.NotFound) && strings.HasSuffix(each.operation, ".delete") {
			done = append(done, each)
			continue
		}
		failure = arcane.AsError(err)
		causes = append(causes, each.target.Name+": "+failure.Message)
		if slices.Contains([]arcane.Code{arcane.OutcomeUnknown, arcane.ConnectionFailed, arcane.Unauthorized, arcane.RateLimited}, failure.Code) {
			break
		}
	}
	if failure == nil {
		return sw.report(done), nil
	}
	failure = failure.With("done", sw.report(done)).With("failed", causes)
	failure.Message = fmt.Sprintf("only %d of %d were done; %s", len(done), len(sw.steps), causes[len(causes)-1])
	return sweepReport{}, failure
}
