package helper

import (
	"path"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
)

// HostPath returns where on the host a path is that Arcane reports, such as a
// project's folder. They differ when Arcane runs in a container and has the
// folder mounted somewhere else.
func HostPath(containers []inventory.ContainerSummary, arcanePath string) string {
	found, longest := arcanePath, 0
	for _, c := range inventory.ArcaneContainers(containers) {
		for _, m := range c.Mounts {
			if Within(arcanePath, m.Destination) && len(m.Destination) > longest && m.Source != "" {
				found, longest = path.Join(m.Source, arcanePath[len(m.Destination):]), len(m.Destination)
			}
		}
	}
	return found
}

// Within reports whether a clean path is the folder, or lies in it.
func Within(name, folder string) bool {
	return name == folder || strings.HasPrefix(name, strings.TrimSuffix(folder, "/")+"/")
}
