package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
	"github.com/rarcane-go/rarcane/arcane/internal/urlcheck"
)

// An Apply is a change to a project that proves itself or is undone.
type Apply struct {
	*stack.Stack
	// Operation is the name under which history records it.
	Operation string
	// After comes from the stack's Edited or Draft. The stack's Current changes no file.
	After               stack.Blueprint
	Pull, ForceRecreate bool
	// Settle is how long every service must stay up.
	Settle time.Duration
	// First, if set, runs before anything of the project is changed.
	First *Step
	// Exact, if set, names the only services whose images are pulled. No other may get a new image.
	Exact map[string]ExactImage
	// Restores is the entry that a rollback goes back to, with its images and anonymous volumes.
	Restores *history.Entry
	// PinsImages lets going back write a previous image's digest into the files, where its tag cannot be moved back.
	PinsImages bool

	plan    *Plan
	changes stack.FileChanges
	// ran is what each service ran before, and retags are the earlier images that get their tags again.
	ran, retags []history.Service
	backups     []string
	checks      declaredChecks
	// These say how far the change, and going back, have come.
	deployed   bool
	safetyID   string
	dataIsBack bool
	pinned     map[string]string
}

// An ApplyPreview is the Preview of the change that Prepare returns.
type ApplyPreview struct {
	Name string `json:"name"`
	Preview
	stack.FileChanges
	BacksUp     []string `json:"backsUp,omitempty"`
	NotBackedUp []string `json:"notBackedUp,omitempty"`
	// Restores is the data that is put back if the change fails.
	Restores []string `json:"restores,omitempty"`
	Retags   []string `json:"retags,omitempty"`
	// MayGetDigest are the services that get their present digest in the files if the change fails.
	MayGetDigest []string `json:"mayGetDigest,omitempty"`
	// Checks are the declared URLs that must answer afterwards.
	Checks   []string `json:"checks,omitempty"`
	Settle   int      `json:"settle,omitzero"`
	Rollback string   `json:"rollback,omitempty"`
}

// An AppliedService is a container after an apply.
type AppliedService struct {
	ServiceState
	Image string `json:"image"`
	// These are digests, or the ids of images that came from no registry.
	ImageBefore string `json:"imageBefore,omitempty"`
	ImageAfter  string `json:"imageAfter"`
}

// Applied is the result of the change that Prepare returns.
type Applied struct {
	Name     string            `json:"name"`
	Services []AppliedService  `json:"services"`
	Watched  int               `json:"watchedSeconds"`
	Checks   []urlcheck.Result `json:"checks,omitempty"`
	stack.FileChanges
	Aftermath
	Revision string   `json:"revision"`
	Backups  []string `json:"backupIds,omitempty"`
	Entry    int      `json:"entry"`
	op.Advice
}

// Prepare returns the change that saves the files, deploys them, watches, and goes back on a failure.
func (a *Apply) Prepare(ctx context.Context) (change *op.Change, err error) {
	if err := a.check(); err != nil {
		return nil, err
	}
	if change, a.changes, err = a.Rewrite(a.After); err != nil {
		return nil, err
	}
	var preview ApplyPreview
	if a.First != nil {
		change.Effects, change.Requests = slices.Clone(a.First.Effects), slices.Clone(a.First.Requests)
	}
	if a.changes.Names != nil {
		change.Effects = append(change.Effects, op.EditsProject.On(change.Targets...))
		change.Requests = append(change.Requests, a.SaveRequests(a.After)...)
	}
	pull := a.pull()
	if a.pulls() {
		change.Effects = append(change.Effects, op.PullsProject.On())
		change.Requests = append(change.Requests, pull.Requests...)
	}
	intent := Intent{Operation: a.Operation, To: a.After, Options: a.options(), Pulls: pull.Images, DropsServices: true}
	if a.plan, err = NewPlan(ctx, a.Stack, intent, change); err != nil {
		return nil, err
	}
	a.ran = servicesOf(a.plan.before, a.plan.images)
	if err := a.planRestore(); err != nil {
		return nil, err
	}
	for _, service := range a.retags {
		preview.Retags = op.Distinct(append(preview.Retags, service.Image+" to "+op.ShortID(service.ImageID)))
		change.Requests = append(change.Requests, a.tagRequest(service))
	}

	unreached := a.Unreached(a.After)
	a.plan.Notes, a.plan.NeedsProgress = append(a.plan.Notes, unreached...), a.changes.Names == nil && !a.pulls()
	preview.Name, preview.Preview, preview.FileChanges = a.Name, a.plan.Preview, a.changes
	preview.Warnings, preview.Skipped = append(preview.Warnings, unreached...), a.skipped()
	a.describeStep(&preview)
	for _, check := range a.Session.ChecksOf(a.Name) {
		preview.Checks = append(preview.Checks, check.Name())
	}
	preview.MayGetDigest, preview.Settle, preview.Rollback = a.mayGetDigest(), int(a.Settle.Seconds()), a.promise()
	change.Requests = append(change.Requests, Request(a.Stack, "up", a.options()))
	change.Preview, change.FindOut, change.Run = preview, a.NextCall("project.get"), a.run
	a.JudgeFirstDeploy(change)
	return change, nil
}

func (a *Apply) options() Options {
	return Options{ForceRecreate: a.ForceRecreate, PullPolicy: AsItIs.PullPolicy}
}

func (a *Apply) pulls() bool { return a.Pull || a.Exact != nil }

func (a *Apply) skipped() []string {
	return op.Distinct(append(a.After.Skipped(), a.pull().Skipped...))
}

// WasDeployed reports whether the change came as far as touching containers.
func (a *Apply) WasDeployed() bool { return a.deployed }

func (a *Apply) check() error {
	switch {
	case a.After.Invalid != nil:
		return a.InvalidFiles(a.After.Invalid)
	case a.Current.Invalid == nil && a.After.Model.Name != a.Current.Model.Name:
		return arcane.Errorf(arcane.InvalidParams, "these files would rename the project to %s, which cannot be undone", a.After.Model.Name).
			WithHint("Nothing was changed. Take the project down and use project.update.")
	case len(a.SaveRequests(a.After)) > 0:
		return a.CheckEditable()
	}
	return nil
}

// promise says beforehand how far a failure can be undone.
func (a *Apply) promise() string {
	if a.takesDataBack() {
		return a.promiseOfFiles() + " The data is put back too, after a safety set of it."
	}
	return a.promiseOfFiles() + " Volumes are not restored."
}

func (a *Apply) promiseOfFiles() string {
	mayMove := a.pulls() || len(moved(a.ran, a.Current, a.plan.images)) > 0
	switch {
	case !a.IsActive():
		return "On failure the files are put back and the project is stopped again."
	case mayMove && a.PinsImages:
		return "On failure the files and images are put back and deployed. Where a tag cannot be moved back, the files get the previous image's digest."
	case mayMove && !a.Can.TagsImages:
		return "On failure the files are put back, but this Arcane cannot bring back a previous image: the error names its digest and the edit that pins it."
	case slices.ContainsFunc(a.ran, func(service history.Service) bool { return alwaysPulls(a.Current, service.Name) }):
		return "On failure the files are put back and deployed, but a service with pull_policy: always cannot have its previous image back: the error names its digest and the edit that pins it."
	}
	return "On failure the files and images are put back and deployed."
}

func (a *Apply) run(ctx context.Context, w *arcane.Writer) (any, error) {
	if err := a.plan.CheckObstacles(); err != nil {
		return nil, err
	}
	record, err := a.Remember(a.entry(), a.After)
	if err != nil {
		return nil, err
	}
	defer record.Release()
	if err := a.begin(ctx, w); err != nil {
		_ = record.Discard() // If it stays, status shows it.
		return nil, a.withBackups(arcane.AsError(err))
	}

	result, checked, err := a.attempt(ctx, w)
	if err != nil {
		return nil, a.withBackups(a.undo(ctx, w, record, arcane.AsError(err)))
	}
	out := Applied{
		Name: a.Name, Watched: int(a.Settle.Seconds()), Checks: checked, FileChanges: a.changes, Aftermath: result.Aftermath,
		Revision: stack.RevisionOf(a.Session, a.After.Files), Backups: a.backups, Entry: record.Number, Advice: result.Advice,
	}
	out.Skipped, out.Services = a.skipped(), a.describe(ctx, result)
	out.Warning = strings.TrimSpace(stack.HistoryWarning(record.End(history.Done)) + " " + out.Warning + " " + a.stepWarning())
	if a.changes.Names != nil && len(a.plan.Notes) == 0 && !slices.ContainsFunc(a.plan.last, a.plan.isChanged) && !slices.ContainsFunc(a.plan.last, a.plan.hasStarted) && len(a.plan.removed) == 0 {
		out.Warning = strings.TrimSpace("The files were saved, but no container had to change for them. If one should have, params.forceRecreate makes them all anew. " + out.Warning)
	}
	return out, nil
}

func (a *Apply) entry() history.Entry {
	entry := history.Entry{Operation: a.Operation, Changed: slices.Clone(a.changes.Names), Services: a.ran, Volumes: anonymousVolumes(a.Containers)}
	if a.pulls() || len(a.retags) > 0 {
		entry.Changed = append(entry.Changed, "images")
	}
	if a.Restores != nil {
		entry.Restores = a.Restores.Number
	}
	for _, c := range a.plan.outdated {
		entry.Outdated = append(entry.Outdated, history.Process{ContainerID: c.ID, StartedAt: a.plan.was(c.ID).State.StartedAt})
	}
	return entry
}

// describe adds to each container's state the image that it ran, and the one that it runs.
func (a *Apply) describe(ctx context.Context, result Result) (services []AppliedService) {
	images := a.plan.images
	if slices.ContainsFunc(a.plan.last, func(c inventory.Container) bool { return !hasImage(images, c.ImageID) }) {
		images, _ = inventory.AllImages(ctx, a.Session) // Without them, ids stand for the digests.
	}
	for i, c := range a.plan.last {
		service := AppliedService{ServiceState: result.Services[i], Image: op.ShortID(c.Image), ImageAfter: imageLabel(inventory.DigestOf(images, c.ImageID, c.Image), c.ImageID)}
		if i := slices.IndexFunc(a.ran, func(old history.Service) bool { return old.Name == service.Service }); i >= 0 {
			service.ImageBefore = imageLabel(a.ran[i].Digest, a.ran[i].ImageID)
		}
		services = append(services, service)
	}
	return services
}

// begin does what changes nothing of the project, and ends by making sure that the files still stand.
func (a *Apply) begin(ctx context.Context, w *arcane.Writer) (err error) {
	a.checks = sortChecks(ctx, a.Stack)
	if a.First != nil {
		if a.backups, err = a.First.Run(ctx, w); err != nil {
			return err
		}
	}
	return a.CheckUnchanged(ctx, a.After)
}

// attempt makes the change, watches it, and makes the declared checks.
func (a *Apply) attempt(ctx context.Context, w *arcane.Writer) (result Result, checked []urlcheck.Result, err error) {
	imageIDs, err := a.supply(ctx, w)
	if err != nil {
		return result, nil, err
	}
	a.deployed = true
	result, err = a.plan.Run(ctx, w, a.Settle, func() error { return a.deploy(ctx, w, a.Containers, a.Current, a.After, a.options()) })
	if err = cmp.Or(err, a.checkImages(imageIDs)); err != nil {
		return result, nil, err
	}
	checked, warning, err := a.checks.await(ctx, a.Stack, w)
	result.Warning = strings.TrimSpace(result.Warning + " " + warning)
	return result, checked, err
}

// supply puts the files and images in place. It returns what fetchedIDs does.
func (a *Apply) supply(ctx context.Context, w *arcane.Writer) (imageIDs map[string]string, err error) {
	if a.changes.Names != nil {
		w.Say("saving the files")
		if a.After.Files, err = a.Save(ctx, w, a.After); err != nil {
			return nil, err
		}
	}
	if err := a.pull().Run(ctx, w); err != nil {
		return nil, err
	}
	if err := a.retag(ctx, w, a.retags); err != nil {
		return nil, err
	}
	return a.fetchedIDs(ctx)
}

// deploy takes containers from one blueprint to another. It removes a dropped
// service's by id, since removeOrphans would take others that no preview named.
func (a *Apply) deploy(ctx context.Context, w *arcane.Writer, containers []inventory.ContainerSummary, from, to stack.Blueprint, options Options) error {
	dropped := op.Filter(containers, func(c inventory.ContainerSummary) bool { return isDropped(c, from, to) })
	if err := a.plan.remove(ctx, w, append(dropped, surplus(containers, to)...)); err != nil {
		return err
	}
	w.Say("deploying")
	return Stream(ctx, w, Request(a.Stack, "up", options))
}

// remove keeps the containers' volumes.
func (r *Rollout) remove(ctx context.Context, w *arcane.Writer, containers []inventory.ContainerSummary) error {
	if err := r.each(ctx, w, "stop", containers); err != nil {
		return err
	}
	for _, c := range containers {
		if _, err := w.Send(ctx, inventory.DeleteContainerRoute.At(r.session.Env.ID, c.ID, "", "")); err != nil && !arcane.Is(err, arcane.NotFound) {
			return err
		}
	}
	return nil
}
