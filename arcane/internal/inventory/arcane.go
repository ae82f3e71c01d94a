package inventory

import "github.com/rarcane-go/rarcane/arcane/internal/op"

const (
	// InternalLabel, set to "true", keeps a container or volume out of Arcane's lists.
	InternalLabel = "com.getarcaneapp.internal.resource"
	// Compose labels a volume with its project, and with its key in the compose file.
	ProjectLabel   = "com.docker.compose.project"
	VolumeKeyLabel = "com.docker.compose.volume"
	// WorkLabel marks what rarcane has made for a short while. Its value names the work.
	WorkLabel = "rarcane.work"
)

// DestroyProjectRoute needs both removeFiles and removeVolumes in its body.
var DestroyProjectRoute = op.RenamedOnHost("DELETE", "/projects/{id}/destroy", "/projects/{id}")

// ArcaneContainers returns the running containers that are Arcane or its agent.
func ArcaneContainers(containers []ContainerSummary) []ContainerSummary {
	return op.Filter(containers, func(c ContainerSummary) bool { return c.Labels.isArcane() && c.IsActive() })
}
