package monitor

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
)

// caller is who the monitor is, in the policy file too.
var caller = auth.Principal{Name: "monitor", Scopes: auth.Read}

const lookTimeout = 3 * time.Minute

// The codes of what the monitor finds by itself, and of a host that is down.
const (
	codeUnreachable = "arcane_unreachable"
	codeNoAnswer    = "no_answer"
	codeOffline     = "offline"
)

// Every diagnosis reads the list of environments and each one's containers. A
// quiet round adds one of these probes in turn, which makes three requests.
var (
	quietProbes = []string{"projects", "disk", "gitops"}
	allProbes   = []string{"projects", "disk", "gitops", "stopped"}
)

// look diagnoses every environment. It uses every probe in the first round, and
// for as long as anything is wrong.
func (m *Monitor) look(ctx context.Context) sight {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	isQuiet := m.rounds > 0
	for _, f := range m.state.Faults {
		isQuiet = isQuiet && !f.active()
	}
	m.rounds++
	if isQuiet {
		if seen := m.diagnose(ctx, quietProbes[m.rounds%len(quietProbes)]); len(seen.found) == 0 {
			return seen
		}
	}
	return m.diagnose(ctx, allProbes...)
}

// A diagnosis is the part of diagnose's result that the monitor reads.
type diagnosis struct {
	Causes []struct {
		finding
		Confidence string           `json:"confidence"`
		NextCall   *arcane.NextCall `json:"nextCall"`
	} `json:"causes"`
	Problems []struct {
		Kind       string           `json:"kind"`
		Env        string           `json:"env"`
		Project    string           `json:"project"`
		Name       string           `json:"name"`
		Cause      string           `json:"cause"`
		CauseIndex *int             `json:"causeIndex"`
		NextCall   *arcane.NextCall `json:"nextCall"`
	} `json:"problems"`
	Unknown []struct {
		Env   string `json:"env"`
		Probe string `json:"probe"`
		Cause string `json:"cause"`
	} `json:"unknown"`
	Environments []struct {
		Env       string      `json:"env"`
		Disabled  bool        `json:"disabled"`
		Inventory []container `json:"inventory"`
	} `json:"environments"`
}

// A sight is what one round saw.
type sight struct {
	found []finding
	// watched holds the environments. It is nil if Arcane did not answer.
	watched map[string]bool
	// unanswered holds, for each environment, the probes that failed there.
	unanswered map[string][]string
	// containers has each environment whose containers could be listed.
	containers map[string][]container
}

func (m *Monitor) diagnose(ctx context.Context, probes ...string) sight {
	params := struct {
		Probes    []string `json:"probes"`
		Inventory bool     `json:"inventory"`
	}{probes, true}
	var d diagnosis
	result, err := m.cfg.Engine.Call(ctx, caller, policy.Call{Action: "diagnose", Params: arcane.Encode(params), Patient: true})
	if err == nil {
		err = json.Unmarshal(result, &d)
	}
	if err != nil {
		summary := "rarcane cannot see any environment: " + arcane.AsError(err).Message
		return sight{found: []finding{{Code: codeUnreachable, Summary: summary, Next: "rarcane doctor"}}}
	}

	seen := sight{watched: map[string]bool{}, unanswered: map[string][]string{}, containers: map[string][]container{}}
	for _, c := range d.Causes {
		c.Next = m.command(c.NextCall, c.Env)
		if c.Confidence == "likely" && c.Code != "unknown" {
			c.Summary = "Likely: " + c.Summary
		}
		seen.found = append(seen.found, c.finding)
	}
	for _, p := range d.Problems {
		f := finding{Env: p.Env, Project: p.Project, Name: p.Name, Code: p.Kind, Summary: p.Cause, Next: m.command(p.NextCall, p.Env)}
		if p.Kind == codeOffline {
			f.Name, seen.unanswered[p.Env] = "", []string{"containers"}
		}
		if p.CauseIndex == nil {
			seen.found = append(seen.found, f)
		}
	}
	for _, u := range d.Unknown {
		seen.unanswered[u.Env] = append(seen.unanswered[u.Env], u.Probe)
		if u.Probe == "containers" {
			summary := "Arcane cannot list the containers, so nothing there is watched: " + u.Cause
			seen.found = append(seen.found, finding{Env: u.Env, Code: codeNoAnswer, Summary: summary, Next: "rarcane doctor"})
		}
	}
	for _, env := range d.Environments {
		seen.watched[env.Env] = !env.Disabled
		if !env.Disabled && !slices.Contains(seen.unanswered[env.Env], "containers") {
			seen.containers[env.Env] = env.Inventory
		}
	}
	return seen
}

// command falls back on the diagnosis, which has the rest.
func (m *Monitor) command(call *arcane.NextCall, env string) string {
	if call == nil {
		call = &arcane.NextCall{Action: "diagnose", EnvID: env}
	}
	return m.cfg.Command(call)
}

func (s sight) gone(f finding) bool { return s.watched != nil && f.Env != "" && !s.watched[f.Env] }

// blind reports whether a probe that could have found the fault gave no answer.
// A probe that is not known here counts, so that silence is never taken for health.
func (s sight) blind(f finding) bool {
	if s.watched == nil {
		return true
	}
	if f.Code == codeUnreachable {
		return false
	}
	return slices.ContainsFunc(slices.Concat(s.unanswered[f.Env], s.unanswered[""]), func(probe string) bool {
		if _, name, isOfOneThing := strings.Cut(probe, " of "); isOfOneThing { // as in "logs of web"
			return name == f.Container || name == f.Project
		}
		switch probe {
		case "containers":
			return true
		case "gitops":
			return f.Code == "failed_sync"
		case "disk":
			return f.Code == "disk_full" && f.Container == ""
		case "history":
			return f.Code == "unfinished_change"
		case "events", "activities", "networks", "volumes": // These explain why something does not run.
			return f.Project+f.Container != "" && !s.runs(f)
		}
		return !f.isOutage()
	})
}

func (s sight) runs(f finding) bool {
	return slices.ContainsFunc(s.containers[f.Env], func(c container) bool { return c.Name == f.Container && c.State == "running" })
}

// isOutage reports whether the fault is that a whole environment cannot be seen.
func (f finding) isOutage() bool { return f.Code == codeOffline || f.Code == codeNoAnswer }
