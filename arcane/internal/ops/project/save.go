package project

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

var createProjectRoute = op.OnHost("POST", "/projects")

type createProjectParams struct {
	Name           string            `json:"name" doc:"the project's name" required:"true" max:"100"`
	ComposeContent string            `json:"composeContent" doc:"the compose file" required:"true"`
	EnvContent     string            `json:"envContent" doc:"the .env file"`
	Env            map[string]string `json:"env" doc:".env keys to set"`
}

func (p *createProjectParams) Check() error { return stack.CheckProjectName(p.Name) }

type createdProject struct {
	Name     string   `json:"name"`
	ID       string   `json:"id,omitempty"`
	Services []string `json:"services"`
	op.Advice
}

func createProject(ctx context.Context, s *op.Session, _ string, p createProjectParams) (*op.Change, error) {
	st, err := stack.OpenAmong(ctx, s, nil, inventory.Project{Name: p.Name})
	if err != nil {
		return nil, err
	}
	if root := inventory.ProjectsFolder(st.Host.Projects); root != "" {
		st.Path = path.Join(root, p.Name)
	}
	files, err := st.Edited(&stack.EditParams{ComposeContent: &p.ComposeContent, EnvContent: &p.EnvContent, Env: p.Env})
	if err != nil {
		return nil, err
	}
	after := st.WithFiles(files)
	if after.Invalid != nil {
		return nil, st.InvalidFiles(after.Invalid)
	}
	if err := st.CheckNameFree(after); err != nil {
		return nil, err
	}
	body := stack.BodyBetween(p.Name, history.Files{}, files)
	req := createProjectRoute.At(s.Env.ID).With(arcane.By[any]{
		arcane.V1:  body,
		arcane.V28: arcane.Form{"project": body, "manifest": map[string][]string{"fileChanges": {}}},
	})
	change := &op.Change{
		Targets: st.Targets(after), Risks: st.Takeover(after),
		Preview: createdProject{Name: p.Name, Services: after.Deployed()}, Requests: []arcane.Request{req}, FindOut: st.NextCall("project.get"),
		Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
			reply, err := w.Send(ctx, req)
			if err != nil {
				return nil, err
			}
			made := inventory.Project{Name: p.Name}
			_ = reply.Decode(&made) // It is saved either way; Arcane 2 may have named it after the file.
			out := createdProject{Name: made.Name, ID: made.ID, Services: after.Deployed()}
			out.Suggest("Nothing runs yet.", s.NextCall("project.up", made.Name))
			return out, nil
		},
	}
	st.JudgeAccess(change, stack.Blueprint{}, after)
	return change, nil
}

type updateProjectParams struct {
	stack.EditParams
	Name string `json:"name" doc:"a new name; the project must be down" max:"100"`
}

func (p *updateProjectParams) Check() error {
	switch {
	case p.Name != "":
		return cmp.Or(stack.CheckProjectName(p.Name), p.EditParams.Check())
	case p.IsEmpty():
		return errors.New("give at least one of params.edits, env, unsetEnv, composeContent, envContent, overrideContent and name")
	}
	return p.EditParams.Check()
}

type updatedProject struct {
	Name        string `json:"name"`
	RenamedFrom string `json:"renamedFrom,omitempty"`
	Revision    string `json:"revision,omitempty"`
	stack.FileChanges
	op.Advice
}

func updateProject(ctx context.Context, s *op.Session, ref string, p updateProjectParams) (*op.Change, error) {
	st, err := stack.Open(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.CheckEditable(); err != nil {
		return nil, err
	}
	files, err := st.Edited(&p.EditParams)
	if err != nil {
		return nil, err
	}
	after := stack.NewBlueprint(st.Dialect, cmp.Or(p.Name, st.Name), st.Path, files)
	change, changes, err := st.Rewrite(after)
	if err != nil {
		return nil, err
	}
	out, body := updatedProject{Name: after.Source.Name, FileChanges: changes}, stack.BodyBetween("", st.Current.Files, files)
	if out.Name != st.Name {
		out.RenamedFrom, body.Name = st.Name, out.Name
	}
	if body.Name != "" || st.Current.Invalid == nil && after.Model.Name != st.Current.Model.Name {
		if err := judgeRename(st, change, after); err != nil {
			return nil, err
		}
	} else if after.Model.Name != st.Current.Model.Name {
		if err := st.CheckNameFree(after); err != nil {
			return nil, err
		}
	}
	change.Preview, change.FindOut = out, s.NextCall("project.compose", st.ID)
	if body == (stack.ProjectBody{}) {
		out.Revision, out.Hint = stack.RevisionOf(s, files), "The files already say this, so nothing was written."
		change.Run = func(context.Context, *arcane.Writer) (any, error) { return out, nil }
		return change, nil
	}
	change.Requests = []arcane.Request{st.SaveRequest(body)}
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		entry, err := st.Remember("project.update", changes.Names, nil)
		if err != nil {
			return nil, err
		}
		defer entry.Release()
		saved, err := st.Save(ctx, w, body, files)
		if changes.Names == nil || err != nil && !arcane.Is(err, arcane.OutcomeUnknown) {
			_ = entry.Discard() // If it stays, status shows it.
		} else {
			out.Warning = stack.HistoryWarning(entry.End(history.Saved))
		}
		if saved.Env != files.Env {
			out.Warn("Arcane merged the .env file with the one left by a GitOps sync.", s.NextCall("project.compose", out.Name))
		}
		out.Revision = stack.RevisionOf(s, saved)
		out.Suggest("Saved, not deployed.", s.NextCall("project.up", out.Name))
		return out, err
	}
	return change, nil
}

// movesVolumes says whether a rename copies the project's volumes to their new
// names and deletes the old ones.
var movesVolumes = arcane.By[bool]{arcane.V2: true}

// judgeRename adds to a change what it means that the project gets another name,
// whether from params or from a name: in its files.
func judgeRename(st *stack.Stack, change *op.Change, after stack.Blueprint) error {
	switch name := after.Source.Name; {
	case len(st.Containers) > 0:
		return arcane.Errorf(arcane.Conflict, "project %s must be down before it is renamed, or its containers would be left behind", st.Name).
			Suggest("Take it down first.", st.NextCall("project.down"))
	case name != st.Name && after.Model.Name != inventory.ComposeName(name):
		return arcane.Errorf(arcane.InvalidParams, "the compose file names the project %s, and Arcane lets the file win", after.Model.Name).
			WithHint("Change its top-level name: with params.edits.")
	}
	var left []op.Target
	var names []string
	for _, old := range st.Current.Model.Volumes {
		if target := st.VolumeNamed(old.Name); target.ID != "" && !slices.Contains(after.Model.Volumes, old) {
			left, names = append(left, target), append(names, old.Name)
		}
	}
	switch {
	case left == nil:
	case movesVolumes.In(st.Dialect):
		change.Effects = append(change.Effects, op.DeletesVolume.ExtraOn(left...))
		change.Risks = append(change.Risks, "Arcane may move these volumes to new names; any that it leaves, the project no longer uses: "+strings.Join(names, ", "))
	default:
		change.Risks = append(change.Risks, "the project will start with empty volumes; to keep the data, give each its old name: in the compose file: "+strings.Join(names, ", "))
	}
	return st.CheckNameFree(after)
}
