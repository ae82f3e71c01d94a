package catalog

import (
	"context"
	"slices"

	"github.com/rarcane-go/rarcane/arcane"
)

var buildProjectRoute = onHost("POST", "/projects/{id}/build")

// pulledImages returns the references that a pull of the project fetches.
func (b blueprint) pulledImages() []string {
	var refs []string
	for _, service := range b.model.Services {
		if !service.Build && len(service.Profiles) == 0 {
			refs = append(refs, service.Image)
		}
	}
	return distinct(refs)
}

func (st *stack) pullRequest() arcane.Request {
	return deployProjectRoute("pull").At(st.session.Env.ID, st.ID)
}

type pulledProject struct {
	Name   string   `json:"name"`
	Images []string `json:"images"`
	// Outdated are the containers that run another image than their reference now means.
	Outdated []string `json:"outdated,omitempty"`
	Hint     string   `json:"hint,omitempty"`
}

func pullProject(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.checkNotArchived(); err != nil {
		return nil, err
	}
	out := pulledProject{Name: st.Name, Images: st.now.pulledImages()}
	return &Change{
		Targets: st.reach(st.now), Preview: out, Requests: []arcane.Request{st.pullRequest()}, Settle: s.nextCall("image.list", ""),
		Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
			if err := w.Stream(ctx, st.pullRequest(), streamEnded); err != nil {
				return nil, err
			}
			images, err := allImages(ctx, s)
			for _, c := range st.containers {
				service, _ := st.now.service(c.Labels.Service)
				if id := imageIDOf(images, service.Image); id != "" && id != c.ImageID {
					out.Outdated = append(out.Outdated, c.name())
				}
			}
			if out.Outdated != nil || err != nil {
				out.Hint = "The containers still run what they ran. Call " + st.next("project.apply")
			}
			return out, nil
		},
	}, nil
}

// buildParams is also the request's body. It lacks push, which publishes the image.
type buildParams struct {
	Services []string `json:"services,omitempty" doc:"build only these services"`
}

type builtProject struct {
	Name     string   `json:"name"`
	Services []string `json:"services"`
	Hint     string   `json:"hint,omitempty"`
}

func buildProject(ctx context.Context, s *Session, ref string, p buildParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.checkNotArchived(); err != nil {
		return nil, err
	}
	var buildable []string
	for _, name := range st.now.deployed() {
		if service, _ := st.now.service(name); service.Build {
			buildable = append(buildable, name)
		}
	}
	out := builtProject{Name: st.Name, Services: buildable}
	if len(p.Services) > 0 {
		out.Services = p.Services
	}
	// Arcane passes over a service that it cannot build, and reports success.
	for _, name := range p.Services {
		if !slices.Contains(buildable, name) && !st.now.model.Partial {
			return nil, arcane.Errorf(arcane.NotFound, "project %s has no service %.64q with a build section", st.Name, name).
				WithHint("Leave params.services out to build all that have one.").With("candidates", buildable)
		}
	}
	req := buildProjectRoute.At(s.Env.ID, st.ID).With(p)
	change := &Change{
		Targets: st.reach(st.now), Basis: revisionOf(s, st.now.Files), Preview: out, Requests: []arcane.Request{req}, Settle: s.nextCall("image.list", ""),
		Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
			out.Hint = "Built, not deployed. Call " + st.next("project.up")
			if out.Services == nil && !st.now.model.Partial {
				out.Hint = "No service has a build section, so nothing was built. project.pull fetches images."
			}
			return out, w.Stream(ctx, req, streamEnded)
		},
	}
	st.judgeFirstDeploy(change)
	return change, nil
}
