package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	listContainersRoute = renamed("GET", "/containers?includeInternal={all}", "/containers?includeInternal={all}&includeHidden={all}")
	getContainerRoute   = onHost("GET", "/containers/{id}")
)

// knownLabels are the labels that rarcane acts on.
type knownLabels struct {
	Project  string `json:"com.docker.compose.project"`
	Service  string `json:"com.docker.compose.service"`
	Arcane   string `json:"com.getarcaneapp.arcane"`
	Agent    string `json:"com.getarcaneapp.arcane.agent"`
	Internal string `json:"com.getarcaneapp.internal.resource"`
}

// isArcane reports whether the container is Arcane itself, or its agent.
func (l knownLabels) isArcane() bool {
	return l.Arcane != "" && l.Arcane != "false" || l.Agent != "" && l.Agent != "false"
}

// isHelper reports whether Arcane made the thing for its own work, such as browsing a volume.
func (l knownLabels) isHelper() bool { return l.Internal == "true" }

type containerPort struct {
	IP      string `json:"ip"`
	Private int    `json:"privatePort"`
	Public  int    `json:"publicPort"`
	Type    string `json:"type"`
}

// publishedPorts writes ports as "8080:80", with the address and protocol
// where they are not the usual ones.
func publishedPorts(ports []containerPort) []string {
	var out []string
	for _, p := range ports {
		if p.Public == 0 {
			continue
		}
		text := fmt.Sprintf("%d:%d", p.Public, p.Private)
		if p.IP != "" && p.IP != "0.0.0.0" && p.IP != "::" {
			text = p.IP + ":" + text
		}
		if p.Type != "tcp" {
			text += "/" + p.Type
		}
		out = append(out, text)
	}
	slices.Sort(out)
	return slices.Compact(out)
}

type containerMount struct {
	Type        string `json:"type"`
	Name        string `json:"name"`
	Source      string `json:"source"`
	Destination string `json:"destination"`
	RW          bool   `json:"rw"`
}

// A listedContainer is the part of a row of Arcane's list that container.list shows.
type listedContainer struct {
	ID    string   `json:"id"`
	Names []string `json:"names"`
	Image string   `json:"image"`
	State string   `json:"state"`
	// Status is Docker's phrase, such as "Up 2 hours (healthy)" or "Exited (3) 1 minute ago".
	Status     string          `json:"status"`
	Ports      []containerPort `json:"ports"`
	Labels     knownLabels     `json:"labels"`
	UpdateInfo struct {
		HasUpdate bool `json:"hasUpdate"`
	} `json:"updateInfo"`
}

// A containerSummary adds what the container uses.
type containerSummary struct {
	listedContainer
	ImageID         string           `json:"imageId"`
	Mounts          []containerMount `json:"mounts"`
	NetworkSettings struct {
		Networks map[string]struct{} `json:"networks"`
	} `json:"networkSettings"`
}

func (c listedContainer) name() string {
	if len(c.Names) == 0 {
		return shortID(c.ID)
	}
	return strings.TrimPrefix(c.Names[0], "/")
}

func (c containerSummary) identity() (string, []string) { return c.ID, []string{c.name()} }

// isActive reports whether the container has a process, or is about to.
func (c containerSummary) isActive() bool { return isActive(c.State) }

func isActive(state string) bool {
	return state == "running" || state == "restarting" || state == "paused"
}

func (c containerSummary) target(s *Session) Target {
	return containerTarget(s, c.ID, c.name(), c.Labels)
}

func containerTarget(s *Session, id, name string, labels knownLabels) Target {
	target := s.target("container", id, name, labels.Project)
	target.Arcane = labels.isArcane()
	return target
}

// allContainers returns every container by name, those that Arcane hides too.
func allContainers(ctx context.Context, s *Session) ([]containerSummary, error) {
	all, err := getAll[containerSummary](ctx, s.Arcane, listContainersRoute.At(s.Env.ID, "true", "true"))
	slices.SortFunc(all, func(a, b containerSummary) int { return strings.Compare(a.name(), b.name()) })
	return all, err
}

// A container is Arcane's record of one container.
type container struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Image   string `json:"image"`
	ImageID string `json:"imageId"`
	Created string `json:"created"`
	State   struct {
		// Status tells the truth; Arcane's running flag is true in a crash loop.
		Status     string `json:"status"`
		ExitCode   int    `json:"exitCode"`
		StartedAt  string `json:"startedAt"`
		FinishedAt string `json:"finishedAt"`
		Health     struct {
			Status string `json:"status"`
			Log    []struct {
				ExitCode int    `json:"exitCode"`
				Output   string `json:"output"`
			} `json:"log"`
		} `json:"health"`
	} `json:"state"`
	Config struct {
		Env []string `json:"env"`
		Cmd []string `json:"cmd"`
	} `json:"config"`
	HostConfig struct {
		RestartPolicy string `json:"restartPolicy"`
		Privileged    bool   `json:"privileged"`
		AutoRemove    bool   `json:"autoRemove"`
	} `json:"hostConfig"`
	NetworkSettings struct {
		Networks map[string]struct {
			IPAddress string `json:"ipAddress"`
		} `json:"networks"`
	} `json:"networkSettings"`
	Ports  []containerPort  `json:"ports"`
	Mounts []containerMount `json:"mounts"`
	Labels knownLabels      `json:"labels"`
}

func (c container) target(s *Session) Target { return containerTarget(s, c.ID, c.Name, c.Labels) }

// findContainer returns the container that ref names, in one request when it
// exists, and has the call mask that container's secrets.
func findContainer(ctx context.Context, s *Session, ref string) (record[container], error) {
	found, err := getRecord[container](ctx, s, getContainerRoute.At(s.Env.ID, ref))
	found.value.Name = strings.TrimPrefix(found.value.Name, "/")
	if err == nil && (found.value.Name == ref || len(ref) >= minPrefix) {
		s.Caller.Hide(found.value.Config.Env)
		return found, nil
	}
	if err != nil && !arcane.Is(err, arcane.NotFound) {
		return found, err
	}
	// Arcane answers 404 for any failure to inspect, so the list decides.
	all, listErr := allContainers(ctx, s)
	if listErr != nil {
		return found, listErr
	}
	if _, pickErr := pick("container", ref, all); pickErr != nil {
		return found, pickErr
	}
	return found, arcane.Errorf(arcane.UpstreamError, "Arcane lists %q but cannot inspect it: %v", ref, err).WithHint("Call again.")
}

// inspect reads several containers, and has the call mask their secrets. It
// leaves out one that is gone by the time it is asked for.
func inspect(ctx context.Context, s *Session, listed []containerSummary) ([]container, error) {
	seen, errs, tasks := make([]container, len(listed)), make([]error, len(listed)), make([]func(), len(listed))
	for i, c := range listed {
		tasks[i] = func() {
			if seen[i], errs[i] = arcane.Get[container](ctx, s.Arcane, getContainerRoute.At(s.Env.ID, c.ID)); arcane.Is(errs[i], arcane.NotFound) {
				errs[i] = nil
			}
			seen[i].Name = c.name()
			s.Caller.Hide(seen[i].Config.Env)
		}
	}
	together(tasks...)
	return slices.DeleteFunc(seen, func(c container) bool { return c.ID == "" }), cmp.Or(errs...)
}

// healthOutput returns what the last health check of an unhealthy container said.
func (c container) healthOutput() string {
	checks := c.State.Health.Log
	if c.state().Health != "unhealthy" || len(checks) == 0 {
		return ""
	}
	last := checks[len(checks)-1]
	return strings.TrimSpace(fmt.Sprintf("exit %d %s", last.ExitCode, plainText(last.Output)))
}
