package stack

import (
	"context"
	"slices"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/backup"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// An Apply is a change to a project that proves itself or is undone.
type Apply struct {
	*Stack
	Operation    string
	After        Blueprint
	Pull, Backup bool
	WatchFor     time.Duration
	// OldImages are the images of an earlier time that a rollback goes back to.
	OldImages []history.Service

	changes FileChanges
	// was is what ran before, and images what the host had.
	was     []history.Service
	images  []inventory.Image
	volumes []string
	backups []string
}

type applyPreview struct {
	deployPreview
	FileChanges
	Pulls    []string `json:"pulls,omitempty"`
	BacksUp  []string `json:"backsUp,omitempty"`
	Retags   []string `json:"retags,omitempty"`
	Settle   int      `json:"settle"`
	Rollback string   `json:"rollback"`
}

func (a *Apply) Prepare(ctx context.Context) (*op.Change, error) {
	s := a.Session
	if err := a.check(); err != nil {
		return nil, err
	}
	change, changes, err := a.Rewrite(a.After)
	if err != nil {
		return nil, err
	}
	a.changes = changes
	if err := a.recordImages(ctx); err != nil {
		return nil, err
	}
	plan, effects := a.PlanDeploy(a.After, DeployParams{}, a.images)
	dropped := a.dropped(a.Containers, a.Current, a.After)
	plan.Removes = op.Distinct(append(plan.Removes, inventory.ContainerNames(dropped)...))
	change.Effects = slices.Concat(effects, a.Removal(dropped))
	preview := applyPreview{deployPreview: plan, FileChanges: changes, Settle: int(a.WatchFor.Seconds()), Rollback: a.describeUndo()}

	if a.Backup {
		a.volumes = a.LabelledVolumes(a.Host.Volumes)
		for _, declared := range a.Current.Model.Volumes {
			if a.VolumeNamed(declared.Name).ID != "" && !declared.External {
				a.volumes = op.Distinct(append(a.volumes, declared.Name))
			}
		}
		preview.BacksUp, change.Effects = a.volumes, append(change.Effects, op.BacksUpVolume.On())
		for _, name := range a.volumes {
			change.Requests = append(change.Requests, backup.CreateRoute.At(s.Env.ID, name))
		}
	}
	if changes.Names != nil {
		change.Effects = append(change.Effects, op.EditsProject.On(change.Targets...))
		change.Requests = append(change.Requests, a.SaveRequest(ProjectBody{}))
	}
	if a.Pull {
		preview.Pulls, change.Effects = a.After.PulledImages(), append(change.Effects, op.PullsProject.On())
		change.Requests = append(change.Requests, a.PullRequest())
	}
	if a.OldImages = moved(a.OldImages, a.After, a.images); len(a.OldImages) > 0 {
		if err := a.checkRevivable(); err != nil {
			return nil, err
		}
		for _, service := range a.OldImages {
			preview.Retags = op.Distinct(append(preview.Retags, service.Image+" to "+op.ShortID(service.ImageID)))
			change.Requests = append(change.Requests, a.tagRequest(service))
		}
	}
	change.Requests = append(change.Requests, a.DeployRequest("up", DeployParams{}))
	change.Preview, change.FindOut, change.Run = preview, a.NextCall("project.get"), a.run
	a.JudgeFirstDeploy(change)
	return change, nil
}

func (a *Apply) check() error {
	switch {
	case a.After.Invalid != nil:
		return a.InvalidFiles(a.After.Invalid)
	case a.Current.Invalid == nil && a.After.Model.Name != a.Current.Model.Name:
		return arcane.Errorf(arcane.InvalidParams, "these files would rename the project to %s, which cannot be undone", a.After.Model.Name).
			WithHint("Nothing was changed. Take the project down and use project.update.")
	case a.After.Files != a.Current.Files:
		return a.CheckEditable()
	}
	return a.CheckNotArchived()
}

// describeUndo says beforehand how far a failure can be undone.
func (a *Apply) describeUndo() string {
	mayMove := a.Pull || len(moved(a.was, a.Current, a.images)) > 0
	switch {
	case !a.IsActive():
		return "On failure the files are put back and the project is stopped again. Volumes are not restored."
	case mayMove && !canTag.In(a.Dialect):
		return "On failure the files are put back, but this Arcane cannot bring back a previous image: the error names its digest and the edit that pins it. Volumes are not restored."
	}
	return "On failure the files and images are put back and deployed. Volumes are not restored."
}

// dropped returns the containers of the services that from has and to has not.
func (*Apply) dropped(containers []inventory.ContainerSummary, from, to Blueprint) []inventory.ContainerSummary {
	return op.Filter(containers, func(c inventory.ContainerSummary) bool {
		_, had := from.Service(c.Labels.Service)
		_, has := to.Service(c.Labels.Service)
		return had && !has && !to.Model.Partial
	})
}

type appliedService struct {
	ServiceState
	Image string `json:"image"`
	// These are digests, or the ids of images that came from no registry.
	ImageBefore string `json:"imageBefore,omitempty"`
	ImageAfter  string `json:"imageAfter"`
}

type appliedProject struct {
	Name     string           `json:"name"`
	Services []appliedService `json:"services"`
	Watched  int              `json:"watchedSeconds"`
	FileChanges
	Revision string   `json:"revision"`
	Backups  []string `json:"backupIds,omitempty"`
	Entry    int      `json:"entry"`
	op.Advice
}

func (a *Apply) run(ctx context.Context, w *arcane.Writer) (any, error) {
	changed := a.changes.Names
	if a.Pull || len(a.OldImages) > 0 {
		changed = append(slices.Clone(changed), "images")
	}
	entry, err := a.Remember(a.Operation, changed, a.was)
	if err != nil {
		return nil, err
	}
	defer entry.Release()
	if err := a.begin(ctx, w); err != nil {
		_ = entry.Discard() // If it stays, status shows it.
		return nil, a.withBackups(arcane.AsError(err))
	}

	deployed, seen, err := a.attempt(ctx, w)
	if err != nil {
		return nil, a.withBackups(a.undo(ctx, w, entry, arcane.AsError(err), deployed))
	}
	out := appliedProject{
		Name: a.Name, Watched: int(a.WatchFor.Seconds()), FileChanges: a.changes, Revision: RevisionOf(a.Session, a.After.Files),
		Backups: a.backups, Entry: entry.Number, Advice: op.Advice{Warning: HistoryWarning(entry.End(history.Done))},
	}
	images, _ := inventory.AllImages(ctx, a.Session) // Without them, ids stand for the digests.
	for _, c := range seen {
		service := appliedService{ServiceState: a.stateOf(c), Image: op.ShortID(c.Image), ImageAfter: imageLabel(inventory.DigestOf(images, c.ImageID, c.Image), c.ImageID)}
		if i := slices.IndexFunc(a.was, func(old history.Service) bool { return old.Name == service.Service }); i >= 0 {
			service.ImageBefore = imageLabel(a.was[i].Digest, a.was[i].ImageID)
		}
		out.Services = append(out.Services, service)
	}
	return out, nil
}

func (a *Apply) withBackups(failure *arcane.Error) *arcane.Error {
	if a.backups == nil {
		return failure
	}
	return failure.With("backupIds", a.backups)
}

// begin does what changes nothing of the project. Our lock does not bind
// Arcane's other users, so it ends by making sure that the files still stand.
func (a *Apply) begin(ctx context.Context, w *arcane.Writer) error {
	for _, name := range a.volumes {
		b, err := backup.Create(ctx, a.Session, w, name)
		if err != nil {
			failure := arcane.AsError(err).WithHint("The project was not changed. Correct the cause, or leave params.backup out.")
			failure.Message = "volume " + name + " could not be backed up: " + failure.Message
			return failure
		}
		a.backups = append(a.backups, b.ID)
	}
	text, err := ReadProjectText(ctx, a.Session, a.ID)
	if err == nil && text.Files != a.Current.Files {
		return a.CheckRevision(RevisionOf(a.Session, text.Files))
	}
	return err
}

// attempt makes the change and watches it. It reports whether it came as far as touching containers.
func (a *Apply) attempt(ctx context.Context, w *arcane.Writer) (deployed bool, seen []inventory.Container, err error) {
	if a.changes.Names != nil {
		w.Say("saving the files")
		if a.After.Files, err = a.Save(ctx, w, BodyBetween("", a.Current.Files, a.After.Files), a.After.Files); err != nil {
			return false, nil, err
		}
	}
	if a.Pull {
		err = w.Stream(ctx, a.PullRequest(), StreamEnded)
	}
	if err == nil {
		err = a.retag(ctx, w, a.OldImages)
	}
	if err != nil {
		return false, nil, err
	}
	seen, err = a.deployAndWatch(ctx, w, a.Current, a.After)
	return true, seen, err
}

// deployAndWatch takes the containers from one blueprint to another. It removes
// a dropped service's by id: removeOrphans would take others that no preview named.
func (a *Apply) deployAndWatch(ctx context.Context, w *arcane.Writer, from, to Blueprint) ([]inventory.Container, error) {
	s := a.Session
	all, err := inventory.AllContainers(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, c := range a.dropped(a.Owned(all, from), from, to) {
		if _, err := w.Send(ctx, inventory.SwitchContainerRoute("stop").At(s.Env.ID, c.ID)); err != nil {
			return nil, err
		}
		if _, err := w.Send(ctx, inventory.DeleteContainerRoute.At(s.Env.ID, c.ID, "", "")); err != nil && !arcane.Is(err, arcane.NotFound) {
			return nil, err
		}
	}
	w.Say("deploying")
	if verdict := deploy(ctx, w, a.DeployRequest("up", DeployParams{})); verdict != nil {
		_, err := a.Conclude(ctx, to, verdict)
		return nil, err
	}
	w.Say("watching for " + a.WatchFor.String())
	return a.watch(ctx, to, a.WatchFor)
}
