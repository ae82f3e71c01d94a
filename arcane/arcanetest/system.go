package arcanetest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

const memoryTotal = 8 << 30

// dockerInfo has no envelope, and mixes Arcane's key style with Docker's.
func dockerInfo(c *call) (any, error) {
	all := len(c.host.Containers)
	running := len(docker.Filter(c.host.Containers, (*docker.Container).Alive))
	info := obj{
		"success": true, "apiVersion": "1.41", "gitCommit": "5d6db84", "goVersion": "go1.19.8", "os": "linux", "arch": "amd64",
		"buildTime": "2026-05-07T21:09:36.000000000+00:00", "ID": "SIMU:LATE:D", "Name": c.host.name, "ServerVersion": "20.10.24",
		"Containers": all, "ContainersRunning": running, "ContainersPaused": 0, "ContainersStopped": all - running, "Images": len(c.host.Images),
		"Driver": "overlay2", "LoggingDriver": "json-file", "CgroupDriver": "cgroupfs", "CgroupVersion": "1", "DockerRootDir": "/app/data/docker",
		"KernelVersion": "6.1.0", "OperatingSystem": "Simulated Linux", "OSVersion": "12", "OSType": "linux", "Architecture": "x86_64",
		"NCPU": 2, "MemTotal": memoryTotal, "NFd": 70, "NGoroutines": 76, "NEventsListener": 1, "SystemTime": c.now,
		"IndexServerAddress": "https://index.docker.io/v1/", "DefaultRuntime": "runc", "InitBinary": "docker-init",
		"Runtimes":       obj{"runc": obj{"path": "runc"}},
		"Plugins":        obj{"Volume": []string{"local"}, "Network": []string{"bridge", "host"}, "Authorization": nil, "Log": []string{"json-file"}},
		"RegistryConfig": obj{"InsecureRegistryCIDRs": []string{"127.0.0.0/8"}, "IndexConfigs": obj{}, "Mirrors": nil},
		"Swarm":          obj{"NodeID": "", "NodeAddr": "", "LocalNodeState": "inactive", "ControlAvailable": false, "Error": "", "RemoteManagers": nil},
	}
	fill := func(value any, keys string) {
		for key := range strings.FieldsSeq(keys) {
			info[key] = value
		}
	}
	fill(true, "MemoryLimit SwapLimit CpuCfsPeriod CpuCfsQuota CPUShares CPUSet PidsLimit IPv4Forwarding OomKillDisable")
	fill(false, "Debug ExperimentalBuild LiveRestoreEnabled")
	fill("", "HttpProxy HttpsProxy NoProxy Isolation")
	fill(nil, "DriverStatus GenericResources Labels SecurityOptions CDISpecDirs Warnings")
	fill(obj{"ID": ""}, "ContainerdCommit RuncCommit InitCommit")
	return info, nil
}

// actOnAll includes the hidden containers, and reports failures under an envelope that says success.
func (c *call) actOnAll(verb, done string, chosen func(*docker.Container) bool, act func(*docker.Container) error) (any, error) {
	var succeeded, failures, reasons []string
	for _, k := range docker.Filter(c.host.Containers, chosen) {
		if err := act(k); err != nil {
			failures, reasons = append(failures, k.ID), append(reasons, fmt.Sprintf("Failed to %s container %s: %v", verb, k.ID, err))
		} else {
			succeeded = append(succeeded, k.ID)
		}
	}
	return data(obj{"success": failures == nil}.opt(obj{done: succeeded, "failed": failures, "errors": reasons}))
}

func startAll(c *call) (any, error) {
	return c.actOnAll("start", "started", func(k *docker.Container) bool { return k.State != docker.Running }, c.host.Start)
}

func startStopped(c *call) (any, error) {
	return c.actOnAll("start", "started", func(k *docker.Container) bool { return k.State == docker.Exited }, c.host.Start)
}

func stopAll(c *call) (any, error) {
	notArcane := func(k *docker.Container) bool { return k.Labels["com.getarcaneapp.arcane"] != "true" }
	return c.actOnAll("stop", "stopped", notArcane, func(k *docker.Container) error { c.host.Stop(k); return nil })
}

type pruneMode struct {
	Mode string   `json:"mode" need:"always"`
	_    struct{} `also:"until"`
}

type pruneBody struct {
	Containers pruneMode `json:"containers"`
	Images     pruneMode `json:"images"`
	Volumes    pruneMode `json:"volumes"`
	Networks   pruneMode `json:"networks"`
	BuildCache pruneMode `json:"buildCache"`
}

// pruneSystem answers before it has begun in every dialect but 1.20. While one runs, another is dropped, and is
// answered with the activity of the first.
func pruneSystem(c *call) (any, error) {
	var body pruneBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	result := obj{"success": true, "spaceReclaimed": 0}
	if c.dialect == V120 {
		failures := c.host.prune(body, result)
		return data(result.with(obj{"success": failures == nil}).opt(obj{"errors": failures}))
	}
	running := docker.Find(c.host.activities, func(a *activity) bool { return a.kind == "system_prune" && a.background })
	if running != nil {
		c.host.activities = remove(c.host.activities, c.activity)
		return data(result.with(obj{"activityId": running.id}))
	}
	c.activity.metadata = obj{}
	for kind, given := range map[string]pruneMode{
		"containers": body.Containers, "images": body.Images, "volumes": body.Volumes, "networks": body.Networks, "buildCache": body.BuildCache,
	} {
		if given.Mode != "" {
			c.activity.metadata[kind] = obj{"mode": given.Mode}
		}
	}
	c.later(func() error {
		if failures := c.host.prune(body, obj{}); failures != nil {
			return errors.New(strings.Join(failures, "; "))
		}
		return nil
	})
	return data(c.tracked(result))
}

func (h *host) prune(body pruneBody, result obj) (failures []string) {
	asked := func(kind string, given pruneMode, modes ...string) bool {
		if slices.Contains(modes, given.Mode) {
			return true
		}
		if given.Mode != "" && given.Mode != "none" {
			failures = append(failures, fmt.Sprintf("%s pruning failed: unsupported %s prune mode: %s", kind, strings.ToLower(kind), given.Mode))
		}
		return false
	}
	if asked("Container", body.Containers, "stopped") {
		var gone []string
		for _, k := range h.Containers {
			if h.Remove(k, false, false) == nil {
				gone = append(gone, k.ID)
			}
		}
		result.opt(obj{"containersPruned": gone})
	}
	if asked("Image", body.Images, "dangling", "all") {
		result.opt(obj{"imagesDeleted": h.PruneImages(body.Images.Mode == "all")})
	}
	if body.Volumes.Mode == "all" {
		failures = append(failures, "Volume pruning failed: failed to prune volumes: Error response from daemon: Invalid filter 'all'")
	} else if asked("Volume", body.Volumes, "anonymous") {
		gone, size := h.PruneVolumes()
		result.opt(obj{"volumesDeleted": gone, "spaceReclaimed": size})
	}
	if asked("Network", body.Networks, "unused") {
		result.opt(obj{"networksDeleted": h.PruneNetworks()})
	}
	asked("Build cache", body.BuildCache, "unused", "all")
	return failures
}

// converted is a service as Arcane's converter writes it. It has no place for capabilities or devices.
type converted struct {
	Image       string   `yaml:"image"`
	Name        string   `yaml:"container_name,omitempty"`
	Ports       []string `yaml:"ports,omitempty"`
	Volumes     []string `yaml:"volumes,omitempty"`
	Environment []string `yaml:"environment,omitempty"`
	Networks    []string `yaml:"networks,omitempty"`
	Restart     string   `yaml:"restart,omitempty"`
	Command     string   `yaml:"command,omitempty"`
	Privileged  bool     `yaml:"privileged,omitempty"`
}

func convert(c *call) (any, error) {
	var body struct {
		Command string `json:"dockerRunCommand" need:"always"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	var s converted
	words := strings.Fields(strings.NewReplacer(`"`, "", "'", "", "\\\n", " ").Replace(strings.TrimPrefix(body.Command, "docker run ")))
	for ; len(words) > 1 && strings.HasPrefix(words[0], "-"); words = words[1:] {
		switch value := words[1]; words[0] {
		case "--name":
			s.Name = value
		case "--restart":
			s.Restart = value
		case "-p", "--publish":
			s.Ports = append(s.Ports, value)
		case "-v", "--volume":
			s.Volumes = append(s.Volumes, value)
		case "-e", "--env":
			s.Environment = append(s.Environment, value)
		case "--network":
			s.Networks = append(s.Networks, value)
		case "--cap-add", "--device":
		default:
			s.Privileged = s.Privileged || words[0] == "--privileged"
			continue
		}
		words = words[1:]
	}
	if len(words) == 0 || strings.HasPrefix(words[0], "-") {
		return nil, fail(http.StatusBadRequest, "Failed to parse docker run command. Please check the syntax.")
	}
	s.Image, s.Command = words[0], strings.Join(words[1:], " ")
	name := cmp.Or(s.Name, "app")
	var compose strings.Builder
	encoder := yaml.NewEncoder(&compose)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(obj{"services": obj{name: s}}); err != nil {
		return nil, err
	}
	return obj{"success": true, "dockerCompose": compose.String(), "envVars": strings.Join(s.Environment, "\n"), "serviceName": name}, nil
}
