package meta

import (
	"context"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

// StatusOperations returns the declarations of this file.
func StatusOperations() []*op.Operation {
	return []*op.Operation{op.NewRead(op.Spec{
		Name:    "status",
		Summary: "Check that Arcane answers and takes our key, and show its version and what you may do.",
	}, status)}
}

// tested says how far each dialect has been proven.
var tested = arcane.By[string]{
	arcane.V1: "run against a real Arcane 1.20.0",
	arcane.V2: "checked against Arcane's API documents only",
}

type statusResult struct {
	// Status is ok, or degraded when reads work and writes would not.
	Status string `json:"status"`
	op.Self
	Arcane struct {
		Version string `json:"version"`
		Dialect string `json:"dialect"`
		Tested  string `json:"tested"`
	} `json:"arcane"`
	Environments    []string                 `json:"environments,omitempty"`
	Unfinished      []stack.UnfinishedChange `json:"unfinished,omitempty"`
	UnfinishedPlans []op.PlanSummary         `json:"unfinishedPlans,omitempty"`
	Warnings        []string                 `json:"warnings,omitempty"`
}

func status(ctx context.Context, s *op.Session, _ string, _ op.NoParams) (any, error) {
	out := statusResult{Status: "ok", Self: s.Caller.Self()}
	version, err := s.Arcane.Detect(ctx)
	var envs []op.Environment
	if err == nil {
		envs, err = s.Caller.Environments(ctx)
	}
	switch {
	case err == nil:
	case arcane.AsError(err).Status == 403:
		envs = op.Filter([]op.Environment{{ID: arcane.LocalEnv}}, s.Caller.Sees)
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
	if out.Unfinished, err = stack.Unfinished(ctx, s, envs); err != nil {
		out.Warnings = append(out.Warnings, "the history of changes cannot be read: "+err.Error())
	}
	if s.Engine != nil {
		out.addState(s)
	}
	return out, nil
}

// addState adds what the state folder says: whether it can be written, and the plans that are unfinished.
func (out *statusResult) addState(s *op.Session) {
	if err := s.Engine.CheckState(); err != nil {
		out.Status = "degraded"
		out.Warnings = append(out.Warnings, "writes will be refused, because "+err.Error()+"; the operator should run rarcane doctor")
	}
	if s.Caller.Allow("plan.list") != nil {
		return
	}
	plans, err := s.Engine.Plans()
	if out.UnfinishedPlans = op.Filter(plans, func(p op.PlanSummary) bool { return p.Unfinished }); err != nil {
		out.Warnings = append(out.Warnings, "not every plan can be read: "+err.Error())
	}
}
