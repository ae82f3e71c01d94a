package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
)

type settleParams struct {
	Settle int `json:"settle" doc:"seconds for which every service must stay up" default:"10" min:"1" max:"600"`
}

func (p settleParams) duration() time.Duration { return time.Duration(p.Settle) * time.Second }

type applyParams struct {
	editParams
	Pull   bool `json:"pull" doc:"pull the images first; alone, this updates the stack"`
	Backup bool `json:"backup" doc:"back up the project's named volumes first"`
	settleParams
}

// An application is a change to a project that proves itself or is undone.
type application struct {
	*stack
	operation    string
	after        blueprint
	pull, backup bool
	settle       time.Duration
	// revive are the images of an earlier time that a rollback goes back to.
	revive []history.Service

	changes fileChanges
	// was is what ran before, and images what the host had.
	was     []history.Service
	images  []imageSummary
	volumes []string
	backups []string
}

func applyProject(ctx context.Context, s *Session, ref string, p applyParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	files, err := st.edited(&p.editParams)
	if err != nil {
		return nil, err
	}
	a := &application{stack: st, operation: "project.apply", after: st.redraw(files), pull: p.Pull, backup: p.Backup, settle: p.duration()}
	return a.prepare(ctx)
}

type applyPreview struct {
	deployPreview
	fileChanges
	Pulls    []string `json:"pulls,omitempty"`
	BacksUp  []string `json:"backsUp,omitempty"`
	Retags   []string `json:"retags,omitempty"`
	Settle   int      `json:"settle"`
	Rollback string   `json:"rollback"`
}

func (a *application) prepare(ctx context.Context) (*Change, error) {
	s := a.session
	if err := a.check(); err != nil {
		return nil, err
	}
	change, changes, err := a.rewrite(a.after)
	if err != nil {
		return nil, err
	}
	a.changes = changes
	if err := a.recordImages(ctx); err != nil {
		return nil, err
	}
	plan, effects := a.planDeploy(a.after, deployParams{}, a.images)
	dropped := a.dropped(a.containers, a.now, a.after)
	plan.Removes = distinct(append(plan.Removes, containerNames(dropped)...))
	change.Effects = slices.Concat(effects, a.removal(dropped))
	preview := applyPreview{deployPreview: plan, fileChanges: changes, Settle: int(a.settle.Seconds()), Rollback: a.promise()}

	if a.backup {
		a.volumes = a.labelledVolumes(a.host.volumes)
		for _, declared := range a.now.model.Volumes {
			if a.volumeNamed(declared.Name).ID != "" && !declared.External {
				a.volumes = distinct(append(a.volumes, declared.Name))
			}
		}
		preview.BacksUp, change.Effects = a.volumes, append(change.Effects, Effect{Operation: "volume.create-backup"})
		for _, name := range a.volumes {
			change.Requests = append(change.Requests, createBackupRoute.At(s.Env.ID, name))
		}
	}
	if changes.names != nil {
		change.Effects = append(change.Effects, Effect{Operation: "project.update", Targets: change.Targets})
		change.Requests = append(change.Requests, a.saveRequest(projectBody{}))
	}
	if a.pull {
		preview.Pulls, change.Effects = a.after.pulledImages(), append(change.Effects, Effect{Operation: "project.pull"})
		change.Requests = append(change.Requests, a.pullRequest())
	}
	if a.revive = moved(a.revive, a.after, a.images); len(a.revive) > 0 {
		if err := a.checkRevivable(); err != nil {
			return nil, err
		}
		for _, service := range a.revive {
			preview.Retags = distinct(append(preview.Retags, service.Image+" to "+shortID(service.ImageID)))
			change.Requests = append(change.Requests, a.tagRequest(service))
		}
	}
	change.Requests = append(change.Requests, a.deployRequest("up", deployParams{}))
	change.Preview, change.Settle, change.Run = preview, a.next("project.get"), a.run
	a.judgeFirstDeploy(change)
	return change, nil
}

func (a *application) check() error {
	switch {
	case a.after.invalid != nil:
		return a.invalidFiles(a.after.invalid)
	case a.now.invalid == nil && a.after.model.Name != a.now.model.Name:
		return arcane.Errorf(arcane.InvalidParams, "these files would rename the project to %s, which cannot be undone", a.after.model.Name).
			WithHint("Nothing was changed. Take the project down and use project.update.")
	case a.after.Files != a.now.Files:
		return a.checkEditable()
	}
	return a.checkNotArchived()
}

// promise says beforehand how far a failure can be undone.
func (a *application) promise() string {
	mayMove := a.pull || len(moved(a.was, a.now, a.images)) > 0
	switch {
	case !a.isActive():
		return "On failure the files are put back and the project is stopped again. Volumes are not restored."
	case mayMove && !canTag.In(a.dialect):
		return "On failure the files are put back, but this Arcane cannot bring back a previous image: the error names its digest and the edit that pins it. Volumes are not restored."
	}
	return "On failure the files and images are put back and deployed. Volumes are not restored."
}

// dropped returns the containers of the services that from has and to has not.
func (*application) dropped(containers []containerSummary, from, to blueprint) []containerSummary {
	return keep(containers, func(c containerSummary) bool {
		_, had := from.service(c.Labels.Service)
		_, has := to.service(c.Labels.Service)
		return had && !has && !to.model.Partial
	})
}

type appliedService struct {
	serviceState
	Image string `json:"image"`
	// These are digests, or the ids of images that came from no registry.
	ImageBefore string `json:"imageBefore,omitempty"`
	ImageAfter  string `json:"imageAfter"`
}

type appliedProject struct {
	Name     string           `json:"name"`
	Services []appliedService `json:"services"`
	Watched  int              `json:"watchedSeconds"`
	fileChanges
	Revision string   `json:"revision"`
	Backups  []string `json:"backupIds,omitempty"`
	Entry    int      `json:"entry"`
	Warning  string   `json:"warning,omitempty"`
}

func (a *application) run(ctx context.Context, w *arcane.Writer) (any, error) {
	changed := a.changes.names
	if a.pull || len(a.revive) > 0 {
		changed = append(slices.Clone(changed), "images")
	}
	entry, err := a.remember(a.operation, changed, a.was)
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
		Name: a.Name, Watched: int(a.settle.Seconds()), fileChanges: a.changes, Revision: revisionOf(a.session, a.after.Files),
		Backups: a.backups, Entry: entry.Number, Warning: historyWarning(entry.End(history.Done)),
	}
	images, _ := allImages(ctx, a.session) // Without them, ids stand for the digests.
	for _, c := range seen {
		service := appliedService{serviceState: a.stateOf(c), Image: shortID(c.Image), ImageAfter: imageLabel(digestOf(images, c.ImageID, c.Image), c.ImageID)}
		if i := slices.IndexFunc(a.was, func(old history.Service) bool { return old.Name == service.Service }); i >= 0 {
			service.ImageBefore = imageLabel(a.was[i].Digest, a.was[i].ImageID)
		}
		out.Services = append(out.Services, service)
	}
	return out, nil
}

func (a *application) withBackups(failure *arcane.Error) *arcane.Error {
	if a.backups == nil {
		return failure
	}
	return failure.With("backupIds", a.backups)
}

// begin does what changes nothing of the project. Our lock does not bind
// Arcane's other users, so it ends by making sure that the files still stand.
func (a *application) begin(ctx context.Context, w *arcane.Writer) error {
	for _, name := range a.volumes {
		b, err := backUp(ctx, a.session, w, name)
		if err != nil {
			failure := arcane.AsError(err).WithHint("The project was not changed. Correct the cause, or leave params.backup out.")
			failure.Message = "volume " + name + " could not be backed up: " + failure.Message
			return failure
		}
		a.backups = append(a.backups, b.ID)
	}
	text, err := readProjectText(ctx, a.session, a.ID)
	if err == nil && text.Files != a.now.Files {
		return a.checkRevision(revisionOf(a.session, text.Files))
	}
	return err
}

// attempt makes the change and watches it. It reports whether it came as far as touching containers.
func (a *application) attempt(ctx context.Context, w *arcane.Writer) (deployed bool, seen []container, err error) {
	if a.changes.names != nil {
		w.Say("saving the files")
		if a.after.Files, err = a.save(ctx, w, bodyBetween("", a.now.Files, a.after.Files), a.after.Files); err != nil {
			return false, nil, err
		}
	}
	if a.pull {
		err = w.Stream(ctx, a.pullRequest(), streamEnded)
	}
	if err == nil {
		err = a.retag(ctx, w, a.revive)
	}
	if err != nil {
		return false, nil, err
	}
	seen, err = a.deployAndWatch(ctx, w, a.now, a.after)
	return true, seen, err
}

// deployAndWatch takes the containers from one blueprint to another. It removes
// a dropped service's by id: removeOrphans would take others that no preview named.
func (a *application) deployAndWatch(ctx context.Context, w *arcane.Writer, from, to blueprint) ([]container, error) {
	s := a.session
	all, err := allContainers(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, c := range a.dropped(a.own(all, from), from, to) {
		if _, err := w.Send(ctx, switchContainerRoute("stop").At(s.Env.ID, c.ID)); err != nil {
			return nil, err
		}
		if _, err := w.Send(ctx, deleteContainerRoute.At(s.Env.ID, c.ID, "", "")); err != nil && !arcane.Is(err, arcane.NotFound) {
			return nil, err
		}
	}
	w.Say("deploying")
	if verdict := deploy(ctx, w, a.deployRequest("up", deployParams{})); verdict != nil {
		_, err := a.conclude(ctx, to, verdict)
		return nil, err
	}
	w.Say("watching for " + a.settle.String())
	return a.watch(ctx, to, a.settle)
}
