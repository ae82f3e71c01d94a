package catalog

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
)

var (
	createProjectRoute = onHost("POST", "/projects")
	updateProjectRoute = arcane.Route{arcane.V1: "PUT /environments/{env}/projects/{id}", arcane.V3: "PATCH /agents/{env}/projects/{id}"}
)

// projectBody is the body of a create or an update. Arcane keeps a file that is left out.
type projectBody struct {
	Name     string  `json:"name,omitzero"`
	Compose  *string `json:"composeContent,omitzero"`
	Env      *string `json:"envContent,omitzero"`
	Override *string `json:"overrideContent,omitzero"`
}

// bodyBetween holds only the files that differ, so that the others keep their bytes.
func bodyBetween(name string, before, after history.Files) projectBody {
	changed := func(was, is string) *string {
		if was == is {
			return nil
		}
		return &is
	}
	return projectBody{name, changed(before.Compose, after.Compose), changed(before.Env, after.Env), changed(before.Override, after.Override)}
}

type createProjectParams struct {
	Name           string            `json:"name" doc:"the project's name" required:"true" max:"100"`
	ComposeContent string            `json:"composeContent" doc:"the compose file" required:"true"`
	EnvContent     string            `json:"envContent" doc:"the .env file"`
	Env            map[string]string `json:"env" doc:".env keys to set"`
}

func (p *createProjectParams) check() error { return checkProjectName(p.Name) }

type createdProject struct {
	Name     string   `json:"name"`
	ID       string   `json:"id,omitempty"`
	Services []string `json:"services"`
	Hint     string   `json:"hint,omitempty"`
}

func createProject(ctx context.Context, s *Session, _ string, p createProjectParams) (*Change, error) {
	st, err := stackOf(ctx, s, nil, projectSummary{Name: p.Name})
	if err != nil {
		return nil, err
	}
	if root := projectsFolder(st.host.projects); root != "" {
		st.Path = path.Join(root, p.Name)
	}
	files, err := st.edited(&editParams{ComposeContent: &p.ComposeContent, EnvContent: &p.EnvContent, Env: p.Env})
	if err != nil {
		return nil, err
	}
	after := st.redraw(files)
	if after.invalid != nil {
		return nil, st.invalidFiles(after.invalid)
	}
	if err := st.checkNameFree(after); err != nil {
		return nil, err
	}
	body := bodyBetween(p.Name, history.Files{}, files)
	req := createProjectRoute.At(s.Env.ID).With(arcane.By[any]{
		arcane.V1:  body,
		arcane.V28: arcane.Form{"project": body, "manifest": map[string][]string{"fileChanges": {}}},
	})
	change := &Change{
		Targets: st.reach(after), Risks: st.takeover(after),
		Preview: createdProject{Name: p.Name, Services: after.deployed()}, Requests: []arcane.Request{req}, Settle: st.next("project.get"),
		Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
			reply, err := w.Send(ctx, req)
			if err != nil {
				return nil, err
			}
			made := projectSummary{Name: p.Name}
			_ = reply.Decode(&made) // It is saved either way; Arcane 2 may have named it after the file.
			return createdProject{made.Name, made.ID, after.deployed(), "Nothing runs yet. Call " + s.nextCall("project.up", made.Name)}, nil
		},
	}
	st.judgeAccess(change, blueprint{}, after)
	return change, nil
}

type updateProjectParams struct {
	editParams
	Name string `json:"name" doc:"a new name; the project must be down" max:"100"`
}

func (p *updateProjectParams) check() error {
	switch {
	case p.Name != "":
		return cmp.Or(checkProjectName(p.Name), p.editParams.check())
	case p.isEmpty():
		return errors.New("give at least one of params.edits, env, unsetEnv, composeContent, envContent, overrideContent and name")
	}
	return p.editParams.check()
}

type updatedProject struct {
	Name        string `json:"name"`
	RenamedFrom string `json:"renamedFrom,omitempty"`
	Revision    string `json:"revision,omitempty"`
	fileChanges
	Warning string `json:"warning,omitempty"`
	Hint    string `json:"hint,omitempty"`
}

func updateProject(ctx context.Context, s *Session, ref string, p updateProjectParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.checkEditable(); err != nil {
		return nil, err
	}
	files, err := st.edited(&p.editParams)
	if err != nil {
		return nil, err
	}
	after := newBlueprint(st.dialect, cmp.Or(p.Name, st.Name), st.Path, files)
	change, changes, err := st.rewrite(after)
	if err != nil {
		return nil, err
	}
	out, body := updatedProject{Name: after.source.Name, fileChanges: changes}, bodyBetween("", st.now.Files, files)
	if out.Name != st.Name {
		out.RenamedFrom, body.Name = st.Name, out.Name
	}
	if body.Name != "" || st.now.invalid == nil && after.model.Name != st.now.model.Name {
		if err := st.rename(change, after); err != nil {
			return nil, err
		}
	} else if after.model.Name != st.now.model.Name {
		if err := st.checkNameFree(after); err != nil {
			return nil, err
		}
	}
	change.Preview, change.Settle = out, s.nextCall("project.compose", st.ID)
	if body == (projectBody{}) {
		out.Revision, out.Hint = revisionOf(s, files), "The files already say this, so nothing was written."
		change.Run = func(context.Context, *arcane.Writer) (any, error) { return out, nil }
		return change, nil
	}
	change.Requests = []arcane.Request{st.saveRequest(body)}
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		entry, err := st.remember("project.update", changes.names, nil)
		if err != nil {
			return nil, err
		}
		defer entry.Release()
		saved, err := st.save(ctx, w, body, files)
		if changes.names == nil || err != nil && !arcane.Is(err, arcane.OutcomeUnknown) {
			_ = entry.Discard() // If it stays, status shows it.
		} else {
			out.Warning = historyWarning(entry.End(history.Saved))
		}
		if saved.Env != files.Env {
			out.Warning = "Arcane merged the .env file with the one left by a GitOps sync. Call " + s.nextCall("project.compose", out.Name)
		}
		out.Revision, out.Hint = revisionOf(s, saved), "Saved, not deployed. Call "+s.nextCall("project.up", out.Name)
		return out, err
	}
	return change, nil
}

// movesVolumes says whether a rename copies the project's volumes to their new
// names and deletes the old ones.
var movesVolumes = arcane.By[bool]{arcane.V2: true}

// rename adds to a change what it means that the project gets another name,
// whether from params or from a name: in its files.
func (st *stack) rename(change *Change, after blueprint) error {
	switch name := after.source.Name; {
	case len(st.containers) > 0:
		return arcane.Errorf(arcane.Conflict, "project %s must be down before it is renamed, or its containers would be left behind", st.Name).
			WithHint("Call %s first.", st.next("project.down"))
	case name != st.Name && after.model.Name != composeName(name):
		return arcane.Errorf(arcane.InvalidParams, "the compose file names the project %s, and Arcane lets the file win", after.model.Name).
			WithHint("Change its top-level name: with params.edits.")
	}
	var left []Target
	var names []string
	for _, old := range st.now.model.Volumes {
		if target := st.volumeNamed(old.Name); target.ID != "" && !slices.Contains(after.model.Volumes, old) {
			left, names = append(left, target), append(names, old.Name)
		}
	}
	switch {
	case left == nil:
	case movesVolumes.In(st.dialect):
		change.Effects = append(change.Effects, Effect{Operation: "volume.delete", Targets: left, Extra: true})
		change.Risks = append(change.Risks, "Arcane may move these volumes to new names; any that it leaves, the project no longer uses: "+strings.Join(names, ", "))
	default:
		change.Risks = append(change.Risks, "the project will start with empty volumes; to keep the data, give each its old name: in the compose file: "+strings.Join(names, ", "))
	}
	return st.checkNameFree(after)
}

func (st *stack) saveRequest(body projectBody) arcane.Request {
	return updateProjectRoute.At(st.session.Env.ID, st.ID).With(body)
}

// save writes the body that makes the files want, and returns them as Arcane
// stored them: it rebuilds the .env of a project that GitOps once managed.
func (st *stack) save(ctx context.Context, w *arcane.Writer, body projectBody, want history.Files) (history.Files, error) {
	reply, err := w.Send(ctx, st.saveRequest(body))
	var stored history.Files
	if err == nil && body.Env != nil && reply.Decode(&stored) == nil && stored.Env != "" {
		want.Env = stored.Env
	}
	return want, err
}
