package catalog

import (
	"cmp"
	"context"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
)

// These take the id: by name, an update finds nothing and a redeploy strands the container under another name.
var (
	updateContainerRoute   = onHost("POST", "/containers/{id}/update")
	redeployContainerRoute = onHost("POST", "/containers/{id}/redeploy")
	deleteContainerRoute   = onHost("DELETE", "/containers/{id}?force={force}&volumes={volumes}")
)

// anonymousVolumes returns the volumes that Docker made for the container alone.
func (c container) anonymousVolumes() []string {
	var names []string
	for _, m := range c.Mounts {
		if m.Type == "volume" && anonymousVolume.MatchString(m.Name) {
			names = append(names, m.Name)
		}
	}
	return names
}

func (c container) volumeDeletion(s *Session) Effect {
	deletion := Effect{Operation: "volume.delete", Extra: true}
	for _, name := range c.anonymousVolumes() {
		deletion.Targets = append(deletion.Targets, s.target("volume", name, name, c.Labels.Project))
	}
	return deletion
}

// replacement is the change that pulls a container's image and recreates it.
func replacement(ctx context.Context, s *Session, ref string, route arcane.Route) (container, *Change, error) {
	found, err := findContainer(ctx, s, ref)
	c := found.value
	change := &Change{
		Targets: []Target{c.target(s)}, Requests: []arcane.Request{route.At(s.Env.ID, c.ID)}, Settle: s.nextCall("container.get", c.Name),
		Preview: struct {
			containerState
			Pulls string `json:"pulls"`
		}{c.state(), c.Image},
	}
	if names := c.anonymousVolumes(); names != nil && c.Labels.Project == "" {
		change.Risks = []string{"the new container may start without the data in these anonymous volumes: " + strings.Join(names, ", ")}
	}
	if err != nil || c.Labels.Project == "" {
		return c, change, err
	}
	// Arcane hands a project's container to Compose, which deploys it, and what it depends on, as the files now say.
	projects, err := allProjects(ctx, s)
	for _, p := range keep(projects, func(p projectSummary) bool { return composeName(p.Name) == c.Labels.Project }) {
		st, err := stackOf(ctx, s, projects, p)
		if err != nil {
			return c, change, err
		}
		change.Effects = append(change.Effects, Effect{Operation: "project.redeploy", Targets: st.reach(st.now)})
		change.Basis += revisionOf(s, st.now.Files)
	}
	return c, change, err
}

func redeployContainer(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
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

func updateContainer(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	c, change, err := replacement(ctx, s, ref, updateContainerRoute)
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		report, err := sendFor[updaterReport](ctx, w, change.Requests[0])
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

type deleteContainerParams struct {
	Force   bool `json:"force" doc:"stop it first if it runs"`
	Volumes bool `json:"volumes" doc:"delete its anonymous volumes too"`
}

func deleteContainer(ctx context.Context, s *Session, ref string, p deleteContainerParams) (*Change, error) {
	found, err := findContainer(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	c := found.value
	out := struct {
		Name           string   `json:"name"`
		Was            string   `json:"was"`
		DeletesVolumes []string `json:"withVolumes,omitempty"`
	}{Name: c.Name, Was: c.State.Status}
	req := deleteContainerRoute.At(s.Env.ID, c.ID, ifSet(p.Force), ifSet(p.Volumes))
	change := &Change{Targets: []Target{c.target(s)}, Requests: []arcane.Request{req}, Settle: s.nextCall("container.get", c.Name)}
	if isActive(c.State.Status) {
		if !p.Force {
			return nil, arcane.Errorf(arcane.Conflict, "container %s is %s", c.Name, c.State.Status).WithHint("Stop it first, or set params.force.")
		}
		change.Effects = append(change.Effects, Effect{Operation: "container.stop", Targets: change.Targets})
	}
	if p.Volumes {
		out.DeletesVolumes, change.Effects = c.anonymousVolumes(), append(change.Effects, c.volumeDeletion(s))
	}
	change.Preview, change.Run = out, send(req, out)
	return change, nil
}
