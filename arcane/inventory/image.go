package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/rarcane-go/rarcane/arcane/op"
)

// ListImagesRoute lists the images.
var (
	ListImagesRoute = op.OnHost("GET", "/images")
	GetImageRoute   = op.OnHost("GET", "/images/{id}")
)

// An Image is a row of Arcane's image list.
type Image struct {
	ID          string            `json:"id"`
	RepoTags    []string          `json:"repoTags"`
	RepoDigests []string          `json:"repoDigests"`
	Created     int64             `json:"created"`
	Size        int64             `json:"size"`
	InUse       bool              `json:"inUse"`
	Labels      map[string]string `json:"labels"`
	// UpdateInfo is nil before the image has been checked.
	UpdateInfo *UpdateCheck `json:"updateInfo"`
	Scan       struct {
		Status string      `json:"status"`
		Counts *Severities `json:"summary"`
	} `json:"vulnerabilityScan,omitzero"`
}

// Findings returns what the image's last scan found, or nil unless that has come to its end.
func (i Image) Findings() *Severities {
	if i.Scan.Status != "completed" {
		return nil
	}
	return i.Scan.Counts
}

// Tags returns the image's tags. The containerd store lists a digest among them, if the image was ever pulled by it.
func (i Image) Tags() []string {
	return op.Filter(i.RepoTags, func(tag string) bool { return !strings.Contains(tag, "<none>") && !strings.Contains(tag, "@") })
}

// IsDangling reports whether Docker lists neither a tag nor a digest as the image's name.
func (i Image) IsDangling() bool {
	return !slices.ContainsFunc(i.RepoTags, func(tag string) bool { return !strings.Contains(tag, "<none>") })
}

// HasSeveralNames reports whether Docker deletes the image only with force.
func (i Image) HasSeveralNames() bool { return len(i.RepoTags) > 1 || len(i.RepoDigests) > 1 }

// Name returns the image's first tag, or else its short id.
func (i Image) Name() string { return append(i.Tags(), op.ShortID(i.ID))[0] }

// Identity returns the id and the names by which a call may mean it.
func (i Image) Identity() (string, []string) { return i.ID, i.Tags() }

// Target returns it as the target of a change.
func (i Image) Target(s *op.Session) op.Target { return s.Target(op.KindImage, i.ID, i.Name(), "") }

// AllImages returns every image, untagged ones too.
func AllImages(ctx context.Context, s *op.Session) ([]Image, error) {
	return op.GetAll[Image](ctx, s.Arcane, ListImagesRoute.At(s.Env.ID))
}

// FindImage returns the image that ref names. Arcane's routes take no reference that has a slash.
func FindImage(ctx context.Context, s *op.Session, ref string) (Image, error) {
	all, err := AllImages(ctx, s)
	if err != nil {
		return Image{}, err
	}
	if id := ImageIDOf(all, ref); id != "" {
		ref = id
	}
	return op.Pick(op.KindImage, ref, all)
}

// ParseImageRef reads the image reference in a param. Its error names the param.
func ParseImageRef(param, ref string) (reference.Named, error) {
	parsed, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return nil, fmt.Errorf("params.%s must be an image reference such as nginx:1.27, in lower case", param)
	}
	return parsed, nil
}

// FamiliarRef writes an image reference as Docker lists it, so that two spellings compare equal.
func FamiliarRef(ref string) string {
	parsed, err := reference.ParseDockerRef(ref)
	if err != nil {
		return ref
	}
	return reference.FamiliarString(parsed)
}

// ImageIDOf returns the id of the image that a reference means on the host, or "".
func ImageIDOf(images []Image, ref string) string {
	ref = FamiliarRef(ref)
	for _, image := range images {
		if slices.Contains(image.RepoTags, ref) || slices.Contains(image.RepoDigests, ref) {
			return image.ID
		}
	}
	return ""
}

// DigestOf returns REPOSITORY@DIGEST for an image that was pulled as ref, or "".
func DigestOf(images []Image, id, ref string) string {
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
	if idsAreDigests(images) {
		return reference.FamiliarName(parsed) + "@" + id
	}
	return ""
}

// idsAreDigests reports whether the images are in the containerd store, which lists no digest under a name that an image has lost.
func idsAreDigests(images []Image) bool {
	return slices.ContainsFunc(images, func(image Image) bool {
		return slices.ContainsFunc(image.RepoDigests, func(ref string) bool { return strings.HasSuffix(ref, "@"+image.ID) })
	})
}

// DigestsOf returns every digest under which an image was pulled, without its repository.
func DigestsOf(images []Image, id string) (digests []string) {
	for _, image := range op.Filter(images, func(image Image) bool { return image.ID == id }) {
		for _, ref := range image.RepoDigests {
			_, digest, _ := strings.Cut(ref, "@")
			digests = append(digests, digest)
		}
	}
	if digests == nil && idsAreDigests(images) {
		return []string{id}
	}
	return digests
}

// DeleteImageRoute removes an image.
var DeleteImageRoute = op.OnHost("DELETE", "/images/{id}?force={force}")

// ContainersFrom returns the containers that were made from an image, stopped ones too.
func ContainersFrom(containers []ContainerSummary, image Image) []ContainerSummary {
	return op.Filter(containers, func(c ContainerSummary) bool { return c.ImageID == image.ID })
}

// An UpdateCheck is what comparing an image with its registry found. One that failed says that there is no update.
type UpdateCheck struct {
	HasUpdate bool   `json:"hasUpdate"`
	Latest    string `json:"latestVersion"`
	Digest    string `json:"latestDigest"`
	Error     string `json:"error"`
}

// UpdateSummary counts what Arcane's last checks for updates found.
type UpdateSummary struct {
	Images  int      `json:"totalImages"`
	Checked int      `json:"checked"`
	Updates int      `json:"imagesWithUpdates"`
	Names   []string `json:"updates,omitempty"`
	// Unchecked came from a registry, and have not been checked or failed their check.
	Unchecked int `json:"unchecked"`
	op.Advice
}

// CountUpdates goes by the images, because Arcane's own summary says 0 before any check.
func CountUpdates(images []Image) UpdateSummary {
	out := UpdateSummary{Images: len(images)}
	for _, image := range images {
		switch check := image.UpdateInfo; {
		case len(image.Tags()) == 0:
		case check != nil && check.Error == "":
			out.Checked++
			if check.HasUpdate {
				out.Updates, out.Names = out.Updates+1, append(out.Names, image.Name())
			}
		case len(image.RepoDigests) > 0:
			out.Unchecked++
		}
	}
	return out
}

// CountFindingsRoute counts the findings of all past scans.
var CountFindingsRoute = op.OnHost("GET", "/vulnerabilities/summary")

// Severities counts findings by how grave they are.
type Severities struct {
	Critical int `json:"critical"`
	High     int `json:"high"`
	Medium   int `json:"medium"`
	Low      int `json:"low"`
	Unknown  int `json:"unknown"`
	Total    int `json:"total"`
}

// FindingCounts is Arcane's summary of all past scans.
type FindingCounts struct {
	Images  int `json:"totalImages"`
	Scanned int `json:"scannedImages"`
	// Counts is left out before the first scan, when zeros would mislead.
	Counts *Severities `json:"summary,omitzero"`
	op.Advice
}
