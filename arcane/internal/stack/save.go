package stack

import (
	"context"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
)

var (
	UpdateProjectRoute = arcane.Route{arcane.V1: "PUT /environments/{env}/projects/{id}", arcane.V3: "PATCH /agents/{env}/projects/{id}"}
)

// ProjectBody is the body of a create or an update. Arcane keeps a file that is left out.
type ProjectBody struct {
	Name     string  `json:"name,omitzero"`
	Compose  *string `json:"composeContent,omitzero"`
	Env      *string `json:"envContent,omitzero"`
	Override *string `json:"overrideContent,omitzero"`
}

// BodyBetween holds only the files that differ, so that the others keep their bytes.
func BodyBetween(name string, before, after history.Files) ProjectBody {
	changed := func(was, is string) *string {
		if was == is {
			return nil
		}
		return &is
	}
	return ProjectBody{name, changed(before.Compose, after.Compose), changed(before.Env, after.Env), changed(before.Override, after.Override)}
}

func (st *Stack) SaveRequest(body ProjectBody) arcane.Request {
	return UpdateProjectRoute.At(st.Session.Env.ID, st.ID).With(body)
}

// Save writes the body that makes the files want, and returns them as Arcane
// stored them: it rebuilds the .env of a project that GitOps once managed.
func (st *Stack) Save(ctx context.Context, w *arcane.Writer, body ProjectBody, want history.Files) (history.Files, error) {
	reply, err := w.Send(ctx, st.SaveRequest(body))
	var stored history.Files
	if err == nil && body.Env != nil && reply.Decode(&stored) == nil && stored.Env != "" {
		want.Env = stored.Env
	}
	return want, err
}
