package deploy

import (
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// youngerThanTheWatch are Docker's phrases for a process that has run for less than BriefWatch.
var youngerThanTheWatch = []string{"Up Less than a second", "Up 1 second", "Up 2 seconds"}

// Unsteady waits for BriefWatch, and says what is wrong then with containers that have
// just been started. It takes one request, however many they are. A container in a
// crash loop may be found running, but not for long enough.
func Unsteady(ctx context.Context, s *op.Session, ids []string) (faults []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	op.Sleep(ctx, BriefWatch) // If ctx has ended, the read says so.
	all, err := inventory.AllContainers(ctx, s)
	for _, c := range all {
		uptime, _, _ := strings.Cut(c.Status, " (")
		switch {
		case !slices.Contains(ids, c.ID):
		case c.State != "running":
			faults = append(faults, c.Name()+" is "+c.State)
		case slices.Contains(youngerThanTheWatch, uptime):
			faults = append(faults, c.Name()+" has restarted")
		case strings.HasSuffix(c.Status, "(unhealthy)"):
			faults = append(faults, c.Name()+" is unhealthy")
		}
	}
	return faults, err
}
