package container

import (
	"cmp"
	"context"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

// These take the id: by name, an update finds nothing and a redeploy strands the container under another name.
var (
	updateContainerRoute   = op.OnHost("POST", "/containers/{id}/update")
	redeployContainerRoute = op.OnHost("POST", "/containers/{id}/redeploy")
)

// replacement is the change that pulls a container's image and recreates it.
func replacement(ctx context.Context, s *op.Session, ref string, route arcane.Route) (inventory.Container, *op.Change, error) {
	found, err := inventory.FindContainer(ctx, s, ref)
	c := found.Value
	change := &op.Change{
		Targets: []op.Target{c.Target(s)}, Requests: []arcane.Request{route.At(s.Env.ID, c.ID)}, FindOut: s.NextCall("container.get", c.Name),
		Preview: struct {
			inventory.ContainerState
			Pulls string `json:"pulls"`
		}{c.Summary(), c.Image},
	}
	if names := c.AnonymousVolumes(); names != nil && c.Labels.Project == "" {
		change.Risks = []string{"the new container may start without the data in these anonymous volumes: " + strings.Join(names, ", ")}
	}
	if err != nil || c.Labels.Project == "" {
		return c, change, err
	}
	// Arcane hands a project's container to Compose, which deploys it, and what it depends on, as the files now say.
	projects, err := inventory.AllProjects(ctx, s)
	for _, p := range op.Filter(projects, func(p inventory.Project) bool { return inventory.ComposeName(p.Name) == c.Labels.Project }) {
		st, err := stack.OpenAmong(ctx, s, projects, p)
		if err != nil {
			return c, change, err
		}
		change.Effects = append(change.Effects, op.RedeploysProject.On(st.Targets(st.Current)...))
		change.Basis += stack.RevisionOf(s, st.Current.Files)
	}
	return c, change, err
}

func redeployContainer(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (*op.Change, error) {
	c, change, err := replacement(ctx, s, ref, redeployContainerRoute)
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		if _, err := w.Send(ctx, change.Requests[0]); err != nil {
			return nil, err
		}
		return observeContainer(ctx, s, c.Name, c.Name, c.State.Status == "running"), nil
	}
	return change, err
}

// updaterReport is Arcane's answer to an update. It fills Error for a harmless skip too.
type updaterReport struct {
	Failed int `json:"failed"`
	Items  []struct {
		Status string `json:"status"`
		Error  string `json:"error"`
	} `json:"items"`
}

type updatedContainer struct {
	observed
	Updated bool   `json:"updated"`
	Reason  string `json:"reason,omitempty"`
}

func updateContainer(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (*op.Change, error) {
	c, change, err := replacement(ctx, s, ref, updateContainerRoute)
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		report, err := op.SendFor[updaterReport](ctx, w, change.Requests[0])
		if err != nil {
			return nil, err
		}
		var out updatedContainer
		failed := report.Failed > 0 || len(report.Items) == 0
		for _, item := range report.Items {
			out.Updated, out.Reason = out.Updated || item.Status == "updated", cmp.Or(item.Error, out.Reason)
			failed = failed || item.Status == "failed"
		}
		if failed {
			return nil, arcane.Failure(out.Reason)
		}
		out.observed = observeContainer(ctx, s, c.Name, c.Name, out.Updated || c.State.Status == "running")
		return out, nil
	}
	return change, err
}
