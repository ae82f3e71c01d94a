package backup

import (
	"cmp"
	"context"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/deploy"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

type recoverParams struct {
	Forget bool `json:"forget" doc:"also give up restores that were cut short, so that their data may be started as it is"`
}

type recovery struct {
	// Works names each operation that left something, with its subject.
	Works          []string `json:"works"`
	Starts         []string `json:"starts,omitempty"`
	Removes        []string `json:"removes,omitempty"`
	DeletesVolumes []string `json:"deletesVolumes,omitempty"`
	// GoBack has the call that undoes each apply which was cut short and is not kept.
	GoBack []*client.NextCall `json:"goBack,omitempty"`
	op.Advice
}

func recoverWork(ctx context.Context, s *op.Session, _ string, p recoverParams) (*op.Change, error) {
	records, err := helper.AbandonedIn(s)
	if err != nil {
		return nil, client.Errorf(client.InternalError, "the journal of work cannot be read: %v", err).WithHint("Tell the operator.")
	}
	applies := abandonedApplies(s)
	containers, err := inventory.AllContainers(ctx, s)
	if err != nil {
		return nil, err
	}
	out := &recovery{Works: []string{}}
	change := &op.Change{FindOut: s.NextCall("status", "")}
	end := helper.Recover
	if p.Forget {
		end = helper.Dismiss
	}
	// Each is a part, so that one which fails does not keep the others from being put right.
	addPart := func(what string, target op.Target, steps ...op.Step) {
		out.Works, change.Targets = append(out.Works, what), append(change.Targets, target) // Its lock keeps other writes out meanwhile.
		change.Add(op.Step{Part: &op.Change{Steps: steps}})
	}
	for _, r := range records {
		remove := op.DeletesContainer.Implied().On().Does(func(ctx context.Context, w *client.Writer) error { return end(ctx, s, w, r.ID) })
		for _, c := range op.Filter(containers, func(c inventory.ContainerSummary) bool { return c.Labels.Work == r.ID }) {
			remove.Names, remove.Requests = append(remove.Names, c.Name()), append(remove.Requests, inventory.DeleteContainerRoute.At(s.Env.ID, c.ID, "true", ""))
		}
		start := op.StartsContainer.Implied().On()
		if r.Repeat == nil {
			for _, c := range r.Stopped {
				start.Names, start.Requests = append(start.Names, c.Name), append(start.Requests, inventory.SwitchContainerRoute("start").At(s.Env.ID, c.ID))
			}
		} else if !p.Forget {
			out.Warn(r.HalfRestored(), r.Repeat)
		}
		var folder op.Step
		if r.Handover != nil && r.Handover.IsReversible(containers) {
			remove.Names = append(remove.Names, inventory.ContainerNames(r.Handover.Successors(containers))...)
			folder = op.DeletesFolder.OfNoun("the unfinished project").Named(r.Handover.Project)
		}
		out.Starts, out.Removes, out.DeletesVolumes = append(out.Starts, start.Names...), append(out.Removes, remove.Names...), append(out.DeletesVolumes, r.Volumes...)
		scratch := op.DeletesVolume.Implied().OfNoun("scratch volume").Named(r.Volumes...)
		addPart(r.Operation+" of "+r.Subject, s.Target(op.KindProject, "", r.Subject, inventory.ComposeName(r.Subject)), remove, start, scratch, folder)
	}
	judges := op.Verb{Says: "keeps, if it works, the interrupted change of", Noun: "project"}
	for _, entry := range applies {
		addPart(entry.Operation+" of "+entry.Project, s.Target(op.KindProject, entry.ProjectID, entry.Project, inventory.ComposeName(entry.Project)),
			judges.Named(entry.Project).Does(func(ctx context.Context, w *client.Writer) error { return out.finish(ctx, s, w, entry) }))
	}
	change.Details = *out
	change.Answer = func(_ context.Context, outcomes op.Outcomes) (any, error) {
		failure := outcomes.Failure
		for _, part := range outcomes.Steps {
			failure = cmp.Or(failure, part.Err)
		}
		if failure != nil && out.GoBack != nil {
			failure = client.AsError(failure).With("goBack", out.GoBack)
		}
		return out, failure
	}
	return change, nil
}

// abandonedApplies returns the last one of each project. Ending that settles those before it.
func abandonedApplies(s *op.Session) (last []project.HistoryEntry) {
	entries, _ := deploy.Abandoned(s.StateDir) // Status reports what cannot be read.
	for _, entry := range op.Filter(entries, func(e project.HistoryEntry) bool { return e.EnvID == s.Env.Place().Key() }) {
		last = append(op.Filter(last, func(e project.HistoryEntry) bool { return e.ProjectID != entry.ProjectID }), entry)
	}
	return last
}

// finish keeps an apply that works. Going back is a call of its own, so that the rules judge it.
func (out *recovery) finish(ctx context.Context, s *op.Session, w *client.Writer, entry project.HistoryEntry) error {
	ended, back, err := deploy.Finish(ctx, s, w, entry)
	switch what := entry.Operation + " of " + entry.Project + " was cut short"; {
	case err != nil, ended:
	case back != nil:
		out.GoBack = append(out.GoBack, back)
		out.Warn(what+", and was not seen to work.", back)
	default:
		out.Warn(what+", and the user has to decide whether to keep it.", s.NextCall("status", ""))
	}
	return err
}
