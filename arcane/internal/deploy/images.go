package deploy

import (
	"cmp"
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
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

var tagImageRoute = arcane.Route{arcane.V2: "POST /environments/{env}/images/{id}/tag", arcane.V3: "POST /agents/{env}/images/{id}/tag"}

// servicesOf notes what each service runs, which a pull or a deploy is about to change.
func servicesOf(containers []inventory.Container, images []inventory.Image) (services []history.Service) {
	for _, c := range op.Filter(containers, func(c inventory.Container) bool { return !c.Labels.IsOneOff() }) {
		services = append(services, history.Service{
			Name: c.Labels.Service, Running: c.State.Status == "running", Image: c.Image, ImageID: c.ImageID, Digest: inventory.DigestOf(images, c.ImageID, c.Image),
		})
	}
	return op.Distinct(services)
}

// moved returns the services for which b names the same tag as they ran, and that tag now means another image.
func moved(services []history.Service, b stack.Blueprint, images []inventory.Image) []history.Service {
	return op.Filter(services, func(old history.Service) bool {
		service, _ := b.Service(old.Name)
		sameTag := inventory.FamiliarRef(service.Image) == inventory.FamiliarRef(old.Image) && !strings.Contains(old.Image, "@")
		return sameTag && inventory.ImageIDOf(images, old.Image) != old.ImageID
	})
}

func hasImage(images []inventory.Image, id string) bool {
	return slices.ContainsFunc(images, func(image inventory.Image) bool { return image.ID == id })
}

func alwaysPulls(b stack.Blueprint, name string) bool {
	service, _ := b.Service(name)
	return AlwaysPulls(service)
}

// AlwaysPulls reports whether any deploy may fetch a service's image anew, whatever it is asked for.
func AlwaysPulls(service compose.Service) bool {
	return slices.Contains([]string{"always", "daily", "weekly", "refresh"}, service.PullPolicy) || strings.HasPrefix(service.PullPolicy, "every_")
}

// canRetag reports whether giving an earlier image its tag again makes a deploy of b run it.
func (a *Apply) canRetag(b stack.Blueprint, old history.Service, images []inventory.Image) bool {
	// Where a digest can be written instead, a tag is not taken back from the others who use it.
	shared := a.PinsImages && !a.IsManaged() && slices.ContainsFunc(a.Host.Containers, func(c inventory.ContainerSummary) bool {
		// Once a tag has moved, Docker lists the image's id in its place.
		return !contains(a.Containers, c) && (c.Image == old.ImageID || inventory.FamiliarRef(c.Image) == inventory.FamiliarRef(old.Image))
	})
	return a.Can.TagsImages && hasImage(images, old.ImageID) && !alwaysPulls(b, old.Name) && !shared
}

// planRestore has a rollback bring back its entry's anonymous volumes and images.
// It refuses one that could bring back nothing, and says what else it cannot.
func (a *Apply) planRestore() error {
	if a.Restores == nil {
		return nil
	}
	// A change that never ended may not have copied the data for its new containers.
	a.plan.track(a.Restores.Volumes, a.Restores.Outcome == history.Unfinished || a.Restores.Outcome == history.Failed)
	var stuck []history.Service
	for _, old := range moved(a.Restores.Services, a.After, a.plan.images) {
		if a.canRetag(a.After, old, a.plan.images) {
			a.retags = append(a.retags, old)
		} else {
			stuck = append(stuck, old)
		}
	}
	if stuck == nil {
		return nil
	}
	refusal := arcane.Errorf(arcane.Conflict, "the previous image of service %s is no longer on the host", stuck[0].Name)
	if !a.Can.TagsImages {
		refusal = arcane.Errorf(arcane.Unsupported, "a tag has moved since, and this Arcane cannot bring a previous image back; Arcane 2.2 can")
	} else if alwaysPulls(a.After, stuck[0].Name) {
		refusal = arcane.Errorf(arcane.Conflict, "a tag has moved since, and the pull_policy of service %s would fetch the newer image again", stuck[0].Name)
	}
	if a.changes.Names == nil {
		return refusal.With("previousImages", a.pins(stuck)).
			WithHint("Nothing was changed. Call %s with each edit in details.previousImages as params.edits.", a.NextCall("project.apply"))
	}
	note := "the files go back, but not every image: " + refusal.Message
	a.plan.Notes, a.plan.Preview.Warnings = append(a.plan.Notes, note), append(a.plan.Preview.Warnings, note)
	return nil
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

// pins returns the edits of the project's present compose file that give services their previous images.
func (a *Apply) pins(services []history.Service) []pin {
	b := a.Current
	text := stack.MaskFiles(stack.WithSecretsOf(a.Session.Mask, b.Files), b.Files).Compose
	pins := make([]pin, len(services))
	for i, old := range services {
		pins[i] = pin{Service: old.Name, Digest: cmp.Or(old.Digest, old.ImageID)}
		// The edit starts at the service's own line, since several services may share the image.
		service, _ := b.Service(old.Name)
		lead := regexp.MustCompile(`(?m)^[ \t]+["']?` + regexp.QuoteMeta(old.Name) + `["']?:(?s:.*?)image:\s*["']?`).FindString(text)
		if span := lead + service.Image; lead != "" && strings.Count(text, span) == 1 {
			pins[i].Edit = &compose.Edit{Old: span, New: lead + pins[i].Digest}
		}
	}
	return pins
}
