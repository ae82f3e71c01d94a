package catalog

import (
	"cmp"
	"slices"
	"strings"
)

// reach returns all that a write to the project can touch, when its files are
// each of blueprints. A thing that does not exist yet counts by its name, so
// that a project is judged the same whether it is up or down.
func (st *stack) reach(blueprints ...blueprint) []Target {
	s := st.session
	var targets []Target
	for _, b := range blueprints {
		targets = append(targets, s.target("project", st.ID, b.source.Name, b.model.Name))
	}
	targets = append(targets, st.targetsOf(st.containers)...)
	for _, b := range blueprints {
		for _, name := range b.names() {
			if name != b.model.Name {
				targets = append(targets, s.target("project", "", name, name))
			}
			for _, c := range st.host.containers {
				if c.Labels.Project == name {
					targets = append(targets, c.target(s))
				}
			}
		}
		for _, service := range b.model.Services {
			targets = append(targets, st.containerNamed(cmp.Or(service.ContainerName, b.model.Name+"-"+service.Name+"-1"), b.model.Name))
			for _, ref := range service.Containers {
				targets = append(targets, st.joined(ref)...)
			}
		}
		for _, declared := range b.model.Volumes {
			targets = append(targets, st.volumeNamed(declared.Name))
		}
		targets = append(targets, st.networksOf(b)...)
	}
	return distinct(targets)
}

func (st *stack) targetsOf(containers []containerSummary) []Target {
	targets := make([]Target, len(containers))
	for i, c := range containers {
		targets[i] = c.target(st.session)
	}
	return targets
}

func (st *stack) containerNamed(name, project string) Target {
	if i := slices.IndexFunc(st.host.containers, func(c containerSummary) bool { return c.name() == name }); i >= 0 {
		return st.host.containers[i].target(st.session)
	}
	return st.session.target("container", "", name, project)
}

func (st *stack) volumeNamed(name string) Target {
	return volumeCalled(st.host.volumes, name).target(st.session)
}

// joined returns the container behind container:REF, with its volumes. Docker
// takes an id prefix of any length there.
func (st *stack) joined(ref string) []Target {
	ref = strings.TrimPrefix(ref, "/")
	named := st.containerNamed(ref, "")
	targets := []Target{named}
	for _, c := range st.host.containers {
		if c.ID == named.ID || named.ID == "" && strings.HasPrefix(c.ID, ref) {
			targets = append(targets, c.target(st.session))
			for _, name := range namedMounts(c) {
				targets = append(targets, st.volumeNamed(name))
			}
		}
	}
	return targets
}

func namedMounts(c containerSummary) []string {
	var names []string
	for _, mount := range c.Mounts {
		if mount.Type == "volume" {
			names = append(names, mount.Name)
		}
	}
	return names
}

// networksOf leaves out external networks: joining one does not change it.
func (st *stack) networksOf(b blueprint) []Target {
	var targets []Target
	for _, network := range b.model.Networks {
		if !network.External {
			targets = append(targets, st.session.target("network", "", network.Name, b.model.Name))
		}
	}
	return targets
}

// removal is the effect of stopping and removing some of the project's containers.
func (st *stack) removal(containers []containerSummary) []Effect {
	if len(containers) == 0 {
		return nil
	}
	targets := st.targetsOf(containers)
	return []Effect{{Operation: "container.stop", Targets: targets}, {Operation: "container.delete", Targets: targets}}
}

// orphans returns the project's containers that b has no service for.
func (st *stack) orphans(b blueprint) []containerSummary {
	return slices.DeleteFunc(slices.Clone(st.containers), func(c containerSummary) bool {
		_, declared := b.service(c.Labels.Service)
		return declared
	})
}

// surplus returns the containers beyond the number that b gives their service.
func (st *stack) surplus(b blueprint) (extra []containerSummary) {
	for _, service := range b.model.Services {
		replicas := keep(st.containers, func(c containerSummary) bool { return c.Labels.Service == service.Name })
		if len(service.Profiles) == 0 && len(replicas) > service.Replicas {
			slices.SortStableFunc(replicas, func(a, b containerSummary) int { return len(a.name()) - len(b.name()) }) // 9 before 10
			extra = append(extra, replicas[service.Replicas:]...)
		}
	}
	return extra
}

func containerNames(containers []containerSummary) []string {
	names := make([]string, len(containers))
	for i, c := range containers {
		names[i] = c.name()
	}
	return names
}

// takeover returns a risk if deploying b would replace containers that were
// started outside Arcane under the same Compose name.
func (st *stack) takeover(b blueprint) []string {
	var names []string
	for _, c := range st.host.containers {
		if c.Labels.Project == b.model.Name && (st.ID == "" || b.model.Name != st.now.model.Name) {
			names = append(names, c.name())
		}
	}
	if names == nil {
		return nil
	}
	return []string{"the project takes over these containers, which have its Compose name: " + strings.Join(names, ", ")}
}
