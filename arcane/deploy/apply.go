package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
	"github.com/rarcane-go/rarcane/arcane/urlcheck"
)

// An Apply is a change to a project that proves itself or is undone.
type Apply struct {
	*project.Stack
	// Operation is the name under which history records it.
	Operation string
	// After comes from the stack's Edited or Draft. The stack's Current changes no file.
	After               project.Blueprint
	Pull, ForceRecreate bool
	// Settle is how long every service must stay up.
	Settle time.Duration
	// Protect gives the plan its Guard, if it needs one.
	Protect func(context.Context, *Plan, *op.Change) error
	// Exact, if set, names the only services whose images are pulled. No other may get a new image.
	Exact map[string]ExactImage
	// Updates, if set, is the one service whose image is pulled. If that brings no other image, the apply ends with ErrNothingToDo.
	Updates string
	// Restores is the entry that a rollback goes back to, with its images and anonymous volumes.
	Restores *project.HistoryEntry
	// Data, if set, is put back before the deploy.
	Data *Restore
	// Migration, if it has steps, brings data to new storage.
	Migration Migration
	// Rotates says that the databases are to get the passwords of the new files.
	Rotates bool
	// Rehearsal, if set, tries the change on a copy before any container is touched.
	Rehearsal Rehearsal

	plan      *Plan
	changes   project.FileChanges
	passwords passwords
	// undoesMigration says that a rollback gives a database the storage that it had before.
	undoesMigration bool
	// unwritten is the mark at which such a rollback wants to find the database.
	unwritten project.WriteMark
	// earlier gives a rollback its entry's images.
	earlier Reinstatement
	checks  declaredChecks
	record  *project.OpenEntry
	// imageIDs holds, by service, the image that it must end up with.
	imageIDs map[string]string
	applied  Applied
	ending   Ending
}

// A Rehearsal tries a change on a copy of the project. Package rehearsal has the one there is.
type Rehearsal interface {
	// Steps fail if the change does not work on the copy.
	Steps(ctx context.Context) ([]op.Step, error)
	// Verdict says how it went, or that it cannot be made. It is empty until that is known.
	Verdict() string
}

// ApplyDetails are the Details of the change that Prepare returns.
type ApplyDetails struct {
	Name string `json:"name"`
	Outlook
	project.FileChanges
	// Checks are the declared URLs that must answer afterwards.
	Checks   []string `json:"checks,omitempty"`
	Settle   int      `json:"settle,omitzero"`
	Rollback string   `json:"rollback,omitempty"`
	// Rehearsal says why none can be made.
	Rehearsal string `json:"rehearsal,omitempty"`
}

// An AppliedService is a container after an apply.
type AppliedService struct {
	ServiceState
	Image string `json:"image"`
	// These are digests, or the ids of images that came from no registry. ImageBefore is absent where it is the same.
	ImageBefore string `json:"imageBefore,omitempty"`
	ImageAfter  string `json:"imageAfter"`
}

// Applied is the result of the change that Prepare returns.
type Applied struct {
	Name      string            `json:"name"`
	Services  []AppliedService  `json:"services"`
	Watched   int               `json:"watchedSeconds"`
	Checks    []urlcheck.Result `json:"checks,omitempty"`
	Rehearsal string            `json:"rehearsal,omitempty"`
	project.FileChanges
	Aftermath
	Revision string   `json:"revision"`
	Backups  []string `json:"backupIds,omitempty"`
	// Restored is the data that a rollback has put back, after the safety set SafetyID.
	Restored []string `json:"restored,omitempty"`
	SafetyID string   `json:"safetyBackupId,omitempty"`
	Entry    int      `json:"entry"`
	op.Advice
}

// Prepare returns the change that saves the files, deploys them, watches, and goes back on a failure.
func (a *Apply) Prepare(ctx context.Context) (change *op.Change, err error) {
	if err := a.planEarlierImages(ctx); err != nil {
		return nil, err
	}
	if err := a.check(); err != nil {
		return nil, err
	}
	if change, a.changes, err = a.Rewrite(a.After); err != nil {
		return nil, err
	}
	if a.pulls() {
		change.Add(op.PullsProject.On())
	}
	intent := Intent{Operation: a.Operation, To: a.After, Options: a.options(), Pulls: a.pull().Images, Exact: a.Exact, Tags: a.earlier.tags, DropsServices: true}
	intent.Restarts, intent.Retired = a.Migration.Stops, a.Migration.From
	if a.plan, err = NewPlan(ctx, a.Stack, intent, change); err != nil {
		return nil, err
	}
	if a.Restores != nil {
		// A change that never ended may not have copied the data for its new containers.
		a.plan.track(a.Restores.Volumes, a.Restores.Outcome == project.Unfinished || a.Restores.Outcome == project.Failed)
	}
	if err := cmp.Or(a.noteOlderData(change), a.planPasswords(ctx, change)); err != nil {
		return nil, err
	}
	if err := a.Protect(ctx, a.plan, change); err != nil {
		return nil, err
	}

	notes := a.Unreached(a.After)
	if a.earlier.Stuck != nil {
		notes = append(notes, "the files go back, but not the image of "+strings.Join(a.earlier.Stuck, ", "))
	}
	a.plan.Notes, a.plan.NeedsProgress = append(a.plan.Notes, notes...), a.changes.Names == nil && !a.pulls()
	a.plan.planPins()
	var rehearsing []op.Step
	if a.Rehearsal != nil {
		if rehearsing, err = a.Rehearsal.Steps(ctx); err != nil {
			return nil, err
		}
	}
	change.Add(a.steps(rehearsing)...)
	change.Add(a.wayBack()...)
	change.Details, change.FindOut, change.GoesBack = a.details(notes), a.NextCall("project.get"), a.goesBack
	change.Answer = func(_ context.Context, out op.Outcomes) (any, error) { return a.Conclude(out) }
	change.Opposite = a.opposite
	a.JudgeFirstDeploy(change)
	return change, nil
}

// steps fetch the images, rehearse, take the set, make the change, watch it, and make the declared checks.
func (a *Apply) steps(rehearsing []op.Step) []op.Step {
	// Arcane pulls what a project's saved files name, so new files come first. Otherwise nothing is stopped for a pull.
	early, late := a.pull(), Pull{OneByOne: true}
	if a.Pull && a.changes.Names != nil {
		early, late = late, early
	}
	protect := a.plan.backingUp(early.Images)
	if a.Data != nil {
		protect = a.restoring(*a.Data)
	}
	save := a.Saving(a.After, a.changes)
	if a.changes.Names != nil {
		save.Do, save.Undo = a.save, a.putFilesBack
	}
	reach, setPasswords, checkPasswords := a.passwordSteps()
	up := func(ctx context.Context, w *client.Writer) error {
		return a.up(ctx, w, a.Containers, a.Current, a.After, a.options())
	}
	fetching := []op.Step{
		{Do: a.checkEarlierStorage},
		{Do: a.begin},
		{Do: early.Run, Requests: early.Requests, Undo: a.putImagesBack},
		a.earlier.Step(),
		{Do: a.checkFetched},
		reach,
	}
	return slices.Concat(fetching, rehearsing, []op.Step{
		a.Migration.Begin,
		protect,
		{Do: a.noteBackup},
		a.Migration.Move,
		save,
		setPasswords,
		{Do: late.Run, Requests: late.Requests},
		a.plan.deploying(a.Settle, up, Request(a.Stack, "up", a.options())),
		a.Migration.Verify,
		checkPasswords,
		{Do: a.prove},
	})
}

func (a *Apply) rehearsed() string {
	if a.Rehearsal == nil {
		return ""
	}
	return a.Rehearsal.Verdict()
}

// HasMuchData reports whether the project's set, or a copy of its data, may not fit beside those of other projects.
func (a *Apply) HasMuchData() bool { return a.plan.Guard != nil && !a.plan.Guard.IsSmall }

func (a *Apply) details(notes []string) ApplyDetails {
	details := ApplyDetails{Name: a.Name, Outlook: a.plan.Outlook, FileChanges: a.changes, Settle: int(a.Settle.Seconds()), Rollback: a.promise(), Rehearsal: a.rehearsed()}
	details.Warnings, details.Skipped = append(details.Warnings, notes...), a.skipped()
	for _, check := range a.Session.ChecksOf(a.Name) {
		details.Checks = append(details.Checks, check.Name())
	}
	return details
}

func (a *Apply) options() Options {
	return Options{ForceRecreate: a.ForceRecreate, PullPolicy: AsItIs.PullPolicy}
}

func (a *Apply) pulls() bool { return a.Pull || a.Exact != nil || a.Updates != "" }

func (a *Apply) takesDataBack() bool { return a.plan.Guard != nil && a.plan.Guard.WayBack != nil }

func (a *Apply) skipped() []string {
	return op.Distinct(append(a.After.Skipped(), a.pull().Skipped...))
}

func (a *Apply) check() error {
	switch {
	case a.After.Invalid != nil:
		return a.InvalidFiles(a.After.Invalid)
	case a.Current.Invalid == nil && a.After.Model.Name != a.Current.Model.Name:
		return client.Errorf(client.InvalidParams, "these files would rename the project to %s, which cannot be undone", a.After.Model.Name).
			WithHint("Nothing was changed. Take the project down and use project.update.")
	case len(a.SaveRequests(a.After)) > 0:
		return a.CheckEditable()
	}
	return nil
}

// promise says beforehand how far a failure can be undone.
func (a *Apply) promise() string {
	files := "On failure the files and images are put back and deployed."
	if !a.IsActive() {
		files = "On failure the files are put back and the project is stopped again."
	}
	if a.Migration.Move.Acts() {
		files += " The old data is then used again."
	}
	if a.takesDataBack() {
		return files + " The data in restores is put back too, after a safety set of it; newer files there are deleted."
	}
	return files + " Volumes are not restored."
}

// begin puts the change into the project's history.
func (a *Apply) begin(ctx context.Context, _ *client.Writer) (err error) {
	if err := a.plan.CheckObstacles(); err != nil {
		return err
	}
	if a.record, err = a.Remember(a.entry(), a.After); err != nil {
		return err
	}
	a.checks = sortChecks(ctx, a.Stack)
	return nil
}

// Conclude ends the entry in the history, and returns what came of the apply's steps.
func (a *Apply) Conclude(outcomes op.Outcomes) (Applied, error) {
	a.ending.Outcome = NotChanged
	if a.record == nil {
		return Applied{}, outcomes.Failure
	}
	defer a.record.Release()
	if errors.Is(outcomes.Failure, ErrNothingToDo) {
		_ = a.record.Discard() // If it stays, status shows it.
		return Applied{}, outcomes.Failure
	}
	if outcomes.Failure != nil {
		failure := a.failure(outcomes)
		if a.rehearsed() != "" {
			failure = failure.With("rehearsal", a.rehearsed())
		}
		return Applied{}, failure
	}
	out := a.applied
	a.ending.Outcome = Worked
	out.Warning = strings.TrimSpace(project.HistoryWarning(a.record.End(project.Done)) + " " + out.Warning + " " + a.plan.setWarning())
	touched := slices.ContainsFunc(a.plan.last, a.plan.isChanged) || slices.ContainsFunc(a.plan.last, a.plan.hasStarted) || len(a.plan.removed) > 0
	if a.changes.Names != nil && len(a.plan.Notes) == 0 && !touched {
		out.Warning = strings.TrimSpace("The files were saved, but no container had to change for them. If one should have, params.forceRecreate makes them all anew. " + out.Warning)
	}
	switch {
	case a.unwritten.Value != "" && a.Migration.Begin.Acts():
		out.Hint = "The database is on its earlier version, and no row has stayed behind."
	case a.undoesMigration:
		out.Hint = "Tell the user that " + olderData + "."
	case a.Restores != nil && a.Data == nil:
		const harm = "The data is as the later version left it. If that has harmed it, restore the backup from before the change."
		if a.Restores.BackupID != "" {
			out.Suggest(harm, a.NextCall("project.restore").With(map[string]string{"backupId": a.Restores.BackupID}))
		} else if a.plan.backupID != "" {
			out.Suggest(harm, a.NextCall("project.backups"))
		}
	}
	return out, nil
}

func (a *Apply) entry() project.HistoryEntry {
	entry := project.HistoryEntry{
		Operation: a.Operation, Changed: slices.Clone(a.changes.Names), Services: a.plan.had, Volumes: anonymousVolumes(a.Containers),
		Env: a.Session.Env.Ref(), Saves: project.RevisionOf(a.Session, a.After.Files),
		MovesData: a.Migration.Move.Acts() || a.undoesMigration, SetsPasswords: a.passwords.changing != nil, Unwritten: a.unwritten,
	}
	if a.pulls() || len(a.plan.changingImages) > 0 {
		entry.Changed = append(entry.Changed, "images")
	}
	if a.Restores != nil {
		entry.Restores = a.Restores.Number
	}
	for _, c := range a.plan.outdated {
		entry.Outdated = append(entry.Outdated, project.Process{ContainerID: c.ID, StartedAt: a.plan.was(c.ID).State.StartedAt})
	}
	return entry
}

// opposite undoes a rollback that overwrote data with the safety set, and any other apply by its entry.
func (a *Apply) opposite() *client.NextCall {
	if a.applied.SafetyID != "" {
		return a.NextCall("project.restore").With(map[string]string{"backupId": a.applied.SafetyID})
	}
	if a.applied.Entry == 0 {
		return nil
	}
	return a.NextCall("project.rollback").With(map[string]int{"entry": a.applied.Entry})
}

// prove makes the checks that are left once the containers have stayed up.
func (a *Apply) prove(ctx context.Context, w *client.Writer) error {
	if err := a.checkImages(); err != nil {
		return err
	}
	checked, warning, err := a.checks.await(ctx, a.Stack, w)
	result := a.plan.outcome
	a.applied = Applied{
		Name: a.Name, Services: a.describe(result), Watched: int(a.Settle.Seconds()), Checks: checked, FileChanges: a.changes, Aftermath: result.Aftermath,
		Revision: project.RevisionOf(a.Session, a.After.Files), Backups: a.plan.Backups(), Restored: a.ending.Data.Restored, SafetyID: a.ending.Data.SafetyID,
		Entry: a.record.Number, Advice: result.Advice, Rehearsal: a.rehearsed(),
	}
	a.applied.Skipped, a.applied.Warning = a.skipped(), strings.TrimSpace(result.Warning+" "+warning)
	return err
}

// noteBackup puts the set into the history, and makes sure that the files still stand.
func (a *Apply) noteBackup(ctx context.Context, _ *client.Writer) error {
	if a.plan.backupID != "" {
		a.record.BackupID, a.record.TakesDataBack = a.plan.backupID, a.takesDataBack()
		if err := a.updateRecord("the backup"); err != nil {
			return err
		}
	}
	return a.CheckUnchanged(ctx, a.After)
}

func (a *Apply) updateRecord(what string) error {
	if err := a.record.Update(); err != nil {
		return client.Errorf(client.WriteDisabled, "%s cannot be noted in the project's history: %v", what, err).
			WithHint("The operator should free disk space or correct rarcane's state folder; then call again.")
	}
	return nil
}

func (a *Apply) save(ctx context.Context, w *client.Writer) (err error) {
	w.Say("saving the files")
	a.ending.saved = true
	a.After.Files, err = a.Save(ctx, w, a.After)
	return err
}

// describe adds to each container's state the image that it ran, and the one that it runs.
func (a *Apply) describe(result Result) (services []AppliedService) {
	labelIn := func(all []project.Service, name string) string {
		service := op.Find(all, func(service project.Service) bool { return service.Name == name })
		return imageLabel(service.Digest, service.ImageID)
	}
	for i, c := range a.plan.last {
		name := c.Labels.Service
		service := AppliedService{result.Services[i], op.ShortID(c.Image), labelIn(a.plan.had, name), cmp.Or(labelIn(a.plan.runs, name), op.ShortID(c.ImageID))}
		if service.ImageBefore == service.ImageAfter {
			service.ImageBefore = ""
		}
		services = append(services, service)
	}
	return services
}

// up takes containers from one blueprint to another. It removes a dropped
// service's by id, since removeOrphans would take others that no preview named.
func (a *Apply) up(ctx context.Context, w *client.Writer, containers []inventory.ContainerSummary, from, to project.Blueprint, options Options) error {
	dropped := op.Filter(containers, func(c inventory.ContainerSummary) bool { return isDropped(c, from, to) })
	if err := a.plan.remove(ctx, w, append(dropped, surplus(containers, to)...)); err != nil {
		return err
	}
	w.Say("deploying")
	return Stream(ctx, w, Request(a.Stack, "up", options))
}

// remove keeps the containers' volumes.
func (r *Rollout) remove(ctx context.Context, w *client.Writer, containers []inventory.ContainerSummary) error {
	if err := r.each(ctx, w, "stop", containers); err != nil {
		return err
	}
	for _, c := range containers {
		if _, err := w.Send(ctx, inventory.DeleteContainerRoute.At(r.session.Env.ID, c.ID, "", "")); err != nil && !client.Is(err, client.NotFound) {
			return err
		}
	}
	return nil
}
