package docker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
)

// UpOptions are the flags of compose up --wait.
type UpOptions struct {
	Only                         string // one service, or "" for all
	ForceRecreate, RemoveOrphans bool
	// Wait lets a little time pass, and reports whether to go on.
	Wait func() bool
}

// InProject lists the containers of a Compose project, optionally of one service.
func (e *Engine) InProject(project, service string) []*Container {
	return Filter(e.Containers, func(c *Container) bool {
		return c.Labels[ProjectLabel] == project && (service == "" || c.Labels[ServiceLabel] == service)
	})
}

// Up recreates the services whose settings or image changed, starts all, and waits until they run or are healthy.
// What happens after that moment is not its concern.
func (e *Engine) Up(p *types.Project, o UpOptions) error {
	if err := e.provision(p); err != nil {
		return err
	}
	for _, c := range e.InProject(p.Name, "") {
		if _, known := p.Services[c.Labels[ServiceLabel]]; !known && o.RemoveOrphans {
			e.Discard(c)
		}
	}
	order := startOrder(p, o.Only)
	for _, s := range order {
		if err := e.converge(p, s, o.ForceRecreate); err != nil {
			return err
		}
	}
	oneShot := map[string]bool{}
	for _, s := range order {
		for name, need := range s.DependsOn {
			if need.Condition == types.ServiceConditionStarted {
				continue
			}
			oneShot[name] = oneShot[name] || need.Condition == types.ServiceConditionCompletedSuccessfully
			if err := e.await(e.InProject(p.Name, name), oneShot[name], o.Wait); err != nil {
				return fmt.Errorf("dependency failed to start: %w", err)
			}
		}
		for _, c := range e.InProject(p.Name, s.Name) {
			if err := e.Start(c); err != nil {
				return err
			}
		}
	}
	for _, s := range order {
		if err := e.await(e.InProject(p.Name, s.Name), oneShot[s.Name], o.Wait); err != nil {
			return err
		}
	}
	return nil
}

func startOrder(p *types.Project, only string) []types.ServiceConfig {
	if only != "" {
		return []types.ServiceConfig{p.Services[only]}
	}
	var order []types.ServiceConfig
	seen := map[string]bool{}
	var visit func(names []string)
	visit = func(names []string) {
		for _, name := range names {
			if s, ok := p.Services[name]; ok && !seen[name] {
				seen[name] = true
				visit(slices.Sorted(maps.Keys(s.DependsOn)))
				order = append(order, s)
			}
		}
	}
	visit(p.ServiceNames())
	return order
}

func (e *Engine) provision(p *types.Project) error {
	for key, n := range p.Networks {
		if _, err := e.Network(n.Name); err == nil {
			continue
		}
		if n.External {
			return fmt.Errorf("network %s declared as external, but could not be found", n.Name)
		}
		labels := map[string]string{ProjectLabel: p.Name, "com.docker.compose.network": key}
		e.CreateNetwork(Network{Name: n.Name, Driver: n.Driver, Internal: n.Internal, Labels: labels})
	}
	for key, v := range p.Volumes {
		if _, err := e.Volume(v.Name); err != nil && v.External {
			return fmt.Errorf("external volume %q not found", v.Name)
		}
		labels := map[string]string{ProjectLabel: p.Name, "com.docker.compose.volume": key}
		if _, err := e.CreateVolume(Volume{Name: v.Name, Labels: labels, Options: v.DriverOpts}); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) converge(p *types.Project, s types.ServiceConfig, force bool) error {
	image, err := e.Image(s.Image)
	if err != nil {
		return err
	}
	hash := serviceSpec(p, s, 1).Labels[hashLabel]
	for _, c := range e.InProject(p.Name, s.Name) {
		if force || c.ImageID != image.ID || c.Labels[hashLabel] != hash {
			e.Discard(c)
		}
	}
	for n := 1; n <= s.GetScale(); n++ {
		spec := serviceSpec(p, s, n)
		if slices.Contains(e.InProject(p.Name, s.Name), e.named(spec.Name)) {
			continue
		}
		spec.Labels["com.docker.compose.image"] = image.ID
		if _, err := e.Create(spec); err != nil {
			return err
		}
	}
	return nil
}

// await passes a crash loop that has no health check, as Compose does when it looks between two crashes.
func (e *Engine) await(containers []*Container, toExit bool, wait func() bool) error {
	deadline := e.Now.Add(2 * time.Minute)
	for _, c := range containers {
		for (toExit && c.Alive()) || (c.State == Running && c.Health.Status == "starting") {
			if !wait() || e.Now.After(deadline) {
				return errors.New("application not healthy after 2m0s")
			}
		}
		switch {
		case toExit && c.ExitCode == 0:
		case c.State == Exited:
			return fmt.Errorf("container %s exited (%d)", c.Name, c.ExitCode)
		case c.Health.Status == "unhealthy":
			return fmt.Errorf("container %s is unhealthy", c.Name)
		}
	}
	return nil
}

// Down removes a project's containers and networks, and with volumes the volumes that it made.
// What something else still uses stays.
func (e *Engine) Down(project string, volumes bool) {
	for _, c := range e.InProject(project, "") {
		_ = e.Remove(c, true, volumes)
	}
	for _, n := range e.Networks {
		if n.Labels[ProjectLabel] == project {
			_ = e.RemoveNetwork(n.ID)
		}
	}
	for _, v := range e.Volumes {
		if volumes && v.Labels[ProjectLabel] == project {
			_ = e.RemoveVolume(v.Name)
		}
	}
}
