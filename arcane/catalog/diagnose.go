package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
)

func init() {
	const rest = "The mildest problems were left out. Name one environment, or call diagnose.project."
	register(
		read(Operation{
			Name: "diagnose", Summary: "Say what is broken, with evidence and the next call, in every environment or the one named.",
			Env: Optional, Rest: rest,
		}, diagnose),
		read(Operation{
			Name: "diagnose.project", Summary: "Say what is wrong with one project.", Env: Required, ID: Required, Kind: "project",
			Implies: []string{"project.get"}, Example: Example{ID: "worker"},
		}, diagnoseProject),
		read(Operation{
			Name: "diagnose.container", Summary: "Say what is wrong with one container, with its last log lines.", Env: Required, ID: Required, Kind: "container",
			Implies: []string{"container.get"}, Example: Example{ID: "worker-queue-1"},
		}, diagnoseContainer),
	)
}

// problemKinds are in order, worst first.
var problemKinds = []string{"crash_loop", "unhealthy", "exited", "unfinished_change", "partly_running", "offline", "failed_sync"}

// A problem is one thing that is broken, with its evidence.
type problem struct {
	Kind        string   `json:"kind"`
	Env         string   `json:"env"`
	Name        string   `json:"name"`
	ExitCode    *int     `json:"exitCode,omitzero"`
	HealthCheck string   `json:"healthCheck,omitempty"`
	Cause       string   `json:"cause,omitempty"`
	Logs        []string `json:"logs,omitempty"`
	Next        string   `json:"next"`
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
func (d *diagnosis) answered(s *Session, probe string, err error) bool {
	if err != nil {
		d.Unknown = append(d.Unknown, blindSpot{s.Env.Ref(), probe, arcane.AsError(err).Message})
	}
	return err == nil
}

func (d *diagnosis) conclude() {
	slices.SortStableFunc(d.Problems, func(a, b problem) int { return slices.Index(problemKinds, a.Kind) - slices.Index(problemKinds, b.Kind) })
	switch d.Verdict = "ok"; {
	case len(d.Problems) > 0:
		d.Verdict = "problems"
	case len(d.Unknown) > 0:
		d.Verdict = "unknown"
	}
	if slices.ContainsFunc(d.Problems, func(p problem) bool { return p.Logs != nil || p.HealthCheck != "" }) {
		d.Untrusted = untrusted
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

func diagnose(ctx context.Context, s *Session, _ string, _ noParams) (any, error) {
	var out struct {
		diagnosis
		Environments []hostCounts `json:"environments"`
		Hint         string       `json:"hint,omitempty"`
	}
	answers, err := []answer[hostDiagnosis]{{env: s.Env}}, error(nil)
	if s.Env.ID != "" {
		answers[0].value, _ = diagnoseHost(ctx, s)
	} else if answers, err = everywhere(ctx, s, diagnoseHost); err != nil {
		return nil, err
	}
	if len(answers) == 0 {
		out.Unknown = []blindSpot{{Probe: "environments", Cause: "you may see none"}}
	}
	var envs []Environment
	for _, each := range answers {
		out.add(each.value.diagnosis)
		counts := each.value.counts
		envs, out.Environments = append(envs, each.env), append(out.Environments, counts)
		if counts.Unchecked+counts.Unscanned > 0 {
			out.Hint = "image-update.check-all and image.scan look at the images that nothing is known of."
		}
	}
	out.addUnfinished(ctx, s, envs, "")
	out.conclude()
	return out, nil
}

// addUnfinished adds the unfinished changes of one project, or of all.
func (d *diagnosis) addUnfinished(ctx context.Context, s *Session, envs []Environment, project string) {
	changes, err := unfinishedChanges(ctx, s, envs)
	d.answered(s, "history", err)
	for _, c := range keep(changes, func(c unfinishedChange) bool { return cmp.Or(project, c.Name) == c.Name }) {
		d.Problems = append(d.Problems, problem{Kind: "unfinished_change", Env: c.Env, Name: c.Name, Cause: c.Operation + " began at " + c.Started + " and never ended", Next: c.Next})
	}
}

// diagnoseHost never fails: a probe that does is part of the answer.
func diagnoseHost(ctx context.Context, s *Session) (hostDiagnosis, error) {
	out := hostDiagnosis{counts: hostCounts{Env: s.Env.Ref(), Disabled: !s.Env.Enabled}}
	if out.counts.Disabled {
		return out, nil
	}
	var (
		containers []containerSummary
		projects   []projectSummary
		syncs      []gitopsSync
		images     []imageSummary
		findings   findingCounts
		errs       [5]error
	)
	ask := func(i int, operation string, read func() error) func() {
		return func() {
			if errs[i] = s.Caller.Allow(operation); errs[i] == nil {
				errs[i] = read()
			}
		}
	}
	together(
		ask(0, "container.list", func() (err error) { containers, err = allContainers(ctx, s); return err }),
		ask(1, "project.list", func() (err error) { projects, err = allProjects(ctx, s); return err }),
		ask(2, "gitops.list", func() (err error) { syncs, err = allSyncs(ctx, s); return err }),
		ask(3, "image-update.summary", func() (err error) { images, err = allImages(ctx, s); return err }),
		ask(4, "vulnerability.summary", func() (err error) {
			findings, err = arcane.Get[findingCounts](ctx, s.Arcane, countFindingsRoute.At(s.Env.ID))
			return err
		}),
	)
	if s.Env.ID != arcane.LocalEnv && arcane.Is(errs[0], arcane.ConnectionFailed) && errs[1] != nil {
		out.Problems = []problem{{Kind: "offline", Env: s.Env.Ref(), Name: s.Env.Name, Cause: arcane.AsError(errs[0]).Message, Next: "environment.test id=" + s.Env.Ref()}}
		return out, nil //nolint:nilerr // The failure is the finding.
	}

	// What the caller may not see is left out, but without containers there is no verdict.
	shown := func(i int, probe string) bool {
		return !arcane.Is(errs[i], arcane.Forbidden) && out.answered(s, probe, errs[i])
	}
	containers = keep(containers, func(c containerSummary) bool { return !c.Labels.isHelper() })
	if out.answered(s, "containers", errs[0]) {
		out.counts.Containers = len(containers)
		out.examine(ctx, s, keep(containers, containerSummary.isSuspect), briefLogLines)
	}
	if shown(1, "projects") {
		for _, p := range projects {
			out.judgeProject(s, p, keep(containers, p.owns))
		}
	}
	if shown(2, "gitops") {
		out.judgeSyncs(s, syncs)
	}
	if shown(3, "updates") {
		updates := countUpdates(keep(images, func(image imageSummary) bool { return image.InUse }))
		out.counts.Updates, out.counts.Unchecked = tallyOf(updates.Updates, updates.Checked, updates.Unchecked), updates.Unchecked
	}
	if shown(4, "vulnerabilities") {
		out.counts.Unscanned = max(findings.Images-findings.Scanned, 0)
		out.counts.Vulnerabilities = tallyOf(valueOr(findings.Counts, severities{}).Critical, findings.Scanned, out.counts.Unscanned)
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
func (d *diagnosis) judgeProject(s *Session, p projectSummary, containers []containerSummary) {
	idle := keep(containers, func(c containerSummary) bool {
		return c.State != "running" && !strings.HasPrefix(c.Status, "Exited (0)")
	})
	if p.Status != "partially running" || len(idle) == 0 && len(containers) >= p.ServiceCount {
		return
	}
	cause := fmt.Sprintf("%d of %d services run", p.RunningCount, p.ServiceCount)
	if len(idle) > 0 {
		cause += "; not " + strings.Join(containerNames(idle), ", ")
	}
	d.Problems = append(d.Problems, problem{Kind: "partly_running", Env: s.Env.Ref(), Name: p.Name, Cause: cause, Next: s.nextCall("project.get", p.Name)})
}

func (d *diagnosis) judgeSyncs(s *Session, syncs []gitopsSync) {
	for _, g := range keep(syncs, func(g gitopsSync) bool { return g.LastStatus == "failed" }) {
		d.Problems = append(d.Problems, problem{Kind: "failed_sync", Env: s.Env.Ref(), Name: g.Name, Cause: g.LastError, Next: s.nextCall("gitops.get", g.Name)})
	}
}

func diagnoseProject(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	p, err := findProject(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	out := struct {
		diagnosis
		Name       string                `json:"name"`
		State      string                `json:"state"`
		Containers []projectContainerRow `json:"containers"`
	}{Name: p.Name, State: p.Status, Containers: p.containerRows()}
	if containers, err := projectContainers(ctx, s, p); out.answered(s, "containers", err) {
		out.examine(ctx, s, keep(containers, containerSummary.isSuspect), deepLogLines)
		out.judgeProject(s, p, containers)
	}
	if p.SyncID != "" && s.Caller.Allow("gitops.list") == nil {
		if syncs, err := allSyncs(ctx, s); out.answered(s, "gitops", err) {
			out.judgeSyncs(s, keep(syncs, func(g gitopsSync) bool { return g.ID == p.SyncID }))
		}
	}
	out.addUnfinished(ctx, s, []Environment{s.Env}, p.Name)
	out.conclude()
	return out, nil
}
