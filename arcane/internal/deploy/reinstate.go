package deploy

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

// ImagesOf returns the image that each service runs, or would run if it has no container.
func ImagesOf(ctx context.Context, st *stack.Stack, images []inventory.Image) ([]history.Service, error) {
	seen, err := inventory.Inspect(ctx, st.Session, st.Containers)
	services := servicesOf(seen, images)
	for _, service := range st.Current.DeployedServices() {
		id := inventory.ImageIDOf(images, service.Image)
		if id != "" && !slices.ContainsFunc(services, func(other history.Service) bool { return other.Name == service.Name }) {
			services = append(services, history.Service{Name: service.Name, Image: service.Image, ImageID: id, Digest: inventory.DigestOf(images, id, service.Image)})
		}
	}
	return services, err
}

// FixedRef returns a reference that means just the image that a service once
// had, or "" if that image came from no registry and is no longer on the host.
func FixedRef(old history.Service, images []inventory.Image) string {
	if hasImage(images, old.ImageID) {
		return cmp.Or(inventory.DigestOf(images, old.ImageID, old.Image), old.ImageID)
	}
	return old.Digest
}

// A Reinstatement makes a version of a project's files run the images of an earlier time.
type Reinstatement struct {
	// Files has an image's digest beside its tag, where the tag cannot be moved back.
	Files stack.Blueprint
	// Pinned holds those references by service. Stuck are the services that cannot have their image either way.
	Pinned map[string]string
	Stuck  []string
	// Retags says what Requests do.
	Retags   []string
	Requests []arcane.Request
}

// Reinstate works out how b comes to run the images that services had.
func Reinstate(ctx context.Context, st *stack.Stack, b stack.Blueprint, services []history.Service, images []inventory.Image) (r Reinstatement, err error) {
	tagger := &Apply{Stack: st}
	var rest []history.Service
	for _, old := range moved(services, b, images) {
		if tagger.canRetag(b, old, images) {
			r.Retags, r.Requests = op.Distinct(append(r.Retags, old.Image+" to "+op.ShortID(old.ImageID))), append(r.Requests, tagger.tagRequest(old))
		} else {
			rest = append(rest, old)
		}
	}
	r.Files, r.Pinned, rest, err = pinned(ctx, st, b, rest)
	for _, old := range rest {
		r.Stuck = op.Distinct(append(r.Stuck, old.Name))
	}
	return r, err
}

// pinned returns b with the digests of the services' earlier images, those references by service, and the services that could not be given one.
func pinned(ctx context.Context, st *stack.Stack, b stack.Blueprint, services []history.Service) (_ stack.Blueprint, refs map[string]string, stuck []history.Service, err error) {
	refs = map[string]string{}
	for _, old := range services {
		service, _ := b.Service(old.Name)
		if _, digest, pulled := strings.Cut(old.Digest, "@"); pulled && !service.Build && !st.IsManaged() {
			refs[old.Name] = service.Image + "@" + digest
		}
	}
	for len(refs) > 0 {
		files, err := st.WithImages(ctx, b, refs)
		refused, ok := errors.AsType[*stack.ImageError](err)
		if !ok {
			return files, refs, op.Filter(services, func(old history.Service) bool { return refs[old.Name] == "" }), err
		}
		delete(refs, refused.Service)
	}
	return b, nil, services, nil
}

// Unpinnable returns the services whose present image could not be written into the project's files, should their tag move.
func Unpinnable(ctx context.Context, st *stack.Stack, services []history.Service) (names []string, err error) {
	if len(services) == 0 {
		return nil, nil
	}
	_, _, stuck, err := pinned(ctx, st, st.Current, services)
	for _, service := range stuck {
		names = append(names, service.Name)
	}
	return names, err
}

// Pinned returns, by service, the references that going back wrote into the files.
func (a *Apply) Pinned() map[string]string { return a.pinned }

// pinStuck saves the digests of the images whose tags have moved for good, if the
// apply may. It returns the files to go back to, which are then on disk.
func (a *Apply) pinStuck(ctx context.Context, w *arcane.Writer, left *retreat) (stack.Blueprint, error) {
	if !a.PinsImages {
		return a.Current, nil
	}
	files, refs, stuck, err := pinned(ctx, a.Stack, a.Current, left.stuck)
	if err == nil && refs != nil {
		_, err = a.Save(ctx, w, files)
	}
	if err != nil {
		return files, err
	}
	if a.pinned, left.stuck = refs, stuck; a.dataIsBack && len(stuck) > 0 {
		return files, arcane.Errorf(arcane.Conflict, "the data is back, but service %s was left stopped, since its newer image would rewrite that data again", stuck[0].Name)
	}
	return files, nil
}

// DataIsIn has the rollout give each of these volumes' data to the container that ends up in its place.
func (r *Rollout) DataIsIn(volumes []history.AnonymousVolume) { r.track(volumes, true) }
