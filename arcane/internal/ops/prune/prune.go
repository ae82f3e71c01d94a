// Package prune declares the operations that delete whatever is unused.
package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/sweep"
)

var (
	volumeSizesRoute = op.OnHost("GET", "/volumes/sizes")
	pruneSystemRoute = op.OnHost("POST", "/system/prune")
)

// Operations returns the declarations of this package.
func Operations() []*op.Operation {
	return []*op.Operation{
		op.NewWrite(op.Spec{
			Name: "image.prune", Summary: "Delete untagged images that no container uses.",
			Class: op.Destroy, Env: op.Required, Route: inventory.DeleteImageRoute, Implies: []op.EffectKind{op.DeletesImage}, Example: op.Example{Params: `{"all":true,"dryRun":true}`},
		}, pruneImages),
		op.NewWrite(op.Spec{
			Name: "network.prune", Summary: "Delete the networks that no container uses, not even a stopped one.",
			Class: op.Destroy, Env: op.Required, Route: inventory.DeleteNetworkRoute, Implies: []op.EffectKind{op.DeletesNetwork}, Example: op.Example{Params: `{"dryRun":true}`},
		}, pruneNetworks),
		op.NewWrite(op.Spec{
			Name: "volume.prune", Summary: "Delete anonymous volumes that no container mounts.",
			Class: op.Destroy, Env: op.Required, Route: inventory.DeleteVolumeRoute, Implies: []op.EffectKind{op.DeletesVolume}, Example: op.Example{Params: `{"dryRun":true}`},
		}, pruneVolumes),
		op.NewWrite(op.Spec{
			Name: "system.prune", Summary: "Delete what is unused. With no params: untagged images, networks and build cache.",
			Class: op.Destroy, Env: op.Required, Route: pruneSystemRoute, Example: op.Example{Params: `{"containers":true,"images":"all","dryRun":true}`},
		}, pruneSystem),
	}
}

// A prune is a sweep of what no container needs.
type prune struct {
	sweep.Sweep
	// staying are the containers that will be left, stopped and hidden ones too.
	staying []inventory.ContainerSummary
}

func newPrune(ctx context.Context, s *op.Session) (*prune, error) {
	all, err := inventory.AllContainers(ctx, s)
	return &prune{sweep.Sweep{Session: s}, all}, err
}

func (pr *prune) addContainers(context.Context, bool) error {
	s := pr.Session
	pr.staying = slices.DeleteFunc(pr.staying, func(c inventory.ContainerSummary) bool {
		return !c.IsActive() && !c.Labels.IsHelper() &&
			pr.Add(sweep.Step{Effect: op.DeletesContainer, Target: c.Target(s), Req: inventory.DeleteContainerRoute.At(s.Env.ID, c.ID, "", "")})
	})
	return nil
}

func (pr *prune) addImages(ctx context.Context, all bool) error {
	s := pr.Session
	images, err := inventory.AllImages(ctx, s)
	// Newest first, since Docker keeps an image while another is built on it.
	slices.SortFunc(images, func(a, b inventory.Image) int {
		return cmp.Or(cmp.Compare(b.Created, a.Created), strings.Compare(a.ID, b.ID))
	})
	for _, image := range images {
		if (all || len(image.Tags()) == 0) && len(inventory.ContainersFrom(pr.staying, image)) == 0 {
			// Docker wants force for an image that has several names.
			force := len(image.RepoTags) > 1 || len(image.RepoDigests) > 1
			pr.Add(sweep.Step{Effect: op.DeletesImage, Target: image.Target(s), Size: image.Size, Req: inventory.DeleteImageRoute.At(s.Env.ID, image.ID, op.IfSet(force))})
		}
	}
	return err
}

func (pr *prune) addNetworks(ctx context.Context, _ bool) error {
	s := pr.Session
	networks, err := op.GetAll[inventory.Network](ctx, s.Arcane, inventory.ListNetworksRoute.At(s.Env.ID))
	slices.SortFunc(networks, func(a, b inventory.Network) int { return strings.Compare(a.Name, b.Name) })
	for _, n := range networks {
		if !n.Builtin && n.Scope == "local" && n.Name != "docker_gwbridge" && len(inventory.ContainersOn(pr.staying, n)) == 0 {
			pr.Add(sweep.Step{Effect: op.DeletesNetwork, Target: n.Target(s), Req: inventory.DeleteNetworkRoute.At(s.Env.ID, n.ID)})
		}
	}
	return err
}

// addVolumes takes only those that Arcane shows, which its backups are not.
func (pr *prune) addVolumes(ctx context.Context, all bool) error {
	s := pr.Session
	volumes, err := op.GetAll[inventory.Volume](ctx, s.Arcane, inventory.ListVolumesRoute.At(s.Env.ID, ""))
	volumes = op.Filter(volumes, func(v inventory.Volume) bool {
		return (all || inventory.AnonymousVolume.MatchString(v.Name)) && v.Name != inventory.BackupVolume && len(inventory.ContainersMounting(pr.staying, v.Name)) == 0
	})
	if err != nil || len(volumes) == 0 {
		return err
	}
	slices.SortFunc(volumes, func(a, b inventory.Volume) int { return strings.Compare(a.Name, b.Name) })
	sizes, err := arcane.Get[[]inventory.Volume](ctx, s.Arcane, volumeSizesRoute.At(s.Env.ID))
	for _, v := range volumes {
		pr.Add(sweep.Step{Effect: op.DeletesVolume, Target: v.Target(s), Size: max(inventory.VolumeNamed(sizes, v.Name).Size, 0), Req: inventory.DeleteVolumeRoute.At(s.Env.ID, v.Name)})
	}
	return err
}

type pruneImagesParams struct {
	All bool `json:"all" doc:"take every image that no container uses, not only untagged ones"`
}

type pruneVolumesParams struct {
	All bool `json:"all" doc:"take named volumes too, with their data, such as those of a project that is down"`
}

func pruneImages(ctx context.Context, s *op.Session, _ string, p pruneImagesParams) (*op.Change, error) {
	return pruneOne(ctx, s, (*prune).addImages, p.All, "image.list")
}

func pruneVolumes(ctx context.Context, s *op.Session, _ string, p pruneVolumesParams) (*op.Change, error) {
	return pruneOne(ctx, s, (*prune).addVolumes, p.All, "volume.list")
}

func pruneNetworks(ctx context.Context, s *op.Session, _ string, _ op.NoParams) (*op.Change, error) {
	return pruneOne(ctx, s, (*prune).addNetworks, false, "network.list")
}

func pruneOne(ctx context.Context, s *op.Session, add func(*prune, context.Context, bool) error, all bool, findOut string) (*op.Change, error) {
	pr, err := newPrune(ctx, s)
	if err == nil {
		err = add(pr, ctx, all)
	}
	return pr.Change(findOut), err
}

// A pruneMode is true, false, or one of Arcane's modes, alone or as {"mode":…}.
type pruneMode string

func (m *pruneMode) UnmarshalJSON(doc []byte) error {
	var wrapped struct {
		Mode string `json:"mode"`
	}
	if doc[0] != '{' {
		return json.Unmarshal(doc, (*string)(m))
	}
	err := op.Unmarshal(doc, &wrapped)
	*m = pruneMode(wrapped.Mode)
	return err
}

func (m pruneMode) isOn() bool { return m != "" && m != "false" && m != "none" }

type pruneSystemParams struct {
	Containers pruneMode `json:"containers" doc:"true takes stopped containers"`
	Images     pruneMode `json:"images" doc:"true takes untagged images; all takes every unused one"`
	Networks   pruneMode `json:"networks" doc:"true takes unused networks"`
	Volumes    pruneMode `json:"volumes" doc:"true takes unused anonymous volumes; all takes named ones too"`
	BuildCache pruneMode `json:"buildCache" doc:"true takes unused build cache; all takes the whole"`
	All        bool      `json:"all" doc:"read each true above as all"`
}

func (p *pruneSystemParams) Check() error {
	if *p == (pruneSystemParams{All: p.All}) {
		p.Images, p.Networks, p.BuildCache = "true", "true", "true"
	}
	modes := []pruneMode{p.Containers, p.Images, p.Networks, p.Volumes, p.BuildCache}
	for _, mode := range modes {
		if mode.isOn() && !slices.Contains([]pruneMode{"true", "all", "stopped", "dangling", "unused", "anonymous"}, mode) {
			return fmt.Errorf("%.20q is not a mode; use true, false or all", mode)
		}
	}
	if !slices.ContainsFunc(modes, pruneMode.isOn) {
		return errors.New("set at least one of params.containers, images, networks, volumes and buildCache to true")
	}
	return nil
}

func pruneSystem(ctx context.Context, s *op.Session, _ string, p pruneSystemParams) (*op.Change, error) {
	pr, err := newPrune(ctx, s)
	if err != nil {
		return nil, err
	}
	takesAll := func(mode pruneMode) bool { return mode == "all" || mode == "true" && p.All }
	var amountsTo []op.Effect
	for _, part := range []struct {
		mode   pruneMode
		effect op.EffectKind
		extra  bool
		add    func(context.Context, bool) error
	}{
		{p.Containers, op.DeletesContainer, true, pr.addContainers}, // first, which frees what they used
		{p.Networks, op.PrunesNetworks, false, pr.addNetworks},
		{p.Volumes, op.PrunesVolumes, true, pr.addVolumes},
		{p.Images, op.PrunesImages, false, pr.addImages},
	} {
		if part.mode.isOn() {
			if err := part.add(ctx, takesAll(part.mode)); err != nil {
				return nil, err
			}
			amountsTo = append(amountsTo, op.Effect{Operation: part.effect.Operation(), Extra: part.extra})
		}
	}
	change := pr.Change("system.docker-info")
	change.Effects = append(amountsTo, change.Effects...)
	if !p.BuildCache.isOn() {
		return change, nil
	}

	mode := "unused"
	if takesAll(p.BuildCache) {
		mode = "all"
	}
	req := pruneSystemRoute.At(s.Env.ID).With(map[string]map[string]string{"buildCache": {"mode": mode}})
	preview := pr.Report(pr.Steps)
	preview.BuildCache = true
	change.Preview, change.Requests = preview, append(change.Requests, req)
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		out, err := pr.Run(ctx, w)
		if err != nil {
			return nil, err
		}
		if err := pruneBuildCache(ctx, s, w, req); err != nil {
			return nil, arcane.AsError(err).With("done", out)
		}
		out.BuildCache = true
		return out, nil
	}
	return change, nil
}

// pruneBuildCache follows the work where Arcane does it in the background.
func pruneBuildCache(ctx context.Context, s *op.Session, w *arcane.Writer, req arcane.Request) error {
	result, err := op.SendFor[struct {
		Success    bool     `json:"success"`
		Errors     []string `json:"errors"`
		ActivityID string   `json:"activityId"`
	}](ctx, w, req)
	switch {
	case err != nil:
	case !result.Success || len(result.Errors) > 0:
		err = arcane.Failure(strings.Join(result.Errors, "; "))
	case result.ActivityID != "":
		_, err = w.Follow(ctx, s.Env.ID, result.ActivityID)
	}
	return err
}
