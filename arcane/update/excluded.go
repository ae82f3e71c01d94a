package update

import (
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
)

// readExcluded returns the names of the containers that Arcane's web page excludes from updates. Arcane 3 says it in each container's row.
func readExcluded(ctx context.Context, s *op.Session) ([]string, error) {
	list, err := inventory.ArcaneSetting(ctx, s, "autoUpdateExcludedContainers")
	return op.Map(strings.Split(list, ","), strings.TrimSpace), err
}

// excludes reports whether Arcane's web page excludes a container from updates.
func (h *Host) excludes(c inventory.ContainerSummary) bool {
	return slices.Contains(h.excluded, c.Name()) || c.AutoUpdate != nil && !*c.AutoUpdate
}
