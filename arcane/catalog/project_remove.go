package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
)

var destroyProjectRoute = renamed("DELETE", "/projects/{id}/destroy", "/projects/{id}")

type removalPreview struct {
	Name           string   `json:"name"`
	Removes        []string `json:"stopsAndRemoves"`
	DeletesVolumes []string `json:"deletesVolumes,omitempty"`
	DeletesFolder  string   `json:"deletesFolder,omitempty"`
	KeepsVolumes   []string `json:"keepsVolumes,omitempty"`
	KeepsFolder    string   `json:"keepsFolder,omitempty"`
}

type removedProject struct {
	Name           string   `json:"name"`
	Removed        []string `json:"removed"`
	DeletedVolumes []string `json:"deletedVolumes,omitempty"`
	DeletedFolder  string   `json:"deletedFolder,omitempty"`
	KeptVolumes    []string `json:"keptVolumes,omitempty"`
	Warning        string   `json:"warning,omitempty"`
	Hint           string   `json:"hint,omitempty"`
}

// takingDown is the part of a change that stops and removes the project's containers and networks.
func (st *stack) takingDown(req arcane.Request) *Change {
	change := &Change{Targets: st.reach(st.now), Effects: st.removal(st.containers), Requests: []arcane.Request{req}, Settle: st.next("project.get")}
	if networks := st.networksOf(st.now); networks != nil {
		change.Effects = append(change.Effects, Effect{Operation: "network.delete", Targets: networks})
	}
	return change
}

// labelledVolumes returns the volumes that Compose made for the project. It goes
// by their label when it removes them, whatever the files say by now.
func (st *stack) labelledVolumes(all []volume) []string {
	var names []string
	for _, v := range all {
		if v.Labels.Project == st.now.model.Name {
			names = append(names, v.Name)
		}
	}
	return names
}

// leftovers returns the containers that a down should have removed.
func (st *stack) leftovers(ctx context.Context) ([]string, error) {
	all, err := allContainers(ctx, st.session)
	return containerNames(st.own(all, st.now)), err
}

func downProject(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.checkNotArchived(); err != nil {
		return nil, err
	}
	req := switchProjectRoute("down").At(s.Env.ID, st.ID)
	out := removedProject{Name: st.Name, Removed: containerNames(st.containers), KeptVolumes: st.labelledVolumes(st.host.volumes)}
	change := st.takingDown(req)
	change.Preview = removalPreview{Name: st.Name, Removes: out.Removed, KeepsVolumes: out.KeptVolumes}
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		if _, err := w.Send(ctx, req); err != nil {
			return nil, err
		}
		switch left, err := st.leftovers(ctx); {
		case err != nil:
			out.Warning = st.unobserved(err)
		case len(left) > 0:
			return nil, arcane.Errorf(arcane.UpstreamError, "Arcane reported project %s down, but these remain: %s", st.Name, strings.Join(left, ", ")).
				WithHint("Remove them with container.delete.")
		}
		return out, nil
	}
	return change, nil
}

// destroyParams is also the request's body. Both flags are always sent, because
// from Arcane 2 on a missing removeFiles means true.
type destroyParams struct {
	RemoveFiles   bool `json:"removeFiles" doc:"delete the project's folder, with any data in it"`
	RemoveVolumes bool `json:"removeVolumes" doc:"delete the project's volumes"`
}

var keptFiles = arcane.By[string]{
	arcane.V1: "The files were kept, so the project will be listed again, under a new id. params.removeFiles deletes them.",
	arcane.V2: "The files were kept: Arcane renames the folder to .arcane-trash-NAME-TIME. Once it has its old name, the project will be listed again, under a new id.",
}

func destroyProject(ctx context.Context, s *Session, ref string, p destroyParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	req := destroyProjectRoute.At(s.Env.ID, st.ID).With(p)
	change := st.takingDown(req)
	out := removedProject{Name: st.Name, Removed: containerNames(st.containers)}
	preview := removalPreview{Name: st.Name, Removes: out.Removed}
	if p.RemoveFiles {
		out.DeletedFolder, preview.DeletesFolder = st.Path, st.Path+", with any data in it"
	} else {
		out.Hint, preview.KeepsFolder = keptFiles.In(st.dialect), st.Path
	}
	if st.isManaged() {
		out.Hint = strings.TrimSpace(out.Hint + " Its GitOps sync may make it again; end that with " + s.nextCall("gitops.delete", st.SyncID))
	}
	if volumes := st.labelledVolumes(st.host.volumes); p.RemoveVolumes {
		for _, c := range st.containers { // Compose takes these too.
			volumes = distinct(append(volumes, keep(namedMounts(c), anonymousVolume.MatchString)...))
		}
		deletion := Effect{Operation: "volume.delete", Extra: true}
		for _, name := range volumes {
			if err := st.checkUnshared(name); err != nil {
				return nil, err
			}
			deletion.Targets = append(deletion.Targets, st.volumeNamed(name))
		}
		change.Effects, out.DeletedVolumes = append(change.Effects, deletion), volumes
	} else {
		out.KeptVolumes = volumes
	}
	preview.DeletesVolumes, preview.KeepsVolumes = out.DeletedVolumes, out.KeptVolumes
	change.Preview = preview
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		if _, err := w.Send(ctx, req); err != nil {
			return nil, err
		}
		// The id never comes back, and the entries hold the project's secrets.
		out.Warning = historyWarning(history.In(s.StateDir).Forget(s.Env.ID, st.ID))

		// Arcane removes its record, and reports success, even when the rest failed.
		left, err := st.leftovers(ctx)
		if p.RemoveVolumes {
			stuck, listErr := finishDeleting(ctx, s, w, out.DeletedVolumes)
			left, err = append(left, stuck...), cmp.Or(err, listErr)
		}
		switch {
		case err != nil:
			out.Warning = "What is left could not be read afterwards (" + arcane.AsError(err).Message + "). Call " + s.nextCall("container.list", "")
		case len(left) > 0:
			return nil, arcane.Errorf(arcane.UpstreamError, "Arcane removed project %s from its list, but these remain: %s", st.Name, strings.Join(left, ", ")).
				WithHint("Remove them with container.delete and volume.delete.")
		}
		return out, nil
	}
	return change, nil
}

// finishDeleting returns the volumes that are still there after a second try. Compose leaves
// one that has been browsed, since Arcane's helper holds it; Arcane's own delete ends the helper.
func finishDeleting(ctx context.Context, s *Session, w *arcane.Writer, names []string) (stuck []string, err error) {
	all, err := allVolumes(ctx, s)
	for _, v := range keep(all, func(v volume) bool { return slices.Contains(names, v.Name) }) {
		if _, err := w.Send(ctx, deleteVolumeRoute.At(s.Env.ID, v.Name)); err != nil {
			stuck = append(stuck, v.Name)
		}
	}
	return stuck, err
}

// checkUnshared refuses to delete a volume that a container outside the project mounts.
func (st *stack) checkUnshared(name string) error {
	for _, c := range mounting(st.host.containers, name) {
		if c.Labels.Project != st.now.model.Name {
			return arcane.Errorf(arcane.Conflict, "volume %s is in use by %s, which is not part of project %s", name, c.name(), st.Name).
				WithHint("Nothing was changed. Leave params.removeVolumes out, or remove that container first.")
		}
	}
	return nil
}
