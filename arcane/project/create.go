package project

import (
	"context"
	"slices"
	"time"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
)

// CreateRoute makes a project, and deploys nothing.
var CreateRoute = op.OnHost("POST", "/projects")

// Placeholder returns files for a project whose own cannot be saved yet. Arcane checks a compose
// file against the files that it names, and those can be written only into a project that exists.
func Placeholder() Files { return Files{Compose: "services: {}\n"} }

// CreateRequest returns the request that makes a project with these files.
func CreateRequest(s *op.Session, name string, files Files) client.Request {
	body := BodyBetween(name, Files{}, files)
	return CreateRoute.At(s.Env.ID).With(client.By[any]{
		client.V1:  body,
		client.V28: client.Form{"project": body, "manifest": map[string][]string{"fileChanges": {}}},
	})
}

// A new project is looked for once a second, so many times in all, and a scan is caused after every so many.
const looksForNewProject, looksForEachScan = 20, 5

// Create sends a CreateRequest, and returns the project as Arcane then lists it. A scan of the projects
// folder that falls into the request drops the new project, and the next one adds it under another id.
func Create(ctx context.Context, s *op.Session, w *client.Writer, req client.Request) (inventory.Project, error) {
	made, err := op.SendFor[inventory.Project](ctx, w, req)
	if err != nil {
		return made, err
	}
	for look := 1; ; look++ {
		all, err := inventory.AllProjects(ctx, s)
		if i := slices.IndexFunc(all, func(p inventory.Project) bool { return p.Path == made.Path }); err == nil && i >= 0 {
			return all[i], nil
		}
		if look == looksForNewProject || !op.Sleep(ctx, time.Second) {
			return made, client.Errorf(client.OutcomeUnknown, "Arcane made project %s, but does not list it", made.Name)
		}
		if err == nil && look%looksForEachScan == 0 {
			causeScan(ctx, s, w)
		}
	}
}

// causeScan makes an empty project and removes it. Arcane scans only when a project's file changes,
// and can miss the first files of a new folder. The next look shows whether this has worked.
func causeScan(ctx context.Context, s *op.Session, w *client.Writer) {
	_ = helper.Do(ctx, s, w, "a scan", "the projects folder", func(k *helper.Work) error {
		name, err := k.ScratchProject()
		if err == nil {
			_, err = w.Send(ctx, CreateRequest(s, name, Placeholder()))
		}
		return err
	})
}
