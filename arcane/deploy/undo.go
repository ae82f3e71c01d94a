package deploy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

// An Outcome is how an apply ended.
type Outcome string

// The outcomes. After Broken, and after Uncertain, the project needs a look.
const (
	Worked     Outcome = "updated"
	WentBack   Outcome = "went back"
	NotChanged Outcome = "not changed"
	Broken     Outcome = "failed"
	Uncertain  Outcome = "unknown"
)

// An Ending is what became of an apply.
type Ending struct {
	Outcome Outcome
	// Deployed says that the change came as far as touching containers.
	Deployed bool
	// Data is what going back has restored.
	Data Restoration
	// Pinned holds, by service, the references that going back wrote into the files.
	Pinned map[string]string

	saved bool
	// emptied are new files that this Arcane cannot delete, and stuck the services that could not have their image back.
	emptied, stuck []string
	// earlier has the files and images that going back deploys.
	earlier Reinstatement
	// dataProblem is why the data was not put back, though it was to be.
	dataProblem error
	warning     string
}

// Ending returns what became of the apply, once it has run.
func (a *Apply) Ending() Ending {
	ending := a.ending
	ending.Deployed = a.plan.deployed
	return ending
}

// goesBack refuses where the version that would come back must not run on the data.
func (a *Apply) goesBack(failure error) bool {
	return a.ending.Data.SafetyID == "" && !errors.Is(failure, ErrNothingToDo) && client.AsError(failure).Details[lostVolumes] == nil && !isStillDeployed(failure)
}

// wayBack returns the steps that follow the undos, which have put back the files and the images. Those take no room, as the data does.
func (a *Apply) wayBack() (steps []op.Step) {
	if a.takesDataBack() {
		steps = append(steps, a.restoring(*a.plan.Guard.WayBack))
	}
	return append(steps, op.RevertsProject.Named(a.Name).If(op.OnFailure).Does(a.deployAgain))
}

// restoring returns the step that puts data back. The project stays stopped, and the
// data counts as half restored, until the steps after it have deployed the project.
func (a *Apply) restoring(restore Restore) op.Step {
	var k *helper.Work
	step, goingBack := restore.Step, restore.When == op.OnFailure
	step.Do = func(ctx context.Context, w *client.Writer) (err error) {
		if goingBack && (!a.plan.deployed || a.plan.backupID == "") {
			return op.ErrNotNeeded
		}
		if k, err = helper.Begin(ctx, a.Session, w, a.Operation, a.Name); err == nil {
			a.ending.Data, err = restore.PutBack(ctx, w, k)
		}
		switch stuck := a.ending.stuck; {
		case err == nil && stuck != nil:
			return client.Errorf(client.Conflict, "the data is back, but service %s was left stopped, since its newer image would rewrite that data again", stuck[0])
		case err != nil && goingBack && a.ending.Data.SafetyID == "" && !isUnknown(err):
			// Without a safety set nothing was overwritten. The earlier version is then still the better one to run.
			a.ending.dataProblem = err
			return nil
		}
		return err
	}
	step.Tidy = func(ctx context.Context, w *client.Writer, failure error) error {
		if k == nil {
			return nil
		}
		restored := a.ending.Data.Restored != nil
		if (restored || goingBack) && (failure != nil || !a.IsActive()) {
			k.LeaveStopped()
		}
		if restored {
			_ = k.Overwritten() // If it stays, status shows it.
		}
		return k.End(ctx, w)
	}
	return step
}

// failure ends the entry of an apply that has failed, and returns the failure with how going back went.
func (a *Apply) failure(out op.Outcomes) *client.Error {
	failure, err := client.AsError(out.Failure), out.BackFailure
	back := a.NextCall("project.rollback").With(map[string]int{"entry": a.record.Number})
	touched := a.ending.saved || a.plan.deployed
	switch {
	case a.Data != nil && a.ending.Data.SafetyID != "" && !out.WentBack:
		// A rollback has overwritten the data, and the version that it set out to leave must not run on that.
		a.ending.Outcome = Broken
		_ = a.record.End(project.Failed)
		return a.withEnding(failure).With("rollback", "failed")
	case !touched:
		_ = a.record.Discard() // If it stays, status shows it, as the next deploy's preview does a tag that stays moved.
		return a.plan.withBackup(failure)
	case failure.Code == client.OutcomeUnknown:
		// Arcane may still be at work, and a second deploy would race the first. The entry stays unfinished.
		a.ending.Outcome = Uncertain
		return a.plan.withBackup(failure.With("rollback", "failed").
			Suggest("Nothing was undone, since the change may still be under way. To go back, call "+back.String()+"; but look first.", a.NextCall("project.get")))
	case isStillDeployed(failure):
		a.ending.Outcome = Broken
		_ = a.record.End(project.Done)
		if failure = failure.With("rollback", "not needed"); a.Migration.Move.Acts() { // A restore would drop what the new storage has taken in.
			return failure
		}
		return a.plan.withBackup(failure)
	case failure.Details[lostVolumes] != nil:
		// The earlier files would not match the new volume either, and Compose would delete that one too.
		a.ending.Outcome = Broken
		_ = a.record.End(project.Failed)
		return a.plan.withBackup(failure.With("rollback", "failed"))
	}

	failure = a.withEnding(failure)
	failure.NextCall = nil
	switch {
	case err == nil && a.ending.dataProblem != nil:
		a.ending.Outcome = Broken
		_ = a.record.End(project.Failed) // If it stays open, status shows it.
		return failure.With("rollback", "failed").With("rollbackError", client.AsError(a.ending.dataProblem).Message).
			Suggest("The files and images are back and run, but the data is as the failed change left it. Correct the cause in details.rollbackError, then restore the backup.", a.plan.restoreCall())
	case err == nil:
		if a.plan.deployed {
			a.ending.Outcome = WentBack
		}
		_ = a.record.End(project.Undone)
		failure = failure.With("rollback", "done").WithHint("%s", a.hintAfterGoingBack())
		if a.ending.Data.Restored == nil {
			return a.plan.withBackup(failure)
		}
		return failure
	}

	a.ending.Outcome = Broken
	cause := client.AsError(err)
	failure = failure.With("rollback", "failed").With("rollbackError", cause.Message)
	if stranded := cause.Details["leftBehind"]; stranded != nil {
		failure = failure.With("leftBehind", stranded)
	}
	if isUnknown(cause) {
		return failure.Suggest("Going back was cut short. Wait until Arcane answers.", back)
	}
	_ = a.record.End(project.Failed)
	if a.takesDataBack() && a.plan.backupID != "" && a.ending.Data.Restored == nil {
		return failure.Suggest("Going back failed too, and the data is not back. Correct the cause in details.rollbackError, then restore the backup.", a.plan.restoreCall())
	}
	return failure.Suggest("Going back failed too, so the project needs attention. The previous files are kept for "+back.String()+".", a.NextCall("diagnose.project"))
}

// withEnding adds to a failure what going back has and has not brought back.
func (a *Apply) withEnding(failure *client.Error) *client.Error {
	e := a.ending
	for key, names := range map[string][]string{"leftEmpty": e.emptied, "backupIds": a.plan.Backups(), "restored": e.Data.Restored, "notRestored": e.Data.NotRestored} {
		if len(names) > 0 {
			failure = failure.With(key, names)
		}
	}
	if len(e.stuck) > 0 {
		failure = failure.With("previousImages", previousImages(a.plan.had, e.stuck))
	}
	if len(e.Pinned) > 0 {
		failure = failure.With("pinned", e.Pinned)
	}
	if e.Data.SafetyID != "" {
		failure = failure.With("safetyBackupId", e.Data.SafetyID)
	}
	if a.plan.backupID != "" && a.plan.deployed {
		failure = failure.With("dataRestored", e.Data.IsWhole())
	}
	return failure
}

func (a *Apply) hintAfterGoingBack() string {
	e := a.ending
	hint := "The project is back as it was, but for what the change wrote to its volumes."
	switch {
	case !a.plan.deployed:
		hint = "The files are back, and no container was replaced."
	case e.Data.IsWhole():
		hint = "The project is back as it was, with its data."
	case e.Data.Restored != nil:
		hint = "The project is back with the data in details.restored. What details.notRestored names is as the change left it."
	}
	hint += " Correct the change, then call again."
	if len(e.Pinned) > 0 {
		hint += " The files now name the earlier images as in details.pinned, until image-update.apply finds a newer one that works."
	}
	return strings.TrimSpace(hint + " " + e.warning)
}

func (a *Apply) putFilesBack(ctx context.Context, w *client.Writer) (err error) {
	w.Say("putting the files back")
	a.ending.emptied, err = a.PutBack(ctx, w, a.After)
	return err
}

// putImagesBack has the earlier files mean the earlier images again.
func (a *Apply) putImagesBack(ctx context.Context, w *client.Writer) (err error) {
	if !a.plan.deployed {
		return PutTagsBack(ctx, a.Session, w, a.Can, a.movingRefs(), a.plan.images)
	}
	w.Say("going back")
	earlier := &a.ending.earlier
	var images []inventory.Image
	var all []inventory.ContainerSummary
	err = op.TryTogether(
		func() (err error) { images, err = inventory.AllImages(ctx, a.Session); return err },
		func() (err error) { all, err = inventory.AllContainers(ctx, a.Session); return err },
	)
	if err == nil {
		*earlier, err = Reinstate(ctx, a.Stack, a.Current, a.plan.had, images, all)
	}
	if err != nil {
		return err
	}
	own := a.plan.own(all)
	for _, tag := range movedTags(a.movingRefs(), a.plan.images, images) {
		newer := inventory.ImageIDOf(images, tag.Ref)
		if !slices.ContainsFunc(all, func(c inventory.ContainerSummary) bool {
			return c.ImageID == newer && !c.IsIn(own) && !c.Labels.IsPassing()
		}) {
			earlier.addTag(tag)
		}
	}
	if err := earlier.retag(ctx, w); err != nil {
		if isUnknown(err) {
			return err
		}
		// A digest in the files does as well, as long as the image can be found by it.
		displaced := moved(a.plan.had, a.Current, images)
		if earlier.Files, earlier.Pinned, err = pinned(ctx, a.Stack, a.Current, displaced); err != nil {
			return err
		}
		for _, old := range op.Filter(displaced, func(old project.Service) bool { return earlier.Pinned[old.Name] == "" }) {
			earlier.Stuck = op.Distinct(append(earlier.Stuck, old.Name))
		}
	}
	a.ending.stuck = earlier.Stuck
	if len(earlier.Pinned) > 0 {
		if _, err := a.Save(ctx, w, earlier.Files); err != nil {
			return err
		}
		a.ending.Pinned = earlier.Pinned
	}
	return nil
}

// movingRefs returns the references to which the apply may give another image.
func (a *Apply) movingRefs() []string {
	return append(op.Map(a.earlier.tags, func(tag Tag) string { return tag.Ref }), a.plan.Pulls...)
}

// deployAgain deploys the earlier files, or stops a project that did not run.
func (a *Apply) deployAgain(ctx context.Context, w *client.Writer) error {
	if !a.plan.deployed {
		return op.ErrNotNeeded
	}
	all, err := inventory.AllContainers(ctx, a.Session)
	if err != nil {
		return err
	}
	p, earlier := a.plan, a.ending.earlier
	own := p.own(all)
	p.want, p.goingBack, p.Notes = earlier.Files, true, nil
	// No set has the data that waited for a container. The change ran on a copy, so its own volume is still whole.
	p.track(p.waiting, true)
	if !a.IsActive() {
		return a.stopAgain(ctx, w, own)
	}
	// Files that were never deployed may be unfit for it, as the change itself may have set out to mend.
	if _, err := a.CheckVolumes(a.Current); err != nil {
		return err
	}
	result, err := p.rollOut(ctx, w, a.Settle, func() error {
		if err := p.Stop(ctx, w, a.Outdated(own, a.After)); err != nil {
			return err
		}
		return a.up(ctx, w, own, a.After, earlier.Files, AsItIs)
	})
	a.ending.warning = result.Warning
	if err != nil {
		return err
	}
	for _, c := range op.Filter(a.Containers, inventory.ContainerSummary.IsActive) {
		if !earlier.Files.Deploys(c.Labels.Service) && !a.Current.Model.Partial && !slices.ContainsFunc(p.last, func(now inventory.Container) bool { return now.ID == c.ID }) && c.IsIn(p.kept) {
			return client.Errorf(client.Conflict, "the previous files run again, but %s ran beside them and has been replaced, and they do not say how to make it", c.Name())
		}
	}
	// A pull_policy can move a tag during that very deploy.
	for _, old := range op.Filter(p.had, func(old project.Service) bool { return keepsTag(a.Current, old) && earlier.Files.Deploys(old.Name) }) {
		runsAnother := slices.ContainsFunc(p.runs, func(now project.Service) bool { return now.Name == old.Name && now.ImageID != old.ImageID })
		hadSeveral := slices.ContainsFunc(p.had, func(other project.Service) bool { return other.Name == old.Name && other.ImageID != old.ImageID })
		if runsAnother && !hadSeveral {
			a.ending.stuck = op.Distinct(append(a.ending.stuck, old.Name))
		}
	}
	if len(a.ending.stuck) > 0 {
		return client.Errorf(client.Conflict, "the previous files run again, but %s could not have the previous image back", strings.Join(a.ending.stuck, ", "))
	}
	_, _, err = declaredChecks{required: a.checks.required}.await(ctx, a.Stack, w)
	return err
}

// stopAgain leaves a project that did not run before as idle as it was.
func (a *Apply) stopAgain(ctx context.Context, w *client.Writer, own []inventory.ContainerSummary) error {
	// The next deploy must know which images the data is of, and which volumes hold it.
	seen := LastSeen{Services: a.plan.had, Volumes: a.plan.heldVolumes(), Settings: a.plan.lastSeen.Settings, Pins: a.ending.Pinned}
	if len(a.Containers) > 0 {
		return a.plan.each(ctx, w, "stop", op.Filter(own, inventory.ContainerSummary.IsActive))
	}
	if err := seen.write(a.Session, a.ID); err != nil {
		return err
	}
	// A down would also take a network that was there before, which a stopped container of another project may need.
	if slices.ContainsFunc(a.plan.networks, func(n inventory.Network) bool { return n.Labels.Project == a.Current.Model.Name }) {
		return a.plan.remove(ctx, w, own)
	}
	_, err := w.Send(ctx, SwitchRoute("down").At(a.Session.Env.ID, a.ID))
	return err
}
