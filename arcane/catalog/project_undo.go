package catalog

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
)

var (
	tagImageRoute = arcane.Route{arcane.V2: "POST /environments/{env}/images/{id}/tag", arcane.V3: "POST /agents/{env}/images/{id}/tag"}
	canTag        = arcane.By[bool]{arcane.V2: true}
)

// undo puts the project back after a failure, and returns the failure with how that went.
func (a *application) undo(ctx context.Context, w *arcane.Writer, entry *history.Record, failure *arcane.Error, deployed bool) *arcane.Error {
	back := wayBack(a.session, entry.Entry)
	if failure.Code == arcane.OutcomeUnknown {
		// Arcane may still be at work, and a second deploy would race the first. The entry stays unfinished.
		return failure.With("rollback", "failed").
			WithHint("Nothing was undone, since the change may still be under way. Call %s; to go back, call %s.", a.next("project.get"), back)
	}
	w.Say("going back: " + failure.Message)
	stuck, err := a.goBack(ctx, w, deployed)
	if len(stuck) > 0 {
		failure = failure.With("previousImages", a.pins(stuck, a.now))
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
		return failure.WithHint("This Arcane cannot bring the previous image back. Call %s with each edit in details.previousImages as params.edits.", a.next("project.apply"))
	}
	return failure.WithHint("Going back failed too, so the project needs attention. Call %s; the previous files are kept for %s.", a.next("diagnose.project"), back)
}

// goBack returns the services whose previous image could not be given its tag again.
func (a *application) goBack(ctx context.Context, w *arcane.Writer, deployed bool) (stuck []history.Service, err error) {
	if err := a.putFilesBack(ctx, w); err != nil {
		return nil, err
	}
	images, err := allImages(ctx, a.session)
	if err != nil {
		return nil, err
	}
	if stuck = moved(a.was, a.now, images); canTag.In(a.dialect) {
		if err := a.retag(ctx, w, stuck); err != nil {
			return stuck, err
		}
		stuck = nil
	}
	switch {
	case !deployed:
		return stuck, nil
	case !a.isActive():
		return stuck, a.stopAgain(ctx, w)
	}
	_, err = a.deployAndWatch(ctx, w, a.after, a.now)
	return stuck, err
}

// putFilesBack writes only over our own edit, and reads back what it wrote.
func (a *application) putFilesBack(ctx context.Context, w *arcane.Writer) error {
	text, err := readProjectText(ctx, a.session, a.ID)
	switch {
	case err != nil || text.Files == a.now.Files:
		return err
	case text.Files != a.after.Files:
		return arcane.Errorf(arcane.Conflict, "someone else edited the project meanwhile, and their edit was left as it is")
	}
	if _, err := w.Send(ctx, a.saveRequest(bodyBetween("", text.Files, a.now.Files))); err != nil {
		return err
	}
	if text, err = readProjectText(ctx, a.session, a.ID); err == nil && text.Files != a.now.Files {
		return arcane.Failure("Arcane stored other files than the previous ones")
	}
	return err
}

// stopAgain leaves a project that did not run before as idle as it was.
func (a *application) stopAgain(ctx context.Context, w *arcane.Writer) error {
	s := a.session
	if len(a.containers) == 0 {
		_, err := w.Send(ctx, switchProjectRoute("down").At(s.Env.ID, a.ID))
		return err
	}
	all, err := allContainers(ctx, s)
	for _, c := range keep(a.own(all, a.after), containerSummary.isActive) {
		if _, err := w.Send(ctx, switchContainerRoute("stop").At(s.Env.ID, c.ID)); err != nil {
			return err
		}
	}
	return err
}

// recordImages notes what each service runs, which a pull or a deploy is about to change.
func (a *application) recordImages(ctx context.Context) error {
	seen, err := inspect(ctx, a.session, a.containers)
	if err != nil {
		return err
	}
	a.images, err = allImages(ctx, a.session)
	for _, c := range seen {
		a.was = append(a.was, history.Service{
			Name: c.Labels.Service, Running: c.State.Status == "running", Image: c.Image, ImageID: c.ImageID, Digest: digestOf(a.images, c.ImageID, c.Image),
		})
	}
	a.was = distinct(a.was)
	return err
}

// moved returns the services for which b names the same tag as they ran, and that tag now means another image.
func moved(services []history.Service, b blueprint, images []imageSummary) []history.Service {
	return keep(services, func(old history.Service) bool {
		service, _ := b.service(old.Name)
		return familiarRef(service.Image) == familiarRef(old.Image) && !strings.Contains(old.Image, "@") && imageIDOf(images, old.Image) != old.ImageID
	})
}

// checkRevivable refuses a rollback that would quietly run other images than it promises.
func (a *application) checkRevivable() error {
	gone := func(old history.Service) bool {
		return !slices.ContainsFunc(a.images, func(image imageSummary) bool { return image.ID == old.ImageID })
	}
	err := arcane.Errorf(arcane.Unsupported, "a tag has moved since, and Arcane %s cannot bring a previous image back; Arcane %s can", a.dialect, arcane.V2)
	if canTag.In(a.dialect) {
		if !slices.ContainsFunc(a.revive, gone) {
			return nil
		}
		err = arcane.Errorf(arcane.Conflict, "a previous image is no longer on the host")
	}
	if a.after.Files != a.now.Files { // The files can still go back, and the result shows the images.
		a.revive = nil
		return nil
	}
	return err.With("previousImages", a.pins(a.revive, a.now)).
		WithHint("Nothing was changed. Call %s with each edit in details.previousImages as params.edits.", a.next("project.apply"))
}

func (a *application) tagRequest(old history.Service) arcane.Request {
	body := map[string]string{"repository": old.Image}
	if parsed, err := reference.ParseDockerRef(old.Image); err == nil {
		if tagged, ok := parsed.(reference.Tagged); ok {
			body["repository"], body["tag"] = reference.FamiliarName(parsed), tagged.Tag()
		}
	}
	return tagImageRoute.At(a.session.Env.ID, old.ImageID).With(body)
}

func (a *application) retag(ctx context.Context, w *arcane.Writer, services []history.Service) error {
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
	return shortID(id)
}

// A pin says how to hold a service at its previous image.
type pin struct {
	Service string `json:"service"`
	Digest  string `json:"digest"`
	// Edit is left out where the file does not spell the image out.
	Edit *compose.Edit `json:"edit,omitzero"`
}

func (a *application) pins(services []history.Service, b blueprint) []pin {
	text := maskFiles(knowing(a.session.Mask, b.Files), b.Files).Compose
	pins := make([]pin, len(services))
	for i, old := range services {
		pins[i] = pin{Service: old.Name, Digest: old.Digest}
		if old.Digest == "" {
			pins[i].Digest = old.ImageID
		}
		// From the service's own line on, since several may share the image.
		service, _ := b.service(old.Name)
		lead := regexp.MustCompile(`(?m)^[ \t]+["']?` + regexp.QuoteMeta(old.Name) + `["']?:(?s:.*?)image:\s*["']?`).FindString(text)
		if span := lead + service.Image; lead != "" && strings.Count(text, span) == 1 {
			pins[i].Edit = &compose.Edit{Old: span, New: lead + pins[i].Digest}
		}
	}
	return pins
}
