package stack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/logs"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// Observe inspects the containers that the project has now, when its files are b.
func (st *Stack) Observe(ctx context.Context, b Blueprint) ([]inventory.Container, error) {
	all, err := inventory.AllContainers(ctx, st.Session)
	if err != nil {
		return nil, err
	}
	return inventory.Inspect(ctx, st.Session, st.Owned(all, b))
}

// ServiceState is the state that one of a project's containers is really in.
type ServiceState struct {
	inventory.ContainerState
	Service string `json:"service"`
	// New marks a container that the write made.
	New bool `json:"new,omitzero"`
}

func (st *Stack) stateOf(c inventory.Container) ServiceState {
	existed := slices.ContainsFunc(st.Containers, func(old inventory.ContainerSummary) bool { return old.ID == c.ID })
	return ServiceState{c.Summary(), c.Labels.Service, !existed}
}

func (st *Stack) StatesOf(seen []inventory.Container) []ServiceState {
	states := make([]ServiceState, len(seen))
	for i, c := range seen {
		states[i] = st.stateOf(c)
	}
	return states
}

// Running returns the services that ran when the write began.
func (st *Stack) Running() []string {
	var names []string
	for _, c := range st.Containers {
		if c.State == "running" {
			names = append(names, c.Labels.Service)
		}
	}
	return names
}

// A serviceFault is one reason why a project does not work.
type serviceFault struct {
	text string
	// in is zero when the fault is that there is no container.
	in inventory.Container
}

// An Expectation is what a working project looks like.
type Expectation struct {
	Blueprint
	// Servers are the services known to keep running, which may not exit even with 0.
	Servers []string
}

// mayExit reports whether a service is a one-shot job. Compose has no word for
// that, so it is one if another waits for its end, or nothing says that it is a server.
func (e Expectation) mayExit(name string) bool {
	for _, other := range e.Model.Services {
		if other.DependsOn[name] == "service_completed_successfully" {
			return true
		}
	}
	service, _ := e.Service(name)
	keptUp := service.Restart == "always" || service.Restart == "unless-stopped"
	return !keptUp && !service.Healthcheck && !service.Publishes && !slices.Contains(e.Servers, name)
}

// concerns reports whether a deploy answers for a container. It does not for an
// orphan or an inactive profile's, which it leaves as they are.
func (e Expectation) concerns(c inventory.Container) bool {
	_, declared := e.Service(c.Labels.Service)
	return slices.Contains(e.Deployed(), c.Labels.Service) || !declared && e.Model.Partial
}

// Faults returns what is wrong with the containers that were seen.
func (e Expectation) Faults(seen []inventory.Container) []serviceFault {
	var faults []serviceFault
	count := map[string]int{}
	for _, c := range seen {
		if !e.concerns(c) {
			continue
		}
		count[c.Labels.Service]++
		switch state := c.Summary(); {
		case state.Health == "unhealthy":
			faults = append(faults, serviceFault{c.Name + " is unhealthy", c})
		case state.State == "running", state.State == "exited" && c.State.ExitCode == 0 && e.mayExit(c.Labels.Service):
		case state.State == "exited":
			faults = append(faults, serviceFault{fmt.Sprintf("%s exited with code %d", c.Name, c.State.ExitCode), c})
		case state.State == "restarting":
			faults = append(faults, serviceFault{fmt.Sprintf("%s is restarting after exit code %d", c.Name, c.State.ExitCode), c})
		case state.State == "created":
			faults = append(faults, serviceFault{c.Name + " never started", c})
		default:
			faults = append(faults, serviceFault{c.Name + " is " + cmp.Or(state.State, "in no known state"), c})
		}
	}
	for _, name := range e.Deployed() {
		if service, _ := e.Service(name); count[name] < service.Replicas {
			faults = append(faults, serviceFault{text: fmt.Sprintf("service %s has %d of %d containers", name, count[name], service.Replicas)})
		}
	}
	if len(count) == 0 && len(faults) == 0 {
		faults = append(faults, serviceFault{text: "the project has no container"})
	}
	return faults
}

func DescribeFaults(faults []serviceFault) string {
	texts := make([]string, len(faults))
	for i, fault := range faults {
		texts[i] = fault.text
	}
	return strings.Join(texts, "; ")
}

func (st *Stack) NotWorking(faults []serviceFault) *arcane.Error {
	return arcane.Errorf(arcane.UpstreamError, "project %s was deployed, but %s", st.Name, DescribeFaults(faults)).
		Suggest("Find the cause, then correct it with project.apply.", st.NextCall("diagnose.project"))
}

// How much of the failing containers' output an error carries.
const (
	maxFailingContainers = 3
	maxFailingLines      = 10
)

type failingContainer struct {
	Name        string   `json:"name"`
	HealthCheck string   `json:"healthCheck,omitempty"`
	Logs        []string `json:"logs,omitempty"`
}

// WithEvidence adds to a failure the containers' states, and the last words of
// those at fault if the caller may read logs.
func (st *Stack) WithEvidence(ctx context.Context, failure *arcane.Error, seen []inventory.Container, faults []serviceFault) *arcane.Error {
	if len(seen) > 0 {
		failure = failure.With("services", st.StatesOf(seen))
	}
	s := st.Session
	faults = slices.DeleteFunc(slices.Clone(faults), func(f serviceFault) bool { return f.in.ID == "" || f.in.State.Status == "created" })
	if len(faults) == 0 || !s.MayReadLogs() {
		return failure
	}
	failing := make([]failingContainer, min(len(faults), maxFailingContainers))
	tasks := make([]func(), len(failing))
	for i := range failing {
		c := faults[i].in
		failing[i].Name, failing[i].HealthCheck = c.Name, c.HealthOutput()
		tasks[i] = func() { failing[i].Logs, _ = logs.LastLines(ctx, s, c, maxFailingLines) } // The failure stands without them.
	}
	op.Together(tasks...)
	return failure.With("failing", failing).With("untrusted", logs.Untrusted)
}
