// Package diagnose declares the operations that say what is wrong.
package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/logs"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

// Operations returns the declarations of this package.
func Operations() []*op.Operation {
	const rest = "The mildest problems were left out. Name one environment, or call diagnose.project."
	return []*op.Operation{
		op.NewRead(op.Spec{
			Name: "diagnose", Summary: "Say what is broken, with evidence and the next call, in every environment or the one named.",
			Env: op.Optional, HowToGetRest: rest,
		}, diagnose),
		op.NewRead(op.Spec{
			Name: "diagnose.project", Summary: "Say what is wrong with one project.", Env: op.Required, ID: op.Required, IDKind: op.KindProject,
			Implies: []op.EffectKind{op.ReadsProject}, Example: op.Example{ID: "worker"},
		}, diagnoseProject),
		op.NewRead(op.Spec{
			Name: "diagnose.container", Summary: "Say what is wrong with one container, with its last log lines.", Env: op.Required, ID: op.Required, IDKind: op.KindContainer,
			Implies: []op.EffectKind{op.ReadsContainer}, Example: op.Example{ID: "worker-queue-1"},
		}, diagnoseContainer),
	}
}

// problemKinds are in order, worst first.
var problemKinds = []string{"crash_loop", "unhealthy", "exited", "unfinished_change", "partly_running", "offline", "failed_sync"}

// A problem is one thing that is broken, with its evidence.
type problem struct {
	Kind        string           `json:"kind"`
	Env         string           `json:"env"`
	Name        string           `json:"name"`
	ExitCode    *int             `json:"exitCode,omitzero"`
	HealthCheck string           `json:"healthCheck,omitempty"`
	Cause       string           `json:"cause,omitempty"`
	Logs        []string         `json:"logs,omitempty"`
	Next        string           `json:"next"`
	NextCall    *arcane.NextCall `json:"nextCall"`
}

// A blindSpot is a probe that gave no answer.
type blindSpot struct {
	Env   string `json:"env"`
	Probe string `json:"probe"`
	Cause string `json:"cause"`
}

// A diagnosis is ok only when every probe answered and found nothing.
type diagnosis struct {
	Verdict  string      `json:"verdict"`
	Problems []problem   `json:"problems"`
	Unknown  []blindSpot `json:"unknown,omitempty"`
	// Notes are what may or may not be a problem.
	Notes     []string `json:"notes,omitempty"`
	Untrusted string   `json:"untrusted,omitempty"`
}

func (d *diagnosis) add(other diagnosis) {
	d.Problems, d.Unknown, d.Notes = append(d.Problems, other.Problems...), append(d.Unknown, other.Unknown...), append(d.Notes, other.Notes...)
}

// answered reports whether a probe did, and records it as unknown if not.
func (d *diagnosis) answered(s *op.Session, probe string, err error) bool {
	if err != nil {
		d.Unknown = append(d.Unknown, blindSpot{s.Env.Ref(), probe, arcane.AsError(err).Message})
	}
	return err == nil
}

func (d *diagnosis) conclude() {
	for i, p := range d.Problems {
		d.Problems[i].Next = cmp.Or(p.Next, p.NextCall.String())
	}
	slices.SortStableFunc(d.Problems, func(a, b problem) int { return slices.Index(problemKinds, a.Kind) - slices.Index(problemKinds, b.Kind) })
	switch d.Verdict = "ok"; {
	case len(d.Problems) > 0:
		d.Verdict = "problems"
	case len(d.Unknown) > 0:
		d.Verdict = "unknown"
	}
	if slices.ContainsFunc(d.Problems, func(p problem) bool { return p.Logs != nil || p.HealthCheck != "" }) {
		d.Untrusted = logs.Untrusted
	}
}

// A tally is a count, or "unknown" where nothing has been checked.
type tally = jsontext.Value

var unknownTally = tally(`"unknown"`)

// hostCounts are reported beside the verdict and do not change it.
type hostCounts struct {
	Env             string `json:"env"`
	Disabled        bool   `json:"disabled,omitzero"`
	Containers      int    `json:"containers,omitzero"`
	Updates         tally  `json:"pendingUpdates,omitzero"`
	Unchecked       int    `json:"uncheckedImages,omitzero"`
	Vulnerabilities tally  `json:"criticalVulnerabilities,omitzero"`
	Unscanned       int    `json:"unscannedImages,omitzero"`
}

type hostDiagnosis struct {
	diagnosis
	counts hostCounts
}

func diagnose(ctx context.Context, s *op.Session, _ string, _ op.NoParams) (any, error) {
	var out struct {
		diagnosis
		Environments []hostCounts `json:"environments"`
		op.Advice
	}
	answers, err := []op.Answer[hostDiagnosis]{{Env: s.Env}}, error(nil)
	if s.Env.ID != "" {
		answers[0].Value, _ = diagnoseHost(ctx, s)
	} else if answers, err = op.Everywhere(ctx, s, diagnoseHost); err != nil {
		return nil, err
	}
	if len(answers) == 0 {
		out.Unknown = []blindSpot{{Probe: "environments", Cause: "you may see none"}}
	}
	var envs []op.Environment
	for _, each := range answers {
		out.add(each.Value.diagnosis)
		counts := each.Value.counts
		envs, out.Environments = append(envs, each.Env), append(out.Environments, counts)
		if counts.Unchecked+counts.Unscanned > 0 {
			out.Hint = "image-update.check-all and image.scan look at the images that nothing is known of."
		}
	}
	out.addUnfinished(ctx, s, envs, "")
	out.conclude()
	return out, nil
}

// addUnfinished adds the unfinished changes of one project, or of all.
func (d *diagnosis) addUnfinished(ctx context.Context, s *op.Session, envs []op.Environment, project string) {
	changes, err := stack.UnfinishedChanges(ctx, s, envs)
	d.answered(s, "history", err)
	for _, c := range op.Filter(changes, func(c stack.UnfinishedChange) bool { return cmp.Or(project, c.Name) == c.Name }) {
		d.Problems = append(d.Problems, problem{Kind: "unfinished_change", Env: c.Env, Name: c.Name, Cause: c.Operation + " began at " + c.Started + " and never ended", Next: c.Next, NextCall: c.NextCall})
	}
}

// diagnoseHost never fails: a probe that does is part of the answer.
func diagnoseHost(ctx context.Context, s *op.Session) (hostDiagnosis, error) {
	out := hostDiagnosis{counts: hostCounts{Env: s.Env.Ref(), Disabled: !s.Env.Enabled}}
	if out.counts.Disabled {
		return out, nil
	}
	var (
		containers []inventory.ContainerSummary
		projects   []inventory.Project
		syncs      []inventory.Sync
		images     []inventory.Image
		findings   inventory.FindingCounts
		errs       [5]error
	)
	ask := func(i int, operation string, read func() error) func() {
		return func() {
			if errs[i] = s.Caller.Allow(operation); errs[i] == nil {
				errs[i] = read()
			}
		}
	}
	op.Together(
		ask(0, "container.list", func() (err error) { containers, err = inventory.AllContainers(ctx, s); return err }),
		ask(1, "project.list", func() (err error) { projects, err = inventory.AllProjects(ctx, s); return err }),
		ask(2, "gitops.list", func() (err error) { syncs, err = inventory.AllSyncs(ctx, s); return err }),
		ask(3, "image-update.summary", func() (err error) { images, err = inventory.AllImages(ctx, s); return err }),
		ask(4, "vulnerability.summary", func() (err error) {
			findings, err = arcane.Get[inventory.FindingCounts](ctx, s.Arcane, inventory.CountFindingsRoute.At(s.Env.ID))
			return err
		}),
	)
	if s.Env.ID != arcane.LocalEnv && arcane.Is(errs[0], arcane.ConnectionFailed) && errs[1] != nil {
		out.Problems = []problem{{Kind: "offline", Env: s.Env.Ref(), Name: s.Env.Name, Cause: arcane.AsError(errs[0]).Message, NextCall: arcane.Next("environment.test", s.Env.Ref())}}
		return out, nil //nolint:nilerr // The failure is the finding.
	}

	// What the caller may not see is left out, but without containers there is no verdict.
	shown := func(i int, probe string) bool {
		return !arcane.Is(errs[i], arcane.Forbidden) && out.answered(s, probe, errs[i])
	}
	containers = op.Filter(containers, func(c inventory.ContainerSummary) bool { return !c.Labels.IsHelper() })
	if out.answered(s, "containers", errs[0]) {
		out.counts.Containers = len(containers)
		out.examine(ctx, s, op.Filter(containers, isSuspect), briefLogLines)
	}
	if shown(1, "projects") {
		for _, p := range projects {
			out.judgeProject(s, p, op.Filter(containers, p.Owns))
		}
	}
	if shown(2, "gitops") {
		out.judgeSyncs(s, syncs)
	}
	if shown(3, "updates") {
		updates := inventory.CountUpdates(op.Filter(images, func(image inventory.Image) bool { return image.InUse }))
		out.counts.Updates, out.counts.Unchecked = tallyOf(updates.Updates, updates.Checked, updates.Unchecked), updates.Unchecked
	}
	if shown(4, "vulnerabilities") {
		out.counts.Unscanned = max(findings.Images-findings.Scanned, 0)
		out.counts.Vulnerabilities = tallyOf(op.ValueOr(findings.Counts, inventory.Severities{}).Critical, findings.Scanned, out.counts.Unscanned)
	}
	return out, nil
}

func tallyOf(count, checked, unchecked int) tally {
	if checked == 0 && unchecked > 0 {
		return unknownTally
	}
	return arcane.Encode(count)
}

// judgeProject passes over a service that ended with 0, as a one-shot job does.
func (d *diagnosis) judgeProject(s *op.Session, p inventory.Project, containers []inventory.ContainerSummary) {
	idle := op.Filter(containers, func(c inventory.ContainerSummary) bool {
		return c.State != "running" && !strings.HasPrefix(c.Status, "Exited (0)")
	})
	if p.Status != "partially running" || len(idle) == 0 && len(containers) >= p.ServiceCount {
		return
	}
	cause := fmt.Sprintf("%d of %d services run", p.RunningCount, p.ServiceCount)
	if len(idle) > 0 {
		cause += "; not " + strings.Join(inventory.ContainerNames(idle), ", ")
	}
	d.Problems = append(d.Problems, problem{Kind: "partly_running", Env: s.Env.Ref(), Name: p.Name, Cause: cause, NextCall: s.NextCall("project.get", p.Name)})
}

func (d *diagnosis) judgeSyncs(s *op.Session, syncs []inventory.Sync) {
	for _, g := range op.Filter(syncs, func(g inventory.Sync) bool { return g.LastStatus == "failed" }) {
		d.Problems = append(d.Problems, problem{Kind: "failed_sync", Env: s.Env.Ref(), Name: g.Name, Cause: g.LastError, NextCall: s.NextCall("gitops.get", g.Name)})
	}
}

func diagnoseProject(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (any, error) {
	p, err := inventory.FindProject(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	out := struct {
		diagnosis
		Name       string                          `json:"name"`
		State      string                          `json:"state"`
		Containers []inventory.ProjectContainerRow `json:"containers"`
	}{Name: p.Name, State: p.Status, Containers: p.ContainerRows()}
	if containers, err := inventory.ProjectContainers(ctx, s, p); out.answered(s, "containers", err) {
		out.examine(ctx, s, op.Filter(containers, isSuspect), deepLogLines)
		out.judgeProject(s, p, containers)
	}
	if p.SyncID != "" && s.Caller.Allow("gitops.list") == nil {
		if syncs, err := inventory.AllSyncs(ctx, s); out.answered(s, "gitops", err) {
			out.judgeSyncs(s, op.Filter(syncs, func(g inventory.Sync) bool { return g.ID == p.SyncID }))
		}
	}
	out.addUnfinished(ctx, s, []op.Environment{s.Env}, p.Name)
	out.conclude()
	return out, nil
}
