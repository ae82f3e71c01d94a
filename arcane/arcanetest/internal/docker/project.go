package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
)

// The files of a project, and the labels by which Compose knows its containers.
const (
	ComposeFile  = "compose.yaml"
	OverrideFile = "compose.override.yaml"
	EnvFile      = ".env"

	ProjectLabel = "com.docker.compose.project"
	ServiceLabel = "com.docker.compose.service"
	hashLabel    = "com.docker.compose.config-hash"
)

// ProjectName is the name that Compose gives to a project.
func ProjectName(name string) string { return loader.NormalizeProjectName(name) }

// Load parses and interpolates a project. It reads only from files, so include and extends are not followed.
func Load(name, dir string, files Files) (*types.Project, error) {
	env, err := dotenv.Parse(strings.NewReader(files[EnvFile]))
	if err != nil {
		return nil, fmt.Errorf("parse provided env content: parse env: %w", err)
	}
	details := types.ConfigDetails{WorkingDir: dir, Environment: env}
	for _, name := range []string{ComposeFile, OverrideFile} {
		// Empty content would make the loader look on the real disk.
		if name == ComposeFile || files[name] != "" {
			file := types.ConfigFile{Filename: path.Join(dir, name), Content: []byte(cmp.Or(files[name], "{}"))}
			details.ConfigFiles = append(details.ConfigFiles, file)
		}
	}
	project, err := loader.LoadWithContext(context.Background(), details, func(o *loader.Options) {
		o.SetProjectName(ProjectName(name), false)
		o.SkipInclude, o.SkipExtends, o.SkipResolveEnvironment, o.SkipResolveLabels = true, true, true, true
		o.Interpolate.Substitute = func(text string, lookup template.Mapping) (string, error) {
			return template.SubstituteWithOptions(text, lookup, template.WithoutLogging)
		}
	})
	if err != nil {
		return nil, err
	}
	for name, service := range project.Services {
		merged := types.MappingWithEquals{}
		for _, file := range service.EnvFiles {
			values, err := dotenv.Parse(strings.NewReader(files[strings.TrimPrefix(file.Path, dir+"/")]))
			if err != nil {
				return nil, err
			}
			merged.OverrideBy(types.Mapping(values).ToMappingWithEquals())
		}
		service.Environment = merged.OverrideBy(service.Environment)
		service.Image = cmp.Or(service.Image, project.Name+"-"+name)
		project.Services[name] = service
	}
	return project, nil
}

// serviceSpec is the container that Compose makes as replica number n of a service.
func serviceSpec(p *types.Project, s types.ServiceConfig, n int) Spec {
	config, _ := json.Marshal(s)
	spec := Spec{
		Name: cmp.Or(s.ContainerName, fmt.Sprintf("%s-%s-%d", p.Name, s.Name, n)), Image: s.Image,
		Entrypoint: s.Entrypoint, Cmd: s.Command, Env: s.Environment.ToMapping().Values(), Restart: s.Restart,
		User: s.User, WorkingDir: s.WorkingDir, Privileged: s.Privileged, TTY: s.Tty, Check: healthcheck(s.HealthCheck),
		Labels: map[string]string{
			ProjectLabel: p.Name, ServiceLabel: s.Name, hashLabel: fmt.Sprintf("%x", sha256.Sum256(config)),
			ProjectLabel + ".working_dir":         p.WorkingDir,
			ProjectLabel + ".config_files":        path.Join(p.WorkingDir, ComposeFile),
			"com.docker.compose.container-number": strconv.Itoa(n),
			"com.docker.compose.depends_on":       dependsOnLabel(s),
			"com.docker.compose.oneoff":           "False",
			"com.docker.compose.version":          "",
		},
	}
	maps.Copy(spec.Labels, s.Labels)
	for _, port := range s.Ports {
		host, _ := strconv.Atoi(port.Published)
		spec.Ports = append(spec.Ports, Port{port.HostIP, host, int(port.Target), port.Protocol})
	}
	for _, v := range s.Volumes {
		spec.Mounts = append(spec.Mounts, Mount{cmp.Or(p.Volumes[v.Source].Name, v.Source), v.Target, v.ReadOnly})
	}
	for _, key := range slices.Sorted(maps.Keys(s.Networks)) {
		spec.Networks = append(spec.Networks, p.Networks[key].Name)
	}
	if s.NetworkMode != "" {
		spec.Networks = []string{s.NetworkMode}
	}
	return spec
}

func dependsOnLabel(s types.ServiceConfig) string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(s.DependsOn)) {
		entries = append(entries, fmt.Sprintf("%s:%s:%t", name, s.DependsOn[name].Condition, s.DependsOn[name].Restart))
	}
	return strings.Join(entries, ",")
}

func healthcheck(h *types.HealthCheckConfig) *Healthcheck {
	if h == nil || h.Disable || len(h.Test) < 2 {
		return nil
	}
	duration := func(d *types.Duration) time.Duration { return time.Duration(*cmp.Or(d, new(types.Duration))) }
	return &Healthcheck{
		Test: h.Test, Interval: duration(h.Interval), Timeout: duration(h.Timeout), StartPeriod: duration(h.StartPeriod),
		Retries: int(*cmp.Or(h.Retries, new(uint64))),
	}
}
