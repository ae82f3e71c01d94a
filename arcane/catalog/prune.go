package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	volumeSizesRoute = onHost("GET", "/volumes/sizes")
	pruneSystemRoute = onHost("POST", "/system/prune")
)

// A prune is a sweep of what no container needs.
type prune struct {
	sweep
	// staying are the containers that will be left, stopped and hidden ones too.
	staying []containerSummary
}

func newPrune(ctx context.Context, s *Session) (*prune, error) {
	all, err := allContainers(ctx, s)
	return &prune{sweep{session: s}, all}, err
}

func (pr *prune) addContainers(context.Context, bool) error {
	s := pr.session
	pr.staying = slices.DeleteFunc(pr.staying, func(c containerSummary) bool {
		return !c.isActive() && !c.Labels.isHelper() &&
			pr.add(step{operation: "container.delete", target: c.target(s), req: deleteContainerRoute.At(s.Env.ID, c.ID, "", "")})
	})
	return nil
}

func (pr *prune) addImages(ctx context.Context, all bool) error {
	s := pr.session
	images, err := allImages(ctx, s)
	// Newest first, since Docker keeps an image while another is built on it.
	slices.SortFunc(images, func(a, b imageSummary) int {
		return cmp.Or(cmp.Compare(b.Created, a.Created), strings.Compare(a.ID, b.ID))
	})
	for _, image := range images {
		if (all || len(image.tags()) == 0) && len(madeFrom(pr.staying, image)) == 0 {
			// Docker wants force for an image that has several names.
			force := len(image.RepoTags) > 1 || len(image.RepoDigests) > 1
			pr.add(step{"image.delete", image.target(s), image.Size, deleteImageRoute.At(s.Env.ID, image.ID, ifSet(force))})
		}
	}
	return err
}

func (pr *prune) addNetworks(ctx context.Context, _ bool) error {
	s := pr.session
	networks, err := getAll[network](ctx, s.Arcane, listNetworksRoute.At(s.Env.ID))
	slices.SortFunc(networks, func(a, b network) int { return strings.Compare(a.Name, b.Name) })
	for _, n := range networks {
		if !n.Builtin && n.Scope == "local" && n.Name != "docker_gwbridge" && len(attached(pr.staying, n)) == 0 {
			pr.add(step{operation: "network.delete", target: n.target(s), req: deleteNetworkRoute.At(s.Env.ID, n.ID)})
		}
	}
	return err
}

// addVolumes takes only those that Arcane shows, which its backups are not.
func (pr *prune) addVolumes(ctx context.Context, all bool) error {
	s := pr.session
	volumes, err := getAll[volume](ctx, s.Arcane, listVolumesRoute.At(s.Env.ID, ""))
	volumes = keep(volumes, func(v volume) bool {
		return (all || anonymousVolume.MatchString(v.Name)) && v.Name != backupVolume && len(mounting(pr.staying, v.Name)) == 0
	})
	if err != nil || len(volumes) == 0 {
		return err
	}
	slices.SortFunc(volumes, func(a, b volume) int { return strings.Compare(a.Name, b.Name) })
	sizes, err := arcane.Get[[]volume](ctx, s.Arcane, volumeSizesRoute.At(s.Env.ID))
	for _, v := range volumes {
		pr.add(step{"volume.delete", v.target(s), max(volumeCalled(sizes, v.Name).Size, 0), deleteVolumeRoute.At(s.Env.ID, v.Name)})
	}
	return err
}

type pruneImagesParams struct {
	All bool `json:"all" doc:"take every image that no container uses, not only untagged ones"`
}

type pruneVolumesParams struct {
	All bool `json:"all" doc:"take named volumes too, with their data, such as those of a project that is down"`
}

func pruneImages(ctx context.Context, s *Session, _ string, p pruneImagesParams) (*Change, error) {
	return pruneOne(ctx, s, (*prune).addImages, p.All, "image.list")
}

func pruneVolumes(ctx context.Context, s *Session, _ string, p pruneVolumesParams) (*Change, error) {
	return pruneOne(ctx, s, (*prune).addVolumes, p.All, "volume.list")
}

func pruneNetworks(ctx context.Context, s *Session, _ string, _ noParams) (*Change, error) {
	return pruneOne(ctx, s, (*prune).addNetworks, false, "network.list")
}

func pruneOne(ctx context.Context, s *Session, add func(*prune, context.Context, bool) error, all bool, settle string) (*Change, error) {
	pr, err := newPrune(ctx, s)
	if err == nil {
		err = add(pr, ctx, all)
	}
	return pr.change(settle), err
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
	err := Unmarshal(doc, &wrapped)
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

func (p *pruneSystemParams) check() error {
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

func pruneSystem(ctx context.Context, s *Session, _ string, p pruneSystemParams) (*Change, error) {
	pr, err := newPrune(ctx, s)
	if err != nil {
		return nil, err
	}
	takesAll := func(mode pruneMode) bool { return mode == "all" || mode == "true" && p.All }
	var amountsTo []Effect
	for _, part := range []struct {
		mode      pruneMode
		operation string
		extra     bool
		add       func(context.Context, bool) error
	}{
		{p.Containers, "container.delete", true, pr.addContainers}, // first, which frees what they used
		{p.Networks, "network.prune", false, pr.addNetworks},
		{p.Volumes, "volume.prune", true, pr.addVolumes},
		{p.Images, "image.prune", false, pr.addImages},
	} {
		if part.mode.isOn() {
			if err := part.add(ctx, takesAll(part.mode)); err != nil {
				return nil, err
			}
			amountsTo = append(amountsTo, Effect{Operation: part.operation, Extra: part.extra})
		}
	}
	change := pr.change("system.docker-info")
	change.Effects = append(amountsTo, change.Effects...)
	if !p.BuildCache.isOn() {
		return change, nil
	}

	mode := "unused"
	if takesAll(p.BuildCache) {
		mode = "all"
	}
	req := pruneSystemRoute.At(s.Env.ID).With(map[string]map[string]string{"buildCache": {"mode": mode}})
	preview := pr.report(pr.steps)
	preview.BuildCache = true
	change.Preview, change.Requests = preview, append(change.Requests, req)
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		out, err := pr.run(ctx, w)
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
func pruneBuildCache(ctx context.Context, s *Session, w *arcane.Writer, req arcane.Request) error {
	result, err := sendFor[struct {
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
