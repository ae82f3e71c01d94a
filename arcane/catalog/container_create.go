package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/compose"
)

var createContainerRoute = onHost("POST", "/containers")

// containerSettings are the params that go to Arcane as they are.
type containerSettings struct {
	Name          string            `json:"name" doc:"the container's name" required:"true" max:"128"`
	Image         string            `json:"image" doc:"its image, pulled if missing" required:"true"`
	Cmd           []string          `json:"cmd,omitempty" doc:"the command, an argument an item"`
	Entrypoint    []string          `json:"entrypoint,omitempty" doc:"replaces the image's entrypoint"`
	Env           []string          `json:"env,omitempty" doc:"variables as KEY=VALUE"`
	Labels        map[string]string `json:"labels,omitempty" doc:"labels"`
	Volumes       []string          `json:"volumes,omitempty" doc:"mounts as VOLUME:/path or /host:/path, with :ro if wanted"`
	Networks      []string          `json:"networks,omitempty" doc:"networks to join"`
	RestartPolicy string            `json:"restartPolicy,omitempty" doc:"when Docker restarts it" enum:"no,always,unless-stopped,on-failure"`
	User          string            `json:"user,omitempty" doc:"the user to run as"`
	WorkingDir    string            `json:"workingDir,omitempty" doc:"the folder to start in"`
	Memory        int64             `json:"memory,omitzero" doc:"a memory limit in bytes" min:"0"`
	CPUs          float64           `json:"cpus,omitzero" doc:"a limit in cores"`
	Privileged    bool              `json:"privileged,omitzero" doc:"give it the host's devices and every capability"`
	AutoRemove    bool              `json:"autoRemove,omitzero" doc:"remove it when it stops"`
}

type createContainerParams struct {
	containerSettings
	Ports map[string]string `json:"ports" doc:"container port to host port, as in {\"80\":\"8080\",\"53/udp\":\"127.0.0.1:53\"}"`
}

var (
	innerPort = regexp.MustCompile(`^\d{1,5}(/(tcp|udp|sctp))?$`)
	outerPort = regexp.MustCompile(`^(?:\[?([\da-fA-F.:]+?)\]?:)?(\d{1,5})$`)
)

func (p *createContainerParams) check() error {
	for inner, outer := range p.Ports {
		if !innerPort.MatchString(inner) || !outerPort.MatchString(outer) {
			return errors.New(`params.ports maps a container port to a host port, as in {"80":"8080"}`)
		}
	}
	for _, entry := range p.Env {
		if strings.Index(entry, "=") < 1 {
			return errors.New("each item of params.env must be KEY=VALUE")
		}
	}
	_, err := parseImageRef("image", p.Image)
	return cmp.Or(checkDockerName(p.Name), checkLabels(p.Labels), err)
}

func checkDockerName(name string) error {
	if !dockerName.MatchString(name) {
		return errors.New("params.name starts with a letter or digit, and holds only those and _.-")
	}
	return nil
}

// checkLabels refuses the labels that would hide a thing, protect it, or pass it off as a project's.
func checkLabels(labels map[string]string) error {
	for key := range labels {
		if compose.IsArcaneLabel(key) || strings.HasPrefix(key, "com.docker.compose.") {
			return fmt.Errorf("the label %.80q belongs to Arcane or Compose", key)
		}
	}
	return nil
}

type portBinding struct {
	IP   string `json:"hostIp,omitempty"`
	Port string `json:"hostPort"`
}

type createContainerBody struct {
	containerSettings
	Exposed    map[string]struct{} `json:"exposedPorts,omitempty"`
	HostConfig struct {
		PortBindings map[string][]portBinding `json:"portBindings,omitempty"`
		NetworkMode  string                   `json:"networkMode,omitempty"`
	} `json:"hostConfig"`
}

func (p *createContainerParams) body() createContainerBody {
	body := createContainerBody{containerSettings: p.containerSettings, Exposed: map[string]struct{}{}}
	body.HostConfig.PortBindings = map[string][]portBinding{}
	for inner, outer := range p.Ports {
		if !strings.Contains(inner, "/") {
			inner += "/tcp"
		}
		address := outerPort.FindStringSubmatch(outer)
		body.Exposed[inner], body.HostConfig.PortBindings[inner] = struct{}{}, []portBinding{{address[1], address[2]}}
	}
	// Without a mode, Docker joins the default bridge as well.
	if len(p.Networks) == 1 {
		body.HostConfig.NetworkMode, body.Networks = p.Networks[0], nil
	}
	return body
}

func createContainer(ctx context.Context, s *Session, _ string, p createContainerParams) (*Change, error) {
	s.Caller.Hide(p.Env)
	change := &Change{Targets: []Target{s.target("container", "", p.Name, "")}, Settle: s.nextCall("container.get", p.Name)}
	if p.Privileged {
		change.HostAccess = append(change.HostAccess, "privileged")
	}
	if err := cmp.Or(judgeMounts(ctx, s, change, p.Image, p.Volumes), judgeNetworks(ctx, s, change, p.Networks)); err != nil {
		return nil, err
	}
	req := createContainerRoute.At(s.Env.ID).With(p.body())
	change.Requests = []arcane.Request{req}
	change.Preview = struct {
		Name    string            `json:"name"`
		Image   string            `json:"image"`
		Ports   map[string]string `json:"ports,omitempty"`
		Volumes []string          `json:"volumes,omitempty"`
	}{p.Name, p.Image, p.Ports, p.Volumes}
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		made, err := sendFor[struct {
			ID string `json:"id"`
		}](ctx, w, req)
		if err != nil {
			return nil, err
		}
		return observeContainer(ctx, s, made.ID, p.Name, true), nil
	}
	return change, nil
}

// judgeMounts makes targets of each named volume and of those who use it. One
// that exists may itself be a bind of the host.
func judgeMounts(ctx context.Context, s *Session, change *Change, image string, mounts []string) error {
	var (
		images     []imageSummary
		volumes    []volume
		containers []containerSummary
		projects   []projectSummary
		errs       [4]error
	)
	reads := []func(){func() { images, errs[0] = allImages(ctx, s) }}
	if len(mounts) > 0 {
		reads = append(reads,
			func() { volumes, errs[1] = allVolumes(ctx, s) },
			func() { containers, errs[2] = allContainers(ctx, s) },
			func() { projects, errs[3] = allProjects(ctx, s) })
	}
	together(reads...)
	var names []string
	for _, mount := range mounts {
		findings := compose.JudgeBind(mount, projectsFolder(projects))
		if source, _, mounted := strings.Cut(mount, ":"); mounted && dockerName.MatchString(source) {
			v := volumeCalled(volumes, source)
			names, findings = append(names, source), append(findings, compose.JudgeDriverOptions(v.Options)...)
			change.Targets = slices.Concat(change.Targets, []Target{v.target(s)}, sharers(s, containers, source))
		}
		change.HostAccess = append(change.HostAccess, findingTexts(findings)...)
	}
	change.Effects = supplying(images, []string{image}, volumes, names)
	return cmp.Or(errs[:]...)
}

// supplying returns the effects of Docker pulling the images, and making the volumes, that the host lacks.
func supplying(images []imageSummary, refs []string, volumes []volume, names []string) (effects []Effect) {
	if slices.ContainsFunc(refs, func(ref string) bool { return imageIDOf(images, ref) == "" }) {
		effects = append(effects, Effect{Operation: "image.pull"})
	}
	if slices.ContainsFunc(names, func(name string) bool { return volumeCalled(volumes, name).ID == "" }) {
		effects = append(effects, Effect{Operation: "volume.create"})
	}
	return effects
}

func findingTexts(findings []compose.Finding) (texts []string) {
	for _, finding := range findings {
		texts = append(texts, finding.String())
	}
	return texts
}

// judgeNetworks replaces each reference with the name of a network that exists,
// which rules out Docker's other modes, such as container:NAME.
func judgeNetworks(ctx context.Context, s *Session, change *Change, refs []string) error {
	for i, ref := range refs {
		n, err := findNetwork(ctx, s, ref)
		if err != nil {
			return err
		}
		if refs[i] = n.Name; n.Driver == "host" {
			change.HostAccess = append(change.HostAccess, "the host's network")
		}
	}
	return nil
}
