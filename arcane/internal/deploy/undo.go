package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

// A retreat is what going back could not make as it was.
type retreat struct {
	// emptied are new files that this Arcane cannot delete.
	emptied []string
	// stuck are the services whose tag still means another image than they ran.
	stuck  []history.Service
	result Result
}

// undo puts the project back after a failure, and returns the failure with how that went.
func (a *Apply) undo(ctx context.Context, w *arcane.Writer, record *history.Record, failure *arcane.Error) *arcane.Error {
	back := a.NextCall("project.rollback").With(map[string]int{"entry": record.Number})
	switch {
	case failure.Code == arcane.OutcomeUnknown:
		// Arcane may still be at work, and a second deploy would race the first. The entry stays unfinished.
		return failure.With("rollback", "failed").
			Suggest("Nothing was undone, since the change may still be under way. To go back, call "+back.String()+"; but look first.", a.NextCall("project.get"))
	case failure.Details[lostVolumes] != nil:
		// The earlier files would not match the new volume either, and Compose would delete that one too.
		_ = record.End(history.Failed)
		return failure.With("rollback", "failed")
	}
	w.Say("going back: " + failure.Message)
	left, err := a.retreat(ctx, w)
	if err == nil && a.deployed && a.IsActive() {
		_, _, err = declaredChecks{required: a.checks.required}.await(ctx, a.Stack, w)
	}
	if len(left.stuck) > 0 {
		failure = failure.With("previousImages", a.pins(left.stuck))
	}
	if len(a.pinned) > 0 {
		failure = failure.With("pinned", a.pinned)
	}
	if len(left.emptied) > 0 {
		failure = failure.With("leftEmpty", left.emptied)
	}
	failure.NextCall = nil
	if err == nil {
		_ = record.End(history.Undone) // If it stays open, status shows it.
		hint := "The project is back as it was, but for what the change wrote to its volumes. Correct the change, then call again."
		if a.dataIsBack {
			hint = "The project is back as it was, with its data. Correct the change, then call again."
		}
		if len(a.pinned) > 0 {
			hint += " The files now name the images in details.pinned by digest; take that out to get updates again."
		}
		if len(left.stuck) > 0 {
			hint = "The previous files work again, but a tag now means a newer image; details.previousImages has the edit that pins the old one."
		}
		return failure.With("rollback", "done").WithHint("%s", strings.TrimSpace(hint+" "+left.result.Warning))
	}

	cause := arcane.AsError(err)
	failure = failure.With("rollback", "failed").With("rollbackError", cause.Message)
	if stranded := cause.Details["leftBehind"]; stranded != nil {
		failure = failure.With("leftBehind", stranded)
	}
	if isUnknown(cause) {
		return failure.Suggest("Going back was cut short. Wait until Arcane answers.", back)
	}
	_ = record.End(history.Failed)
	if len(left.stuck) > 0 {
		return failure.WithHint("The previous image cannot be brought back by its tag. Call %s with each edit in details.previousImages as params.edits.", a.NextCall("project.apply"))
	}
	return failure.Suggest("Going back failed too, so the project needs attention. The previous files are kept for "+back.String()+".", a.NextCall("diagnose.project"))
}

func (a *Apply) goBack(ctx context.Context, w *arcane.Writer) (left retreat, err error) {
	var images []inventory.Image
	var all []inventory.ContainerSummary
	err = op.TryTogether(
		func() (err error) { left.emptied, err = a.PutBack(ctx, w, a.After); return err },
		func() (err error) { images, err = inventory.AllImages(ctx, a.Session); return err },
		func() (err error) { all, err = inventory.AllContainers(ctx, a.Session); return err },
	)
	if err != nil {
		return left, err
	}
	var retags []history.Service
	for _, service := range moved(a.ran, a.Current, images) {
		if a.canRetag(a.Current, service, images) {
			retags = append(retags, service)
		} else {
			left.stuck = append(left.stuck, service)
		}
	}
	if err := a.retag(ctx, w, retags); err != nil {
		left.stuck = append(left.stuck, retags...)
		return left, err
	}
	if !a.deployed {
		return left, nil
	}
	want, err := a.pinStuck(ctx, w, &left)
	if err != nil {
		return left, err
	}
	r := a.plan.Rollout
	own := r.own(all)
	if !a.IsActive() {
		return left, a.stopAgain(ctx, w, own)
	}
	// Files that were never deployed may be unfit for it, as the change itself may have set out to mend.
	if _, err := a.CheckVolumes(a.Current); err != nil {
		return left, err
	}
	r.want, r.goingBack, r.Notes = want, true, nil
	left.result, err = r.Run(ctx, w, a.Settle, func() error {
		if err := r.Stop(ctx, w, a.Outdated(own, a.After)); err != nil {
			return err
		}
		return a.deploy(ctx, w, own, a.After, want, AsItIs)
	})
	// A pull_policy can move a tag during that very deploy.
	for _, service := range a.ran {
		runsAnother := func(c inventory.Container) bool {
			return c.Labels.Service == service.Name && c.Image == service.Image && c.ImageID != service.ImageID && alwaysPulls(a.Current, service.Name)
		}
		if slices.ContainsFunc(r.last, runsAnother) {
			left.stuck = op.Distinct(append(left.stuck, service))
		}
	}
	return left, err
}

// stopAgain leaves a project that did not run before as idle as it was.
func (a *Apply) stopAgain(ctx context.Context, w *arcane.Writer, own []inventory.ContainerSummary) error {
	hadNetwork := slices.ContainsFunc(a.plan.networks, func(n inventory.Network) bool { return n.Labels.Project == a.Current.Model.Name })
	if len(a.Containers) == 0 && !hadNetwork {
		_, err := w.Send(ctx, SwitchRoute("down").At(a.Session.Env.ID, a.ID))
		return err
	}
	if len(a.Containers) > 0 {
		return a.plan.each(ctx, w, "stop", op.Filter(own, inventory.ContainerSummary.IsActive))
	}
	// A down would also take the network that was there before, which a stopped container of another project may need.
	return a.plan.remove(ctx, w, own)
}

// Rollback returns the apply that takes a project back to before an entry of its
// history. Without a number that is the last change which still stands. If that is
// a rollback, it is the same entry once more: repeating one never undoes it.
func Rollback(ctx context.Context, st *stack.Stack, number int) (*Apply, error) {
	entries, err := stack.ProjectHistory(st.Session, st.ID)
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.Backward(entries) {
		// Format 1 did not record where a rollback was going.
		aimless := entry.Operation == "project.rollback" && entry.Restores == 0
		if number == 0 && !aimless && (entry.Outcome != history.Undone || entry.Restores != 0) {
			number = cmp.Or(entry.Restores, entry.Number)
		}
	}
	at := slices.IndexFunc(entries, func(entry history.Entry) bool { return entry.Number == number })
	if at < 0 {
		return nil, arcane.Errorf(arcane.NotFound, "project %s has no such change to go back from", st.Name).Suggest("", st.NextCall("project.history"))
	}
	entry := entries[at]
	if entry.Problem != nil {
		return nil, arcane.Errorf(arcane.Conflict, "entry %d of the history cannot be read: %v", number, entry.Problem).
			Suggest("Choose another one as params.entry.", st.NextCall("project.history"))
	}
	// Each other file goes back to what the first change since then found.
	var others []history.File
	for _, later := range entries[at:] {
		others = append(others, op.Filter(later.Others, func(file history.File) bool {
			return !slices.ContainsFunc(others, func(earlier history.File) bool { return earlier.Path == file.Path })
		})...)
	}
	stack.HideDotEnv(st.Session, entry.Before.Env)
	after, err := st.Draft(ctx, st.Name, entry.Before, others)
	return &Apply{Stack: st, Operation: "project.rollback", After: after, Restores: &entry}, err
}
