package catalog

import (
	"cmp"
	"context"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	checkImageRoute = renamed("GET", "/image-updates/check?imageRef={ref}", "/images/updates/check?imageRef={ref}")
	checkAllRoute   = renamed("POST", "/image-updates/check-all", "/images/updates/check?action=all")
	checkBatchRoute = renamed("POST", "/image-updates/check-batch", "/images/updates/check?action=batch")
)

func init() {
	register(
		read(Operation{
			Name: "image-update.summary", Summary: "Show what the last checks found, and how many images they missed.", Env: Required, Route: listImagesRoute,
		}, summarizeUpdates),
		read(Operation{
			Name: "image-update.check", Summary: "Ask the registry whether one image has an update.", Env: Required, ID: Optional, Kind: "image",
			Route: checkImageRoute, Example: Example{Params: `{"imageRef":"localhost:5000/demo/busybox:stale"}`},
		}, checkImage),
		list(Operation{
			Name: "image-update.check-batch", Summary: "Check several images.", Env: Required, Route: checkBatchRoute,
			Example: Example{Params: `{"imageRefs":["` + exampleImage + `"]}`},
		}, checkBatch),
		list(Operation{Name: "image-update.check-all", Summary: "Check every tagged image; those with an update come first.", Env: Required, Route: checkAllRoute}, checkAll),
	)
}

// An updateCheck is what comparing an image with its registry found. One that failed says that there is no update.
type updateCheck struct {
	HasUpdate bool   `json:"hasUpdate"`
	Latest    string `json:"latestVersion"`
	Digest    string `json:"latestDigest"`
	Error     string `json:"error"`
}

type updateRow struct {
	Name string `json:"name"`
	// HasUpdate is left out when the check failed.
	HasUpdate *bool  `json:"hasUpdate,omitzero"`
	Latest    string `json:"latest,omitempty"`
	Error     string `json:"error,omitempty"`
}

func (r updateRow) key() string {
	switch {
	case r.HasUpdate == nil:
		return "1" + r.Name
	case *r.HasUpdate:
		return "0" + r.Name
	}
	return "2" + r.Name
}

func (u updateCheck) row(name string) updateRow {
	row := updateRow{Name: name, Error: u.Error}
	if u.Error == "" {
		row.HasUpdate = &u.HasUpdate
	}
	if u.HasUpdate {
		row.Latest = cmp.Or(u.Latest, shortID(u.Digest))
	}
	return row
}

type checkImageParams struct {
	ImageRef string `json:"imageRef" doc:"the image's reference, if there is no id" max:"512"`
}

func checkImage(ctx context.Context, s *Session, ref string, p checkImageParams) (any, error) {
	if (ref == "") == (p.ImageRef == "") {
		return nil, Named("image-update.check").invalid("give either id or params.imageRef")
	}
	name := cmp.Or(p.ImageRef, ref)
	if ref != "" {
		image, err := findImage(ctx, s, ref)
		if err != nil {
			return nil, err
		}
		if imageIDOf([]imageSummary{image}, ref) == "" {
			name = image.name()
		}
	}
	found, err := getRecord[updateCheck](ctx, s, checkImageRoute.At(s.Env.ID, name))
	if err == nil && found.value.Error != "" {
		err = arcane.Failure(found.value.Error)
	}
	return detail{found.value.row(name), found.whole}, err
}

// checkBatchParams is also the request's body.
type checkBatchParams struct {
	ImageRefs []string `json:"imageRefs" doc:"image references" required:"true" min:"1" max:"200"`
}

func checkBatch(ctx context.Context, s *Session, _ string, p checkBatchParams) ([]record[updateRow], error) {
	return checkMany(ctx, s, checkBatchRoute.At(s.Env.ID).With(p))
}

func checkAll(ctx context.Context, s *Session, _ string, _ noParams) ([]record[updateRow], error) {
	return checkMany(ctx, s, checkAllRoute.At(s.Env.ID).With(struct{}{}))
}

func checkMany(ctx context.Context, s *Session, req arcane.Request) ([]record[updateRow], error) {
	checks, err := arcane.Get[map[string]updateCheck](ctx, s.Arcane, req)
	var rows []record[updateRow]
	for name, check := range checks {
		rows = append(rows, record[updateRow]{check.row(name), arcane.Encode(struct {
			Name string `json:"name"`
			updateCheck
		}{name, check})})
	}
	return rows, err
}

type updateSummary struct {
	Images  int      `json:"totalImages"`
	Checked int      `json:"checked"`
	Updates int      `json:"imagesWithUpdates"`
	Names   []string `json:"updates,omitempty"`
	// Unchecked came from a registry, and have not been checked or failed their check.
	Unchecked int    `json:"unchecked"`
	Hint      string `json:"hint,omitempty"`
}

// countUpdates goes by the images, because Arcane's own summary says 0 before any check.
func countUpdates(images []imageSummary) updateSummary {
	out := updateSummary{Images: len(images)}
	for _, image := range images {
		switch check := image.UpdateInfo; {
		case len(image.tags()) == 0:
		case check != nil && check.Error == "":
			if out.Checked++; check.HasUpdate {
				out.Updates, out.Names = out.Updates+1, append(out.Names, image.name())
			}
		case len(image.RepoDigests) > 0:
			out.Unchecked++
		}
	}
	return out
}

func summarizeUpdates(ctx context.Context, s *Session, _ string, _ noParams) (any, error) {
	images, err := allImages(ctx, s)
	out := countUpdates(images)
	if out.Unchecked > 0 {
		out.Hint = "Nothing is known of the unchecked images. Call " + s.nextCall("image-update.check-all", "")
	}
	return out, err
}
