package stack

import (
	"slices"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// PulledImages returns the references that a pull of the project fetches.
func (b Blueprint) PulledImages() []string {
	var refs []string
	for _, service := range b.Model.Services {
		if !service.Build && len(service.Profiles) == 0 {
			refs = append(refs, service.Image)
		}
	}
	return op.Distinct(refs)
}

// A Blueprint is one version of a project's files, and what they would deploy.
type Blueprint struct {
	history.Files
	Source compose.Files
	// Model holds only the name when the files are invalid.
	Model   compose.Project
	Invalid error
}

// declaredNameWins says whether a compose file's own name: replaces the project's.
var declaredNameWins = arcane.By[bool]{arcane.V2: true}

func NewBlueprint(d arcane.Dialect, name, dir string, files history.Files) Blueprint {
	b := Blueprint{Files: files, Source: compose.Files{
		Name: name, Dir: dir, Compose: files.Compose, Override: files.Override, Env: files.Env, DeclaredNameWins: declaredNameWins.In(d),
	}}
	model, err := compose.Load(b.Source)
	if err != nil {
		model = &compose.Project{Name: inventory.ComposeName(name), Partial: true}
	}
	b.Model, b.Invalid = *model, err
	return b
}

// names returns the Compose name that the files deploy under, and those that
// another Arcane version or the compose command would take from them.
func (b Blueprint) names() []string {
	env, _ := compose.ParseEnv(b.Env)
	return op.Distinct([]string{b.Model.Name, inventory.ComposeName(b.Source.Name), b.Model.DeclaredName, inventory.ComposeName(env["COMPOSE_PROJECT_NAME"])})
}

func (b Blueprint) Service(name string) (compose.Service, bool) {
	i := slices.IndexFunc(b.Model.Services, func(service compose.Service) bool { return service.Name == name })
	if i < 0 {
		return compose.Service{}, false
	}
	return b.Model.Services[i], true
}

// Deployed returns the names of the services that a deploy starts. Arcane activates no profile.
func (b Blueprint) Deployed() []string {
	var names []string
	for _, service := range b.Model.Services {
		if len(service.Profiles) == 0 && service.Replicas > 0 {
			names = append(names, service.Name)
		}
	}
	return names
}
