package catalog

import (
	"context"

	"github.com/rarcane-go/rarcane/arcane"
)

var listImagesRoute = arcane.Route{arcane.V1: "GET /environments/{env}/images", arcane.V3: "GET /agents/{env}/images"}

// An imageSummary is a row of Arcane's image list.
type imageSummary struct {
	ID          string   `json:"id"`
	RepoTags    []string `json:"repoTags"`
	RepoDigests []string `json:"repoDigests"`
}

// allImages returns every image, untagged ones too.
func allImages(ctx context.Context, s *Session) ([]imageSummary, error) {
	return getAll[imageSummary](ctx, s.Arcane, listImagesRoute.At(s.Env.ID))
}
