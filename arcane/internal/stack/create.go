package stack

import (
	"context"
	"slices"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// CreateRoute makes a project, and deploys nothing.
var CreateRoute = op.OnHost("POST", "/projects")

// Placeholder returns files for a project whose own cannot be saved yet. Arcane checks a compose
// file against the files that it names, and those can be written only into a project that exists.
func Placeholder() history.Files { return history.Files{Compose: "services: {}\n"} }

// CreateRequest returns the request that makes a project with these files.
func CreateRequest(s *op.Session, name string, files history.Files) arcane.Request {
	body := BodyBetween(name, history.Files{}, files)
	return CreateRoute.At(s.Env.ID).With(arcane.By[any]{
		arcane.V1:  body,
		arcane.V28: arcane.Form{"project": body, "manifest": map[string][]string{"fileChanges": {}}},
	})
}

// rediscoveryPatience is how long Arcane may take to find a folder that it has no project for.
const rediscoveryPatience = 15 * time.Second

// Create sends a CreateRequest, and returns the project as Arcane then lists it. A scan of the projects
// folder that falls into the request drops the new project, and the next one adds it under another id.
func Create(ctx context.Context, s *op.Session, w *arcane.Writer, req arcane.Request) (inventory.Project, error) {
	made, err := op.SendFor[inventory.Project](ctx, w, req)
	if err != nil {
		return made, err
	}
	for began := time.Now(); ; {
		all, err := inventory.AllProjects(ctx, s)
		if i := slices.IndexFunc(all, func(p inventory.Project) bool { return p.Path == made.Path }); err == nil && i >= 0 {
			return all[i], nil
		}
		if time.Since(began) > rediscoveryPatience || !op.Sleep(ctx, time.Second) {
			return made, arcane.Errorf(arcane.OutcomeUnknown, "Arcane made project %s, but does not list it", made.Name)
		}
	}
}
