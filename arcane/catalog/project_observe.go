package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
)

// observe inspects the containers that the project has now, when its files are b.
func (st *stack) observe(ctx context.Context, b blueprint) ([]container, error) {
	all, err := allContainers(ctx, st.session)
	if err != nil {
		return nil, err
	}
	return inspect(ctx, st.session, st.own(all, b))
}

// serviceState is the state that one of a project's containers is really in.
type serviceState struct {
	containerState
	Service string `json:"service"`
	// New marks a container that the write made.
	New bool `json:"new,omitzero"`
}

func (st *stack) stateOf(c container) serviceState {
	existed := slices.ContainsFunc(st.containers, func(old containerSummary) bool { return old.ID == c.ID })
	return serviceState{c.state(), c.Labels.Service, !existed}
}

func (st *stack) statesOf(seen []container) []serviceState {
	states := make([]serviceState, len(seen))
	for i, c := range seen {
		states[i] = st.stateOf(c)
	}
	return states
}

// running returns the services that ran when the write began.
func (st *stack) running() []string {
	var names []string
	for _, c := range st.containers {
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
	in container
}

// An expectation is what a working project looks like.
type expectation struct {
	blueprint
	// servers are the services known to keep running, which may not exit even with 0.
	servers []string
}

// mayExit reports whether a service is a one-shot job. Compose has no word for
// that, so it is one if another waits for its end, or nothing says that it is a server.
func (e expectation) mayExit(name string) bool {
	for _, other := range e.model.Services {
		if other.DependsOn[name] == "service_completed_successfully" {
			return true
		}
	}
	service, _ := e.service(name)
	keptUp := service.Restart == "always" || service.Restart == "unless-stopped"
	return !keptUp && !service.Healthcheck && !service.Publishes && !slices.Contains(e.servers, name)
}

// concerns reports whether a deploy answers for a container. It does not for an
// orphan or an inactive profile's, which it leaves as they are.
func (e expectation) concerns(c container) bool {
	_, declared := e.service(c.Labels.Service)
	return slices.Contains(e.deployed(), c.Labels.Service) || !declared && e.model.Partial
}

// faults returns what is wrong with the containers that were seen.
func (e expectation) faults(seen []container) []serviceFault {
	var faults []serviceFault
	count := map[string]int{}
	for _, c := range seen {
		if !e.concerns(c) {
			continue
		}
		count[c.Labels.Service]++
		switch state := c.state(); {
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
	for _, name := range e.deployed() {
		if service, _ := e.service(name); count[name] < service.Replicas {
			faults = append(faults, serviceFault{text: fmt.Sprintf("service %s has %d of %d containers", name, count[name], service.Replicas)})
		}
	}
	if len(count) == 0 && len(faults) == 0 {
		faults = append(faults, serviceFault{text: "the project has no container"})
	}
	return faults
}

func describeFaults(faults []serviceFault) string {
	texts := make([]string, len(faults))
	for i, fault := range faults {
		texts[i] = fault.text
	}
	return strings.Join(texts, "; ")
}

func (st *stack) notWorking(faults []serviceFault) *arcane.Error {
	return arcane.Errorf(arcane.UpstreamError, "project %s was deployed, but %s", st.Name, describeFaults(faults)).
		WithHint("Correct the cause with project.apply; %s says more.", st.next("diagnose.project"))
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

// withEvidence adds to a failure the containers' states, and the last words of
// those at fault if the caller may read logs.
func (st *stack) withEvidence(ctx context.Context, failure *arcane.Error, seen []container, faults []serviceFault) *arcane.Error {
	if len(seen) > 0 {
		failure = failure.With("services", st.statesOf(seen))
	}
	s := st.session
	faults = slices.DeleteFunc(slices.Clone(faults), func(f serviceFault) bool { return f.in.ID == "" || f.in.State.Status == "created" })
	if len(faults) == 0 || !s.mayReadLogs() {
		return failure
	}
	failing := make([]failingContainer, min(len(faults), maxFailingContainers))
	tasks := make([]func(), len(failing))
	for i := range failing {
		c := faults[i].in
		failing[i].Name, failing[i].HealthCheck = c.Name, c.healthOutput()
		tasks[i] = func() { failing[i].Logs, _ = lastLogLines(ctx, s, c, maxFailingLines) } // The failure stands without them.
	}
	together(tasks...)
	return failure.With("failing", failing).With("untrusted", untrusted)
}
