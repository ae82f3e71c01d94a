package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	getImageRoute    = onHost("GET", "/images/{id}")
	pullImageRoute   = onHost("POST", "/images/pull")
	deleteImageRoute = onHost("DELETE", "/images/{id}?force={force}")
)

const exampleImage = "localhost:5000/demo/busybox:1"

func init() {
	register(
		list(Operation{Name: "image.list", Summary: "List images.", Env: Required, Route: listImagesRoute, Example: Example{Params: `{"inUse":false}`}}, listImages),
		read(Operation{
			Name: "image.get", Summary: "Show an image and the containers that use it.",
			Env: Required, ID: Required, Route: getImageRoute, Example: Example{ID: exampleImage},
		}, getImage),
		write(Operation{
			Name: "image.pull", Summary: "Pull an image. Containers go on running what they ran.",
			Env: Required, Route: pullImageRoute, Gentle: true, Example: Example{Params: `{"imageName":"` + exampleImage + `"}`},
		}, pullImage),
		write(Operation{
			Name: "image.delete", Summary: "Delete an image that no container uses.", Class: Destroy, Env: Required, ID: Required, Route: deleteImageRoute,
			Example: Example{ID: "localhost:5000/demo/busybox:unused", Params: `{"confirm":true}`},
		}, deleteImage),
		write(Operation{
			Name: "image.prune", Summary: "Delete untagged images that no container uses.",
			Class: Destroy, Env: Required, Route: deleteImageRoute, Implies: []string{"image.delete"}, Example: Example{Params: `{"all":true,"dryRun":true}`},
		}, pruneImages),
		write(Operation{
			Name: "image.scan", Summary: "Scan an image for vulnerabilities, and count the findings.",
			Env: Required, ID: Required, Route: scanImageRoute, Gentle: true, Example: Example{ID: exampleImage},
		}, scanImage),
	)
}

type imageRow struct {
	Name      string   `json:"name"`
	ID        string   `json:"id"`
	OtherTags []string `json:"otherTags,omitempty"`
	Size      int64    `json:"size"`
	Created   string   `json:"created"`
	InUse     bool     `json:"inUse"`
	Update    bool     `json:"hasUpdate,omitzero"`
}

func (r imageRow) key() string { return r.Name }

func (i imageSummary) row() imageRow {
	return imageRow{
		Name: i.name(), ID: shortID(i.ID), OtherTags: keep(i.tags(), func(tag string) bool { return tag != i.name() }),
		Size: i.Size, Created: time.Unix(i.Created, 0).UTC().Format(time.DateOnly), InUse: i.InUse, Update: i.UpdateInfo != nil && i.UpdateInfo.HasUpdate,
	}
}

type inUseParams struct {
	InUse *bool `json:"inUse" doc:"keep those that containers use, or those that none does"`
}

func (p inUseParams) admits(inUse bool) bool { return p.InUse == nil || *p.InUse == inUse }

func listImages(ctx context.Context, s *Session, _ string, p inUseParams) ([]record[imageRow], error) {
	records, err := getRecords[imageSummary](ctx, s, listImagesRoute.At(s.Env.ID))
	return rowsOf(records, func(i imageSummary) (imageRow, bool) { return i.row(), p.admits(i.InUse) }), err
}

// madeFrom returns the containers that were made from an image, stopped ones too.
func madeFrom(containers []containerSummary, image imageSummary) []containerSummary {
	return keep(containers, func(c containerSummary) bool { return c.ImageID == image.ID })
}

func getImage(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	image, err := findImage(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	found, err := getRecord[struct {
		OS           string `json:"os"`
		Architecture string `json:"architecture"`
	}](ctx, s, getImageRoute.At(s.Env.ID, image.ID))
	if err != nil {
		return nil, err
	}
	containers, err := allContainers(ctx, s)
	return detail{struct {
		imageRow
		Digests  []string `json:"digests,omitempty"`
		Platform string   `json:"platform"`
		UsedBy   []string `json:"usedBy,omitempty"`
	}{image.row(), image.RepoDigests, found.value.OS + "/" + found.value.Architecture, containerNames(madeFrom(containers, image))}, found.whole}, err
}

type pullImageParams struct {
	ImageName string `json:"imageName" doc:"the image, with or without its tag" required:"true" max:"512"`
	Tag       string `json:"tag" doc:"the tag, if imageName has none" max:"128"`
}

// check joins the two, because Arcane appends a tag even to a name that has one.
func (p *pullImageParams) check() error {
	parsed, err := parseImageRef("imageName", p.ImageName)
	switch {
	case err != nil:
		return err
	case p.Tag == "" || strings.HasSuffix(p.ImageName, ":"+p.Tag):
	case !reference.IsNameOnly(parsed):
		return errors.New("params.imageName already has a tag or digest; leave params.tag out")
	default:
		p.ImageName += ":" + p.Tag
	}
	_, err = parseImageRef("tag", p.ImageName)
	p.ImageName, p.Tag = familiarRef(p.ImageName), ""
	return err
}

type pulledImage struct {
	named
	Digest string `json:"digest,omitempty"`
}

func pullImage(_ context.Context, s *Session, _ string, p pullImageParams) (*Change, error) {
	req := pullImageRoute.At(s.Env.ID).With(map[string]string{"imageName": p.ImageName})
	change := single(s.target("image", "", p.ImageName, ""), req, named{Name: p.ImageName}, s.nextCall("image.get", p.ImageName))
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		// Arcane 1.20 adds no verdict, so Docker's own last line is the one.
		if err := w.Stream(ctx, req, func(last arcane.Frame) bool { return strings.HasPrefix(last.Status, "Status: ") }); err != nil {
			return nil, err
		}
		images, _ := allImages(ctx, s) // The pull stands without its id.
		id := imageIDOf(images, p.ImageName)
		return pulledImage{named{p.ImageName, shortID(id)}, digestOf(images, id, p.ImageName)}, nil
	}
	return change, nil
}

type deleteImageParams struct {
	Force bool `json:"force" doc:"delete it although it has several tags, or stopped containers use it"`
}

func deleteImage(ctx context.Context, s *Session, ref string, p deleteImageParams) (*Change, error) {
	image, err := findImage(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	containers, err := allContainers(ctx, s)
	users := madeFrom(containers, image)
	switch {
	case err != nil:
		return nil, err
	case len(users) > 0 && (!p.Force || slices.ContainsFunc(users, containerSummary.isActive)):
		return nil, inUse("image", image.name(), users)
	case len(image.tags()) > 1 && !p.Force:
		return nil, arcane.Errorf(arcane.Conflict, "the image has several tags, and Arcane deletes them together: %s", strings.Join(image.tags(), ", ")).
			WithHint("Set params.force to delete them all.")
	}
	req := deleteImageRoute.At(s.Env.ID, image.ID, ifSet(p.Force || len(image.RepoDigests) > 1))
	change := single(image.target(s), req, struct {
		named
		Tags   []string `json:"tags,omitempty"`
		Size   int64    `json:"size"`
		UsedBy []string `json:"usedBy,omitempty"`
	}{named{image.name(), shortID(image.ID)}, image.tags(), image.Size, containerNames(users)}, s.nextCall("image.get", shortID(image.ID)))
	for _, c := range users {
		change.Targets = append(change.Targets, c.target(s))
	}
	return change, nil
}

// inUse refuses to take something from under containers, and names the first of them.
func inUse(kind, name string, users []containerSummary) *arcane.Error {
	names := containerNames(users)
	shown := names[:min(len(names), 10)]
	return arcane.Errorf(arcane.Conflict, "%s %s is in use by %d container(s): %s", kind, name, len(names), strings.Join(shown, ", ")).
		WithHint("Nothing was changed. Remove those containers first, or leave it.").With("usedBy", shown)
}
