package project

import (
	"cmp"
	"path"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
)

// HostFolder returns the project's folder as the host has it. Call CheckHostFolder before reading or writing there.
func (st *Stack) HostFolder() string { return st.OnHost(st.Path) }

// SeesHostFolder reports whether HostFolder comes from a mount of Arcane's container. If not, it is Arcane's own path.
func (st *Stack) SeesHostFolder() bool { return len(st.Host.pathsOf(st.Session, st.Path)) > 0 }

// OnHost is the host's OnHost.
func (st *Stack) OnHost(arcanePath string) string { return st.Host.OnHost(st.Session, arcanePath) }

// OnHost returns where on the host a path is that Arcane reports, such as a project's folder.
// They differ when Arcane runs in a container and has the folder mounted from somewhere else.
func (h Host) OnHost(s *op.Session, arcanePath string) string {
	return append(h.pathsOf(s, arcanePath), arcanePath)[0]
}

// CheckHostFolder refuses a project whose folder could be in more than one place on the host.
func (st *Stack) CheckHostFolder() error {
	found := st.Host.pathsOf(st.Session, st.Path)
	if len(found) < 2 {
		return nil
	}
	return client.Errorf(client.Conflict, "several Arcanes run on this host, so project %s could be in any of: %s", st.Name, strings.Join(found, ", ")).
		WithHint("The operator should stop the Arcane that is not used, or have each mount its projects folder at the path that it has on the host.")
}

// pathsOf returns where the containers that may be the session's Arcane have a path mounted from.
func (h Host) pathsOf(s *op.Session, arcanePath string) (found []string) {
	for _, c := range h.arcanesOf(s) {
		onHost, longest := "", 0
		for _, m := range c.Mounts {
			// The list of containers has no source for an anonymous volume.
			source := cmp.Or(m.Source, inventory.VolumeNamed(h.Volumes, m.Name).Mountpoint)
			if strings.HasPrefix(arcanePath+"/", m.Destination+"/") && len(m.Destination) > longest && source != "" {
				onHost, longest = path.Join(source, arcanePath[len(m.Destination):]), len(m.Destination)
			}
		}
		found = append(found, onHost)
	}
	return op.Distinct(found)
}

// arcanesOf returns the containers that may be the session's Arcane. A manager and an agent can share a host.
func (h Host) arcanesOf(s *op.Session) []inventory.ContainerSummary {
	all := inventory.ArcaneContainers(h.Containers)
	alike := op.Filter(all, func(c inventory.ContainerSummary) bool {
		isAgent := c.Labels.Agent != "" && c.Labels.Agent != "false"
		return isAgent != (s.Env.ID == client.LocalEnv)
	})
	if len(alike) == 0 {
		return all
	}
	return alike
}
