package catalog

import (
	"context"
	"regexp"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/rarcane-go/rarcane/arcane"
)

// How much evidence a diagnosis carries.
const (
	briefLogLines = 4
	deepLogLines  = 20
	// maxWithLogs bounds the sockets that one diagnosis opens.
	maxWithLogs = 8
)

// suspectStatus matches Docker's phrase for a container that is, or may be, in trouble.
var suspectStatus = regexp.MustCompile(`^Restarting|^Dead|unhealthy|^Exited \((?:[1-9]|-)|^Up (?:Less than a second|\d+ seconds?)`)

func (c containerSummary) isSuspect() bool { return suspectStatus.MatchString(c.Status) }

// restartedLately reports whether Docker may have just restarted a running
// container. Arcane shows no restart count, and a crash loop runs part of the time.
func (c container) restartedLately() bool {
	started, _ := time.Parse(time.RFC3339Nano, c.State.StartedAt)
	finished, _ := time.Parse(time.RFC3339Nano, c.State.FinishedAt)
	const longestBackoff = 65 * time.Second
	policy := c.HostConfig.RestartPolicy
	return c.State.Status == "running" && policy != "" && policy != "no" && started.Sub(finished) < longestBackoff && time.Since(started) < time.Minute
}

// lookAgain watches such a container for a moment, and reports whether it loops.
func lookAgain(ctx context.Context, s *Session, first container) (c container, loops bool) {
	c = first
	for looks := 0; looks < 4 && c.restartedLately() && pause(ctx, 300*time.Millisecond); looks++ {
		next, err := arcane.Get[container](ctx, s.Arcane, getContainerRoute.At(s.Env.ID, c.ID))
		if err != nil {
			break
		}
		c, c.Name = next, first.Name
	}
	return c, c.State.Status == "restarting" || c.State.StartedAt != first.State.StartedAt
}

// examine inspects containers and judges each.
func (d *diagnosis) examine(ctx context.Context, s *Session, suspects []containerSummary, logLines int) {
	seen, err := inspect(ctx, s, suspects)
	d.answered(s, "container details", err)
	sockets := make(chan struct{}, maxWithLogs)
	verdicts, tasks := make([]diagnosis, len(seen)), make([]func(), len(seen))
	for i, c := range seen {
		tasks[i] = func() {
			if verdicts[i] = judgeContainer(ctx, s, c); len(verdicts[i].Problems) == 0 {
				return
			}
			select {
			case sockets <- struct{}{}:
				verdicts[i].Problems[0].Logs = verdicts[i].logsOf(ctx, s, c, logLines)
			default:
			}
		}
	}
	together(tasks...)
	for _, verdict := range verdicts {
		d.add(verdict)
	}
}

func (d *diagnosis) logsOf(ctx context.Context, s *Session, c container, count int) []string {
	if !s.mayReadLogs() {
		return nil
	}
	lines, err := lastLogLines(ctx, s, c, count)
	d.answered(s, "logs of "+c.Name, err)
	return lines
}

// Exit codes of a process that was told to stop.
const (
	exitInterrupted = 130
	exitKilled      = 137
	exitTerminated  = 143
)

func judgeContainer(ctx context.Context, s *Session, c container) (d diagnosis) {
	c, loops := lookAgain(ctx, s, c)
	state := c.state()
	found := problem{Env: s.Env.Ref(), Name: c.Name, ExitCode: state.ExitCode, Next: s.nextCall("container.logs", c.Name)}
	switch code := c.State.ExitCode; {
	case loops:
		found.Kind = "crash_loop"
	case state.Health == "unhealthy":
		// Masked first, so that the cut cannot fall inside a secret.
		found.Kind, found.HealthCheck = "unhealthy", ansi.Truncate(s.Mask.WithEnv(c.Config.Env).Text(c.healthOutput()), evidenceWidth, "…")
	case state.State == "exited" && code == exitKilled:
		d.Notes = []string{c.Name + " was killed: by a stop, or for lack of memory"}
	case state.State == "dead", state.State == "exited" && code != 0 && code != exitInterrupted && code != exitTerminated:
		found.Kind = "exited"
	case c.restartedLately():
		d.Notes = []string{c.Name + " restarted in the last minute; if nobody did that, it is crashing"}
	}
	if found.Kind != "" {
		d.Problems = []problem{found}
	}
	return d
}

func diagnoseContainer(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	found, err := findContainer(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	c := found.value
	out := struct {
		diagnosis
		containerState
		Image   string   `json:"image"`
		Project string   `json:"project,omitempty"`
		Started string   `json:"started,omitempty"`
		Ended   string   `json:"lastEnded,omitempty"`
		Restart string   `json:"restartPolicy,omitempty"`
		Logs    []string `json:"logs,omitempty"`
	}{
		diagnosis: judgeContainer(ctx, s, c), containerState: c.state(), Image: c.Image, Project: c.Labels.Project,
		Started: shortTime(c.State.StartedAt), Ended: shortTime(c.State.FinishedAt), Restart: c.HostConfig.RestartPolicy,
	}
	if c.State.Status != "created" {
		out.Logs = out.logsOf(ctx, s, c, deepLogLines)
	}
	if out.conclude(); out.Logs != nil {
		out.Untrusted = untrusted
	}
	return out, nil
}
