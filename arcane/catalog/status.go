package catalog

import (
	"context"

	"github.com/rarcane-go/rarcane/arcane"
)

func init() {
	register(read(Operation{
		Name:    "status",
		Summary: "Check that Arcane answers and takes our key, and show its version and what you may do.",
	}, status))
}

// Self describes the daemon and the caller.
type Self struct {
	Version  string   `json:"version"`
	Caller   string   `json:"caller"`
	Scopes   []string `json:"scopes"`
	ReadOnly bool     `json:"readOnly,omitzero"`
	DryRun   bool     `json:"dryRun,omitzero"`
	// DefaultEnv is the environment of a call that names none.
	DefaultEnv string `json:"defaultEnv,omitempty"`
}

// tested says how far each dialect has been proven.
var tested = arcane.By[string]{
	arcane.V1: "run against a real Arcane 1.20.0",
	arcane.V2: "checked against Arcane's API documents only",
}

type statusResult struct {
	Status string `json:"status"`
	Self
	Arcane struct {
		Version string `json:"version"`
		Dialect string `json:"dialect"`
		Tested  string `json:"tested"`
	} `json:"arcane"`
	Environments []string           `json:"environments,omitempty"`
	Unfinished   []unfinishedChange `json:"unfinished,omitempty"`
	Warnings     []string           `json:"warnings,omitempty"`
}

func status(ctx context.Context, s *Session, _ string, _ noParams) (any, error) {
	out := statusResult{Status: "ok", Self: s.Caller.Self()}
	version, err := s.Arcane.Detect(ctx)
	var envs []Environment
	if err == nil {
		envs, err = s.Caller.Environments(ctx)
	}
	switch {
	case err == nil:
	case arcane.AsError(err).Status == 403:
		envs = keep([]Environment{{ID: arcane.LocalEnv}}, s.Caller.Sees)
		out.Warnings = append(out.Warnings, "the API key may not list environments, so envId takes only default")
	default:
		return nil, arcane.AsError(err).With("rarcane", out.Self)
	}

	out.Arcane.Version, out.Arcane.Dialect, out.Arcane.Tested = version.Name, version.Dialect.String(), tested.In(version.Dialect)
	if version.Warning != "" {
		out.Warnings = append(out.Warnings, version.Warning)
	}
	for _, env := range envs {
		out.Environments = append(out.Environments, env.Ref())
	}
	if out.Unfinished, err = unfinishedChanges(ctx, s, envs); err != nil {
		out.Warnings = append(out.Warnings, "the history of changes cannot be read: "+err.Error())
	}
	return out, nil
}
