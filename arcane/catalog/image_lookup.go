package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
)

var listImagesRoute = onHost("GET", "/images")

// An imageSummary is a row of Arcane's image list.
type imageSummary struct {
	ID          string   `json:"id"`
	RepoTags    []string `json:"repoTags"`
	RepoDigests []string `json:"repoDigests"`
	Created     int64    `json:"created"`
	Size        int64    `json:"size"`
	InUse       bool     `json:"inUse"`
	// UpdateInfo is nil before the image has been checked.
	UpdateInfo *updateCheck `json:"updateInfo"`
}

func (i imageSummary) tags() []string {
	return keep(i.RepoTags, func(tag string) bool { return !strings.Contains(tag, "<none>") })
}

func (i imageSummary) name() string { return append(i.tags(), shortID(i.ID))[0] }

func (i imageSummary) identity() (string, []string) { return i.ID, i.tags() }

func (i imageSummary) target(s *Session) Target { return s.target("image", i.ID, i.name(), "") }

// allImages returns every image, untagged ones too.
func allImages(ctx context.Context, s *Session) ([]imageSummary, error) {
	return getAll[imageSummary](ctx, s.Arcane, listImagesRoute.At(s.Env.ID))
}

// findImage returns the image that ref names. Arcane's routes take no reference that has a slash.
func findImage(ctx context.Context, s *Session, ref string) (imageSummary, error) {
	all, err := allImages(ctx, s)
	if err != nil {
		return imageSummary{}, err
	}
	if id := imageIDOf(all, ref); id != "" {
		ref = id
	}
	return pick("image", ref, all)
}

func parseImageRef(param, ref string) (reference.Named, error) {
	parsed, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return nil, fmt.Errorf("params.%s must be an image reference such as nginx:1.27, in lower case", param)
	}
	return parsed, nil
}

// familiarRef writes an image reference as Docker lists it, so that two spellings compare equal.
func familiarRef(ref string) string {
	parsed, err := reference.ParseDockerRef(ref)
	if err != nil {
		return ref
	}
	return reference.FamiliarString(parsed)
}

// imageIDOf returns the id of the image that a reference means on the host, or "".
func imageIDOf(images []imageSummary, ref string) string {
	ref = familiarRef(ref)
	for _, image := range images {
		if slices.Contains(image.RepoTags, ref) || slices.Contains(image.RepoDigests, ref) {
			return image.ID
		}
	}
	return ""
}

// digestOf returns REPOSITORY@DIGEST for an image that was pulled as ref, or "".
func digestOf(images []imageSummary, id, ref string) string {
	parsed, err := reference.ParseDockerRef(ref)
	if err != nil {
		return ""
	}
	for _, image := range images {
		for _, digest := range image.RepoDigests {
			if image.ID == id && strings.HasPrefix(digest, reference.FamiliarName(parsed)+"@") {
				return digest
			}
		}
	}
	return ""
}
