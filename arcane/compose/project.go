package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
)

// Project is what a deploy would touch, after interpolation. Lists are sorted.
type Project struct {
	Name         string // the name that it deploys under
	DeclaredName string // the top-level name:, if there is one
	Services     []Service
	Volumes      []Resource // every declared volume
	Networks     []Resource // every declared network, and the default one
	// Partial says that there may be more: the project pulls in another file, or
	// a name depends on a variable that only Arcane knows.
	Partial bool
}

// Service is one service, whichever profiles are active.
type Service struct {
	Name          string
	Image         string
	Build         bool
	Restart       string
	ContainerName string
	Profiles      []string
	Replicas      int
	Healthcheck   bool              // the file declares one; the image may have its own
	Publishes     bool              // it has a port on the host
	DependsOn     map[string]string // service to condition
	Volumes       []string          // named volumes, by Docker's names
	Networks      []string          // by Docker's names
	VolumesFrom   []string          // as written
	Containers    []string          // containers whose volumes or namespaces it joins with container:NAME
	// Digest changes with any of its settings, and with .env if it takes variables straight from there.
	Digest [sha256.Size]byte
}

// Resource is a volume or a network.
type Resource struct {
	Key      string // in the compose file
	Name     string // in Docker
	External bool
}

// Load reads a project as Arcane would. Its errors quote no value of the .env file.
func Load(files Files) (*Project, error) {
	m, err := load(files)
	if err != nil {
		return nil, err
	}
	p := &Project{Name: m.Name, DeclaredName: m.declaredName, Partial: len(m.otherFiles) > 0 || m.unknownNames}
	for _, name := range slices.Sorted(maps.Keys(m.Services)) {
		p.Services = append(p.Services, m.summarize(name, m.Services[name]))
	}
	for _, key := range slices.Sorted(maps.Keys(m.Volumes)) {
		p.Volumes = append(p.Volumes, Resource{key, m.Volumes[key].Name, bool(m.Volumes[key].External)})
	}
	for _, key := range slices.Sorted(maps.Keys(m.Networks)) {
		p.Networks = append(p.Networks, Resource{key, m.Networks[key].Name, bool(m.Networks[key].External)})
	}
	return p, nil
}

func (m *model) summarize(name string, c types.ServiceConfig) Service {
	s := Service{
		Name: name, Image: c.Image, Build: c.Build != nil, Restart: c.Restart, ContainerName: c.ContainerName,
		Profiles: c.Profiles, Replicas: c.GetScale(), VolumesFrom: c.VolumesFrom, Publishes: len(c.Ports) > 0,
	}
	definition := []any{c}
	if len(c.EnvFiles) > 0 || slices.Contains(slices.Collect(maps.Values(c.Environment)), nil) {
		definition = append(definition, m.Environment)
	}
	encoded, _ := json.Marshal(definition) // compose-go's types are made for it.
	s.Digest = sha256.Sum256(encoded)
	if h := c.HealthCheck; h != nil {
		s.Healthcheck = !h.Disable && (len(h.Test) == 0 || h.Test[0] != "NONE")
	}
	if c.Deploy != nil && c.Deploy.RestartPolicy != nil {
		condition := c.Deploy.RestartPolicy.Condition
		s.Restart = cmp.Or(map[string]string{"none": "no", "any": "always"}[condition], condition, s.Restart)
	}
	if len(c.DependsOn) > 0 {
		s.DependsOn = map[string]string{}
	}
	for other, dependency := range c.DependsOn {
		s.DependsOn[other] = dependency.Condition
	}
	for _, spec := range containerSpecs(c) {
		for _, mount := range spec.Volumes {
			if volume, declared := m.Volumes[mount.Source]; declared && mount.Type == types.VolumeTypeVolume {
				s.Volumes = append(s.Volumes, volume.Name)
			}
		}
		for key := range spec.Networks {
			s.Networks = append(s.Networks, cmp.Or(m.Networks[key].Name, key))
		}
		if mode := spec.NetworkMode; !strings.Contains(mode, ":") && !slices.Contains([]string{"", "host", "none", "default"}, mode) {
			s.Networks = append(s.Networks, mode)
		}
		for _, ref := range append([]string{spec.NetworkMode, spec.Pid, spec.Ipc}, spec.VolumesFrom...) {
			if rest, ok := strings.CutPrefix(ref, types.ContainerPrefix); ok {
				container, _, _ := strings.Cut(rest, ":")
				s.Containers = append(s.Containers, container)
			}
		}
	}
	for _, list := range []*[]string{&s.Volumes, &s.Networks, &s.Containers} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return s
}

// containerSpecs lists the containers that a service runs: its own, and its pre_start hooks'.
func containerSpecs(c types.ServiceConfig) []types.ContainerSpec {
	specs := []types.ContainerSpec{c.ContainerSpec}
	for _, hook := range c.PreStart {
		specs = append(specs, hook.ContainerSpec)
	}
	return specs
}
