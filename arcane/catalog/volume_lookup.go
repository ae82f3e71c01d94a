package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
)

var listVolumesRoute = arcane.Route{
	arcane.V1: "GET /environments/{env}/volumes?includeInternal={all}",
	arcane.V3: "GET /agents/{env}/volumes?includeInternal={all}",
}

// A volume is Arcane's record of one volume.
type volume struct {
	Name   string      `json:"name"`
	Labels knownLabels `json:"labels"`
}

func (v volume) target(s *Session) Target {
	return s.target("volume", v.Name, v.Name, v.Labels.Project)
}

// allVolumes returns every volume by name, those that Arcane hides too.
func allVolumes(ctx context.Context, s *Session) ([]volume, error) {
	all, err := getAll[volume](ctx, s.Arcane, listVolumesRoute.At(s.Env.ID, "true"))
	slices.SortFunc(all, func(a, b volume) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}
