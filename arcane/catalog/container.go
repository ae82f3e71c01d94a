package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/mask"
	"github.com/tidwall/gjson"
)

func init() {
	web := Example{ID: "shop-web-1"}
	confirmed := Example{ID: "shop-web-1", Params: `{"confirm":true}`}
	register(
		list(Operation{
			Name: "container.list", Summary: "List containers.", Env: Required, Route: listContainersRoute,
			Example: Example{Params: `{"state":"running"}`},
		}, listContainers),
		read(Operation{
			Name: "container.get", Summary: "Show a container's state, ports, mounts and settings.",
			Env: Required, ID: Required, Route: getContainerRoute, Example: web,
		}, getContainer),
		write(Operation{
			Name: "container.start", Summary: "Start a container.",
			Env: Required, ID: Required, Route: switchContainerRoute("start"), Gentle: true, Example: Example{ID: "svc-04"},
		}, switchContainer("start")),
		write(Operation{
			Name: "container.stop", Summary: "Stop a container.",
			Class: Destroy, Env: Required, ID: Required, Route: switchContainerRoute("stop"), Example: confirmed,
		}, switchContainer("stop")),
		write(Operation{
			Name: "container.restart", Summary: "Restart a container.",
			Class: Destroy, Env: Required, ID: Required, Route: switchContainerRoute("restart"), Example: confirmed,
		}, switchContainer("restart")),
		write(Operation{
			Name: "container.create", Summary: "Create and start a container that belongs to no project.",
			Env: Required, Route: createContainerRoute, Implies: []string{"container.start"},
			Example: Example{Params: `{"name":"hello","image":"localhost:5000/demo/busybox:1","ports":{"80":"8090"}}`},
		}, createContainer),
		write(Operation{
			Name: "container.update", Summary: "Pull a container's image, and recreate it if the image is new.",
			Class: Destroy, Env: Required, ID: Required, Route: updateContainerRoute, Implies: []string{"container.redeploy"},
			Example: Example{ID: "outdated", Params: `{"confirm":true}`},
		}, updateContainer),
		write(Operation{
			Name: "container.redeploy", Summary: "Pull a container's image and recreate it.",
			Class: Destroy, Env: Required, ID: Required, Route: redeployContainerRoute, Implies: []string{"image.pull", "container.restart"},
			Example: Example{ID: "svc-02", Params: `{"confirm":true}`},
		}, redeployContainer),
		write(Operation{
			Name: "container.delete", Summary: "Remove a container. Its volumes stay unless asked.",
			Class: Destroy, Env: Required, ID: Required, Route: deleteContainerRoute, Example: Example{ID: "svc-24", Params: `{"confirm":true}`},
		}, deleteContainer),
		read(Operation{
			Name: "container.stats", Summary: "Count containers; with an id, show that one's CPU and memory.",
			Env: Required, ID: Optional, Route: countContainersRoute, Example: web,
		}, containerStats),
		read(Operation{
			Name: "container.logs", Summary: "Show or search a container's last log lines.",
			Env: Required, ID: Required, Route: logsRoute, Rest: restOfLogs, Example: Example{ID: "chatty", Params: `{"grep":"error"}`},
		}, containerLogs),
	)
}

type containerRow struct {
	Name    string   `json:"name"`
	ID      string   `json:"id"`
	State   string   `json:"state"`
	Status  string   `json:"status,omitempty"`
	Image   string   `json:"image"`
	Project string   `json:"project,omitempty"`
	Ports   []string `json:"ports,omitempty"`
	Update  bool     `json:"hasUpdate,omitzero"`
}

func (r containerRow) key() string { return r.Name }

type listContainersParams struct {
	State   string `json:"state" doc:"keep those in this state" enum:"running,restarting,paused,exited,created,dead"`
	Project string `json:"project" doc:"keep those of this Compose project"`
}

func listContainers(ctx context.Context, s *Session, _ string, p listContainersParams) ([]record[containerRow], error) {
	records, err := getRecords[listedContainer](ctx, s, listContainersRoute.At(s.Env.ID, "", ""))
	for i, r := range records {
		// A row lacks the environment, by which a secret in its command would be known.
		if command := gjson.GetBytes(r.whole, "command"); command.Str != "" && s.Mask != nil {
			records[i].whole = slices.Concat(r.whole[:command.Index], arcane.Encode(mask.Placeholder), r.whole[command.Index+len(command.Raw):])
		}
	}
	return rowsOf(records, func(c listedContainer) (containerRow, bool) {
		row := containerRow{
			Name: c.name(), ID: shortID(c.ID), State: c.State, Image: c.Image,
			Project: c.Labels.Project, Ports: publishedPorts(c.Ports), Update: c.UpdateInfo.HasUpdate,
		}
		if !strings.EqualFold(c.Status, c.State) {
			row.Status = c.Status
		}
		return row, (p.State == "" || p.State == c.State) && (p.Project == "" || p.Project == row.Project)
	}), err
}

// containerState is the state that a container is really in.
type containerState struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Health   string `json:"health,omitempty"`
	ExitCode *int   `json:"exitCode,omitzero"`
}

func (c container) state() containerState {
	out := containerState{Name: c.Name, State: c.State.Status}
	switch out.State {
	case "exited", "restarting", "dead":
		out.ExitCode = &c.State.ExitCode
	case "running":
		out.Health = c.State.Health.Status
	}
	return out
}

type containerDetail struct {
	containerState
	ID         string            `json:"id"`
	Image      string            `json:"image"`
	Project    string            `json:"project,omitempty"`
	Service    string            `json:"service,omitempty"`
	Started    string            `json:"started,omitempty"`
	Restart    string            `json:"restartPolicy,omitempty"`
	Privileged bool              `json:"privileged,omitzero"`
	Cmd        []string          `json:"cmd,omitempty"`
	Ports      []string          `json:"ports,omitempty"`
	Mounts     []string          `json:"mounts,omitempty"`
	Networks   map[string]string `json:"networks,omitempty"`
	Env        []string          `json:"env,omitempty"`
}

func getContainer(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	found, err := findContainer(ctx, s, ref)
	c := found.value
	if err == nil && c.Labels.Project != "" && s.Mask != nil {
		// Compose may have put a secret from .env into its command or labels alone.
		if project, err := findProject(ctx, s, c.Labels.Project); err == nil {
			_, _ = readProjectText(ctx, s, project.ID) // Without it the usual masking stands.
		}
	}
	out := containerDetail{
		containerState: c.state(), ID: shortID(c.ID), Image: c.Image, Project: c.Labels.Project, Service: c.Labels.Service,
		Started: shortTime(c.State.StartedAt), Restart: c.HostConfig.RestartPolicy, Privileged: c.HostConfig.Privileged,
		Cmd: c.Config.Cmd, Ports: publishedPorts(c.Ports), Networks: map[string]string{}, Env: c.Config.Env,
	}
	for _, m := range c.Mounts {
		mount := cmp.Or(m.Name, m.Source, m.Type) + ":" + m.Destination
		if !m.RW {
			mount += ":ro"
		}
		out.Mounts = append(out.Mounts, mount)
	}
	slices.Sort(out.Mounts)
	for name, network := range c.NetworkSettings.Networks {
		out.Networks[name] = network.IPAddress
	}
	return detail{out, found.whole}, err
}

// switchContainerRoute is for start, stop or restart.
func switchContainerRoute(action string) arcane.Route {
	return renamed("POST", "/containers/{id}/"+action, "/containers/{id}?action="+action)
}

type switchPreview struct {
	Action string `json:"action"`
	containerState
}

func switchContainer(action string) func(context.Context, *Session, string, noParams) (*Change, error) {
	return func(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
		found, err := findContainer(ctx, s, ref)
		if err != nil {
			return nil, err
		}
		c := found.value
		req := switchContainerRoute(action).At(s.Env.ID, c.ID)
		change := &Change{
			Targets:  []Target{c.target(s)},
			Preview:  switchPreview{action, c.state()},
			Requests: []arcane.Request{req},
			Settle:   s.nextCall("container.get", c.Name),
			Run: func(ctx context.Context, w *arcane.Writer) (any, error) {
				if _, err := w.Send(ctx, req); err != nil {
					return nil, err
				}
				return observeContainer(ctx, s, c.ID, c.Name, action != "stop"), nil
			},
		}
		if action == "stop" {
			c.judgeStop(s, change)
		}
		return change, nil
	}
}

// judgeStop adds to a change what else goes when the container stops.
func (c container) judgeStop(s *Session, change *Change) {
	if !c.HostConfig.AutoRemove {
		return
	}
	change.Effects = append(change.Effects, Effect{Operation: "container.delete", Targets: []Target{c.target(s)}})
	change.Risks = append(change.Risks, "Docker removes "+c.Name+", and any anonymous volume of it, when it stops")
	if c.anonymousVolumes() != nil {
		change.Effects = append(change.Effects, c.volumeDeletion(s))
	}
}

// observed is a container's state after a write, with a warning when that is
// not what the write was for.
type observed struct {
	containerState
	Warning string `json:"warning,omitempty"`
}

func observeContainer(ctx context.Context, s *Session, id, name string, wantRunning bool) observed {
	c, err := arcane.Get[container](ctx, s.Arcane, getContainerRoute.At(s.Env.ID, id))
	out := observed{containerState: c.state()}
	out.Name = name
	switch {
	case arcane.Is(err, arcane.NotFound):
		out.State = "removed"
	case err != nil:
		out.State = "unknown"
		out.Warning = "Its state could not be read afterwards (" + arcane.AsError(err).Message + "). Call " + s.nextCall("container.get", name)
	case wantRunning != (out.State == "running") || out.Health == "unhealthy":
		out.Warning = "It is " + cmp.Or(out.Health, out.State) + " now. Call " + s.nextCall("diagnose.container", name)
	}
	return out
}
