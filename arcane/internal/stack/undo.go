package stack

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

var (
	tagImageRoute = arcane.Route{arcane.V2: "POST /environments/{env}/images/{id}/tag", arcane.V3: "POST /agents/{env}/images/{id}/tag"}
	canTag        = arcane.By[bool]{arcane.V2: true}
)

// undo puts the project back after a failure, and returns the failure with how that went.
func (a *Apply) undo(ctx context.Context, w *arcane.Writer, entry *history.Record, failure *arcane.Error, deployed bool) *arcane.Error {
	back := wayBack(a.Session, entry.Entry)
	if failure.Code == arcane.OutcomeUnknown {
		// Arcane may still be at work, and a second deploy would race the first. The entry stays unfinished.
		return failure.With("rollback", "failed").
			Suggest("Nothing was undone, since the change may still be under way. The way back is "+back.String()+", but look first.", a.NextCall("project.get"))
	}
	w.Say("going back: " + failure.Message)
	stuck, err := a.goBack(ctx, w, deployed)
	if len(stuck) > 0 {
		failure = failure.With("previousImages", a.pins(stuck, a.Current))
	}
	if err == nil {
		_ = entry.End(history.Undone) // If it stays open, status shows it.
		hint := "The project is back as it was, but for its volumes. Correct the change, then call again."
		if len(stuck) > 0 {
			hint = "The previous files work again, but a tag now means a newer image; details.previousImages has the edit that pins the old one."
		}
		return failure.With("rollback", "done").WithHint("%s", hint)
	}

	cause := arcane.AsError(err)
	failure = failure.With("rollback", "failed").With("rollbackError", cause.Message)
	if cause.Code == arcane.OutcomeUnknown || cause.Code == arcane.ConnectionFailed {
		return failure.WithHint("Going back was cut short. Once Arcane answers, call %s.", back)
	}
	_ = entry.End(history.Failed)
	if len(stuck) > 0 {
		return failure.Suggest("This Arcane cannot bring the previous image back. Give each edit in details.previousImages as params.edits.", a.NextCall("project.apply"))
	}
	return failure.Suggest("Going back failed too, so the project needs attention. The previous files are kept for "+back.String()+".", a.NextCall("diagnose.project"))
}

// goBack returns the services whose previous image could not be given its tag again.
func (a *Apply) goBack(ctx context.Context, w *arcane.Writer, deployed bool) (stuck []history.Service, err error) {
	if err := a.putFilesBack(ctx, w); err != nil {
		return nil, err
	}
	images, err := inventory.AllImages(ctx, a.Session)
	if err != nil {
		return nil, err
	}
	if stuck = moved(a.was, a.Current, images); canTag.In(a.Dialect) {
		if err := a.retag(ctx, w, stuck); err != nil {
			return stuck, err
		}
		stuck = nil
	}
	switch {
	case !deployed:
		return stuck, nil
	case !a.IsActive():
		return stuck, a.stopAgain(ctx, w)
	}
	_, err = a.deployAndWatch(ctx, w, a.After, a.Current)
	return stuck, err
}

// putFilesBack writes only over our own edit, and reads back what it wrote.
func (a *Apply) putFilesBack(ctx context.Context, w *arcane.Writer) error {
	text, err := ReadProjectText(ctx, a.Session, a.ID)
	switch {
	case err != nil || text.Files == a.Current.Files:
		return err
	case text.Files != a.After.Files:
		return arcane.Errorf(arcane.Conflict, "someone else edited the project meanwhile, and their edit was left as it is")
	}
	if _, err := w.Send(ctx, a.SaveRequest(BodyBetween("", text.Files, a.Current.Files))); err != nil {
		return err
	}
	if text, err = ReadProjectText(ctx, a.Session, a.ID); err == nil && text.Files != a.Current.Files {
		return arcane.Failure("Arcane stored other files than the previous ones")
	}
	return err
}

// stopAgain leaves a project that did not run before as idle as it was.
func (a *Apply) stopAgain(ctx context.Context, w *arcane.Writer) error {
	s := a.Session
	if len(a.Containers) == 0 {
		_, err := w.Send(ctx, SwitchProjectRoute("down").At(s.Env.ID, a.ID))
		return err
	}
	all, err := inventory.AllContainers(ctx, s)
	for _, c := range op.Filter(a.Owned(all, a.After), inventory.ContainerSummary.IsActive) {
		if _, err := w.Send(ctx, inventory.SwitchContainerRoute("stop").At(s.Env.ID, c.ID)); err != nil {
			return err
		}
	}
	return err
}

// recordImages notes what each service runs, which a pull or a deploy is about to change.
func (a *Apply) recordImages(ctx context.Context) error {
	seen, err := inventory.Inspect(ctx, a.Session, a.Containers)
	if err != nil {
		return err
	}
	a.images, err = inventory.AllImages(ctx, a.Session)
	for _, c := range seen {
		a.was = append(a.was, history.Service{
			Name: c.Labels.Service, Running: c.State.Status == "running", Image: c.Image, ImageID: c.ImageID, Digest: inventory.DigestOf(a.images, c.ImageID, c.Image),
		})
	}
	a.was = op.Distinct(a.was)
	return err
}

// moved returns the services for which b names the same tag as they ran, and that tag now means another image.
func moved(services []history.Service, b Blueprint, images []inventory.Image) []history.Service {
	return op.Filter(services, func(old history.Service) bool {
		service, _ := b.Service(old.Name)
		return inventory.FamiliarRef(service.Image) == inventory.FamiliarRef(old.Image) && !strings.Contains(old.Image, "@") && inventory.ImageIDOf(images, old.Image) != old.ImageID
	})
}

// checkRevivable refuses a rollback that would quietly run other images than it promises.
func (a *Apply) checkRevivable() error {
	gone := func(old history.Service) bool {
		return !slices.ContainsFunc(a.images, func(image inventory.Image) bool { return image.ID == old.ImageID })
	}
	err := arcane.Errorf(arcane.Unsupported, "a tag has moved since, and Arcane %s cannot bring a previous image back; Arcane %s can", a.Dialect, arcane.V2)
	if canTag.In(a.Dialect) {
		if !slices.ContainsFunc(a.OldImages, gone) {
			return nil
		}
		err = arcane.Errorf(arcane.Conflict, "a previous image is no longer on the host")
	}
	if a.After.Files != a.Current.Files { // The files can still go back, and the result shows the images.
		a.OldImages = nil
		return nil
	}
	return err.With("previousImages", a.pins(a.OldImages, a.Current)).
		Suggest("Nothing was changed. Give each edit in details.previousImages as params.edits.", a.NextCall("project.apply"))
}

func (a *Apply) tagRequest(old history.Service) arcane.Request {
	body := map[string]string{"repository": old.Image}
	if parsed, err := reference.ParseDockerRef(old.Image); err == nil {
		if tagged, ok := parsed.(reference.Tagged); ok {
			body["repository"], body["tag"] = reference.FamiliarName(parsed), tagged.Tag()
		}
	}
	return tagImageRoute.At(a.Session.Env.ID, old.ImageID).With(body)
}

func (a *Apply) retag(ctx context.Context, w *arcane.Writer, services []history.Service) error {
	for _, old := range services {
		if _, err := w.Send(ctx, a.tagRequest(old)); err != nil {
			return err
		}
	}
	return nil
}

// imageLabel returns the digest without its repository, or else the short id.
func imageLabel(digest, id string) string {
	if _, hash, ok := strings.Cut(digest, "@"); ok {
		return hash
	}
	return op.ShortID(id)
}

// A pin says how to hold a service at its previous image.
type pin struct {
	Service string `json:"service"`
	Digest  string `json:"digest"`
	// Edit is left out where the file does not spell the image out.
	Edit *compose.Edit `json:"edit,omitzero"`
}

func (a *Apply) pins(services []history.Service, b Blueprint) []pin {
	text := MaskFiles(WithSecretsOf(a.Session.Mask, b.Files), b.Files).Compose
	pins := make([]pin, len(services))
	for i, old := range services {
		pins[i] = pin{Service: old.Name, Digest: old.Digest}
		if old.Digest == "" {
			pins[i].Digest = old.ImageID
		}
		// From the service's own line on, since several may share the image.
		service, _ := b.Service(old.Name)
		lead := regexp.MustCompile(`(?m)^[ \t]+["']?` + regexp.QuoteMeta(old.Name) + `["']?:(?s:.*?)image:\s*["']?`).FindString(text)
		if span := lead + service.Image; lead != "" && strings.Count(text, span) == 1 {
			pins[i].Edit = &compose.Edit{Old: span, New: lead + pins[i].Digest}
		}
	}
	return pins
}
