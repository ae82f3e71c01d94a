package deploy

import (
	"context"
	"slices"

	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// Unsteady watches containers that have just been started for BriefWatch, and says what is wrong
// with them then. A container in a crash loop may be found running, but not with the same process.
func Unsteady(ctx context.Context, s *op.Session, started []inventory.ContainerSummary) (faults []string, err error) {
	first, err := inventory.Inspect(ctx, s, started)
	if err != nil || len(first) == 0 {
		return nil, err
	}
	op.Sleep(ctx, BriefWatch) // If ctx has ended, the next read says so.
	seen, err := inventory.Inspect(ctx, s, started)
	for _, c := range seen {
		sameProcess := func(old inventory.Container) bool { return old.ID == c.ID && old.State.StartedAt == c.State.StartedAt }
		switch {
		case c.State.Status != "running":
			faults = append(faults, c.Name+" is "+c.State.Status)
		case !slices.ContainsFunc(first, sameProcess):
			faults = append(faults, c.Name+" has restarted")
		case c.Summary().Health == "unhealthy":
			faults = append(faults, c.Name+" is unhealthy")
		}
	}
	return faults, err
}
