package project

import (
	"context"
	"slices"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

func upProject(ctx context.Context, s *op.Session, ref string, p stack.DeployParams) (*op.Change, error) {
	return deployProject(ctx, s, ref, "up", p)
}

func redeployProject(ctx context.Context, s *op.Session, ref string, p stack.DeployParams) (*op.Change, error) {
	return deployProject(ctx, s, ref, "redeploy", p)
}

func deployProject(ctx context.Context, s *op.Session, ref, action string, p stack.DeployParams) (*op.Change, error) {
	st, err := stack.Open(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.CheckNotArchived(); err != nil {
		return nil, err
	}
	req := st.DeployRequest(action, p)
	images, err := inventory.AllImages(ctx, s)
	if err != nil {
		return nil, err
	}
	preview, effects := st.PlanDeploy(st.Current, p, images)
	if p.RemoveOrphans {
		effects = append(effects, op.DeletesContainer.On())
	}
	change := &op.Change{
		Targets: st.Targets(st.Current), Effects: effects, Basis: stack.RevisionOf(s, st.Current.Files),
		Preview: preview, Requests: []arcane.Request{req}, FindOut: st.NextCall("project.get"),
		Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
			out, err := st.Conclude(ctx, st.Current, w.Stream(ctx, req, stack.StreamEnded))
			if err == nil && action == "redeploy" && out.Warning == "" && !slices.ContainsFunc(out.Services, func(c stack.ServiceState) bool { return c.New }) {
				out.Hint = "No container was recreated, as no setting or image changed. Arcane hides a failed pull here; project.pull reports one, and params.forceRecreate recreates anyway."
			}
			return out, err
		},
	}
	st.JudgeFirstDeploy(change)
	return change, nil
}

func restartProject(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (*op.Change, error) {
	st, err := stack.Open(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if len(st.Containers) == 0 {
		return nil, arcane.Errorf(arcane.Conflict, "project %s is down, so there is nothing to restart", st.Name).Suggest("", st.NextCall("project.up"))
	}
	req := stack.SwitchProjectRoute("restart").At(s.Env.ID, st.ID)
	return &op.Change{
		Targets: st.Targets(st.Current), Requests: []arcane.Request{req}, FindOut: st.NextCall("project.get"),
		Preview: struct {
			Name     string   `json:"name"`
			Restarts []string `json:"restarts"`
		}{st.Name, inventory.ContainerNames(st.Containers)},
		Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
			if _, err := w.Send(ctx, req); err != nil {
				return nil, err
			}
			seen, err := st.Observe(ctx, st.Current)
			if err != nil {
				return stack.DeployedProject{Name: st.Name, Advice: st.Unobserved(err)}, nil
			}
			out := stack.DeployedProject{Name: st.Name, Services: st.StatesOf(seen)}
			faults := stack.Expectation{Blueprint: st.Current, Servers: st.Running()}.Faults(seen)
			if faults == nil {
				return out, nil
			}
			out.Warn(stack.DescribeFaults(faults)+".", st.NextCall("diagnose.project"))
			if slices.ContainsFunc(seen, func(c inventory.Container) bool { return c.State.Status == "running" }) {
				return out, nil
			}
			failure := st.NotWorking(faults)
			failure.Message = "project " + st.Name + " was restarted, but nothing runs: " + stack.DescribeFaults(faults)
			return nil, st.WithEvidence(ctx, failure, seen, faults)
		},
	}, nil
}
