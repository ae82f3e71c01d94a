package catalog

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	dockerInfoRoute = onHost("GET", "/system/docker/info")
	convertRoute    = onHost("POST", "/system/convert")
	listPortsRoute  = onHost("GET", "/ports")
)

func init() {
	register(
		read(Operation{Name: "system.docker-info", Summary: "Show the host and its Docker engine.", Env: Required, Route: dockerInfoRoute}, dockerInfo),
		list(Operation{Name: "system.ports", Summary: "List the host's published ports and who holds them.", Env: Required, Route: listPortsRoute}, listPorts),
		read(Operation{
			Name: "system.convert", Summary: "Turn a docker run command into a compose file.", Env: Required, Route: convertRoute,
			Example: Example{Params: `{"dockerRunCommand":"docker run -d --name web -p 8081:80 nginx:1.27"}`},
		}, convertCommand),
		write(Operation{
			Name: "system.prune", Summary: "Delete what is unused. With no params: untagged images, networks and build cache.",
			Class: Destroy, Env: Required, Route: pruneSystemRoute, Example: Example{Params: `{"containers":true,"images":"all","dryRun":true}`},
		}, pruneSystem),
		write(Operation{
			Name: "system.start-all", Summary: "Start every container that is stopped or was never started.",
			Env: Required, Route: switchContainerRoute("start"), Implies: []string{"container.start"}, Example: Example{Params: `{"dryRun":true}`},
		}, switchAll("start")),
		write(Operation{
			Name: "system.stop-all", Summary: "Stop every container that is not protected.",
			Class: Destroy, Env: Required, Route: switchContainerRoute("stop"), Implies: []string{"container.stop"}, Example: Example{Params: `{"dryRun":true}`},
		}, switchAll("stop")),
	)
}

func dockerInfo(ctx context.Context, s *Session, _ string, _ noParams) (any, error) {
	reply, err := s.Arcane.Read(ctx, dockerInfoRoute.At(s.Env.ID))
	if err != nil {
		return nil, err
	}
	var whole jsontext.Value
	var info struct {
		Name, ServerVersion, OperatingSystem, KernelVersion, Architecture, Driver string
		NCPU, MemTotal, Containers, ContainersRunning, Images                     int64
		Warnings                                                                  []string
	}
	if err := reply.DecodeBare(&info); err != nil {
		return nil, err
	}
	if info.ServerVersion == "" {
		return nil, arcane.Failure("the reply holds no Docker version")
	}
	err = reply.DecodeBare(&whole)
	return detail{struct {
		Name       string   `json:"name"`
		Docker     string   `json:"docker"`
		OS         string   `json:"os"`
		Kernel     string   `json:"kernel"`
		Arch       string   `json:"arch"`
		Storage    string   `json:"storageDriver"`
		CPUs       int64    `json:"cpus"`
		Memory     int64    `json:"memoryBytes"`
		Containers int64    `json:"containers"`
		Running    int64    `json:"running"`
		Images     int64    `json:"images"`
		Warnings   []string `json:"warnings,omitempty"`
	}{
		info.Name, info.ServerVersion, info.OperatingSystem, info.KernelVersion, info.Architecture, info.Driver,
		info.NCPU, info.MemTotal, info.Containers, info.ContainersRunning, info.Images, info.Warnings,
	}, whole}, err
}

type portRow struct {
	Port          int    `json:"hostPort"`
	Protocol      string `json:"protocol"`
	Address       string `json:"hostIp,omitempty"`
	Name          string `json:"name"`
	ContainerPort int    `json:"containerPort"`
}

func (r portRow) key() string { return fmt.Sprintf("%05d %s %s", r.Port, r.Protocol, r.Address) }

func listPorts(ctx context.Context, s *Session, _ string, _ noParams) ([]record[portRow], error) {
	type port struct {
		portRow
		Container string `json:"containerName"`
	}
	records, err := getRecords[port](ctx, s, listPortsRoute.At(s.Env.ID))
	return rowsOf(records, func(p port) (portRow, bool) {
		p.Name = strings.TrimPrefix(p.Container, "/")
		return p.portRow, p.Port != 0
	}), err
}

// convertParams is also the request's body.
type convertParams struct {
	Command string `json:"dockerRunCommand" doc:"the whole command" required:"true" max:"20000"`
}

// lostFlags are those that Arcane's converter is known to drop or misread.
var lostFlags = regexp.MustCompile(`--(?:cap-add|cap-drop|device|security-opt|net(?:work)?[= ]host)\b`)

func convertCommand(ctx context.Context, s *Session, _ string, p convertParams) (any, error) {
	reply, err := s.Arcane.Read(ctx, convertRoute.At(s.Env.ID).With(p))
	if err != nil {
		return nil, err
	}
	var out struct {
		Service string `json:"serviceName"`
		Compose string `json:"dockerCompose"`
		Hint    string `json:"hint"`
	}
	if err := reply.DecodeBare(&out); err != nil {
		return nil, err
	}
	if out.Compose == "" {
		return nil, arcane.Failure("the reply holds no compose file")
	}
	out.Hint = "Compare it with the command, and fill in any hidden value, before project.create."
	if flags := distinct(lostFlags.FindAllString(p.Command, -1)); len(flags) > 0 {
		out.Hint = "Arcane may have dropped or misread " + strings.Join(flags, ", ") + ". " + out.Hint
	}
	return out, nil
}

func switchAll(action string) func(context.Context, *Session, string, noParams) (*Change, error) {
	return func(ctx context.Context, s *Session, _ string, _ noParams) (*Change, error) {
		all, err := allContainers(ctx, s)
		sw, stops := &sweep{session: s}, action == "stop"
		swept := keep(all, func(c containerSummary) bool {
			return c.isActive() == stops && !c.Labels.isHelper() &&
				sw.add(step{operation: "container." + action, target: c.target(s), req: switchContainerRoute(action).At(s.Env.ID, c.ID)})
		})
		change := sw.change("container.list")
		if stops && err == nil {
			var seen []container
			seen, err = inspect(ctx, s, swept)
			for _, c := range seen {
				c.judgeStop(s, change)
			}
		}
		change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
			out, err := sw.run(ctx, w)
			if err == nil {
				out.Warning = sw.notSwitched(ctx, stops)
			}
			return out, err
		}
		return change, err
	}
}

// notSwitched warns of containers that are not in the state that the sweep was to leave them in.
func (sw *sweep) notSwitched(ctx context.Context, stopped bool) string {
	all, err := allContainers(ctx, sw.session)
	if err != nil {
		return "Their state could not be read afterwards. Call " + sw.session.nextCall("container.list", "")
	}
	swept := map[string]bool{}
	for _, each := range sw.steps {
		swept[each.target.ID] = true
	}
	var states []string
	for _, c := range all {
		if swept[c.ID] && (c.State == "running") == stopped {
			states = append(states, c.name()+" is "+c.State)
		}
	}
	if states == nil {
		return ""
	}
	return strings.Join(states, "; ") + ". Call " + sw.session.nextCall("diagnose", "")
}
