package backup

import (
	"context"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/deploy"
	"github.com/rarcane-go/rarcane/arcane/internal/helper"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

// A precaution is the set that an apply takes before it changes anything.
type precaution struct {
	st        *stack.Stack
	operation string
	draft     *Draft
	set       Set
}

// Before has an apply take a set first. With restoreData, a change that fails
// also gets the set's data back, and its images even if that takes a digest in the files.
func Before(ctx context.Context, a *deploy.Apply, restoreData bool) (err error) {
	a.First, err = stepBefore(ctx, a.Stack, a.Operation, restoreData)
	a.PinsImages = a.PinsImages || restoreData
	return err
}

func stepBefore(ctx context.Context, st *stack.Stack, operation string, restoreData bool) (*deploy.Step, error) {
	draft, err := NewDraft(ctx, st, Options{Label: "before " + operation})
	if err != nil {
		return nil, err
	}
	if err := draft.Measure(ctx); err != nil {
		return nil, err
	}
	change := &op.Change{Effects: []op.Effect{op.BacksUpProject.On()}}
	preview, err := draft.Describe(ctx, change)
	if err != nil {
		return nil, err
	}
	p := &precaution{st: st, operation: operation, draft: draft}
	data := Place(st, Set{Parts: draft.Parts()}.withoutFiles(), Contents{})
	step := &deploy.Step{BacksUp: data.Names(), Restarts: preview.Restarts, Pulls: preview.Pulls, Run: p.take, Warning: draft.Warning, Restore: p.restoreCall}
	for _, item := range preview.LeftOut {
		step.LeftOut = append(step.LeftOut, item.Name+": "+item.Reason)
	}
	if restoreData {
		overwritten, err := data.Stakeholders(ctx)
		if err != nil {
			return nil, err
		}
		change.Effects = append(change.Effects, op.RestoresProject.On(overwritten...))
		step.Restores, step.TakeBack = data.Names(), p.takeBack
	}
	step.Effects, step.Requests = change.Effects, change.Requests
	return step, nil
}

func (set Set) withoutFiles() Set {
	set.Parts = op.Filter(set.Parts, func(part Part) bool { return part.Kind != ProjectFiles })
	return set
}

func (p *precaution) take(ctx context.Context, w *arcane.Writer) (ids []string, err error) {
	_, p.set, err = p.draft.TakeAndResume(ctx, w, p.operation)
	if ids = op.Distinct([]string{p.set.ID}); err == nil {
		return ids, nil
	}
	failure := arcane.AsError(err)
	failure = failure.WithHint("The project was not changed. %s", failure.Hint)
	failure.Message = "the project could not be backed up: " + failure.Message
	return ids, failure
}

func (p *precaution) restoreCall() *arcane.NextCall {
	return p.st.NextCall("project.restore").With(Params{BackupID: p.set.ID})
}

// takeBack stops the project and gives it the set's data, and then calls goBack for the rest. It first
// takes a safety set, since the services may have taken in real data after the backup. It returns that set's id.
func (p *precaution) takeBack(ctx context.Context, w *arcane.Writer, goBack func() error) (safetyID string, err error) {
	s := p.st.Session
	st, err := stack.Open(ctx, s, p.st.ID)
	if err != nil {
		return "", err
	}
	shelf, err := OpenShelf(ctx, s, st.Name)
	if err != nil {
		return "", err
	}
	_, contents, err := shelf.Open(ctx, p.set.ID)
	if err != nil {
		return "", err
	}
	placement := Place(st, p.set, contents)
	safety, err := NewDraft(ctx, st, Options{Safety: true, Label: "after a failed " + p.operation, Overwritten: placement.Parts})
	if err != nil {
		return "", err
	}
	err = helper.Do(ctx, s, w, p.operation, st.Name, func(k *helper.Work) error {
		if err := Verify(ctx, w, k, p.set); err != nil {
			return err
		}
		taken, err := safety.Take(ctx, w, k)
		if err != nil {
			return err
		}
		safetyID, shelf.Sets = taken.ID, append(shelf.Sets, taken)
		shelf.Remember()
		if err := k.Overwrite(p.restoreCall()); err != nil {
			return err
		}
		if err := placement.Unpack(ctx, w, k, st.Path, false); err != nil {
			return err
		}
		if err = goBack(); err != nil {
			k.LeaveStopped()
		}
		_ = k.Overwritten() // If it stays, status shows it.
		return err
	})
	return safetyID, err
}
