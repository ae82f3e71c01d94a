package stack

import (
	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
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
