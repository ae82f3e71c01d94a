package diagnose

import (
	"context"
	"regexp"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/logs"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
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

func isSuspect(c inventory.ContainerSummary) bool { return suspectStatus.MatchString(c.Status) }

// restartedLately reports whether Docker may have just restarted a running
// container. Arcane shows no restart count, and a crash loop runs part of the time.
func restartedLately(c inventory.Container) bool {
	started, _ := time.Parse(time.RFC3339Nano, c.State.StartedAt)
	finished, _ := time.Parse(time.RFC3339Nano, c.State.FinishedAt)
	const longestBackoff = 65 * time.Second
	policy := c.HostConfig.RestartPolicy
	return c.State.Status == "running" && policy != "" && policy != "no" && started.Sub(finished) < longestBackoff && time.Since(started) < time.Minute
}

// lookAgain watches such a container for a moment, and reports whether it loops.
func lookAgain(ctx context.Context, s *op.Session, first inventory.Container) (c inventory.Container, loops bool) {
	c = first
	for looks := 0; looks < 4 && restartedLately(c) && op.Sleep(ctx, 300*time.Millisecond); looks++ {
		next, err := arcane.Get[inventory.Container](ctx, s.Arcane, inventory.GetContainerRoute.At(s.Env.ID, c.ID))
		if err != nil {
			break
		}
		c, c.Name = next, first.Name
	}
	return c, c.State.Status == "restarting" || c.State.StartedAt != first.State.StartedAt
}

// examine inspects containers and judges each.
func (d *diagnosis) examine(ctx context.Context, s *op.Session, suspects []inventory.ContainerSummary, logLines int) {
	seen, err := inventory.Inspect(ctx, s, suspects)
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
	op.Together(tasks...)
	for _, verdict := range verdicts {
		d.add(verdict)
	}
}

func (d *diagnosis) logsOf(ctx context.Context, s *op.Session, c inventory.Container, count int) []string {
	if !s.MayReadLogs() {
		return nil
	}
	lines, err := logs.LastLines(ctx, s, c, count)
	d.answered(s, "logs of "+c.Name, err)
	return lines
}

// Exit codes of a process that was told to stop.
const (
	exitInterrupted = 130
	exitKilled      = 137
	exitTerminated  = 143
)

func judgeContainer(ctx context.Context, s *op.Session, c inventory.Container) (d diagnosis) {
	c, loops := lookAgain(ctx, s, c)
	state := c.Summary()
	found := problem{Env: s.Env.Ref(), Name: c.Name, ExitCode: state.ExitCode, NextCall: s.NextCall("container.logs", c.Name)}
	switch code := c.State.ExitCode; {
	case loops:
		found.Kind = "crash_loop"
	case state.Health == "unhealthy":
		// Masked first, so that the cut cannot fall inside a secret.
		found.Kind, found.HealthCheck = "unhealthy", ansi.Truncate(s.Mask.WithEnv(c.Config.Env).Text(c.HealthOutput()), logs.EvidenceWidth, "…")
	case state.State == "exited" && code == exitKilled:
		d.Notes = []string{c.Name + " was killed: by a stop, or for lack of memory"}
	case state.State == "dead", state.State == "exited" && code != 0 && code != exitInterrupted && code != exitTerminated:
		found.Kind = "exited"
	case restartedLately(c):
		d.Notes = []string{c.Name + " restarted in the last minute; if nobody did that, it is crashing"}
	}
	if found.Kind != "" {
		d.Problems = []problem{found}
	}
	return d
}

func diagnoseContainer(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (any, error) {
	found, err := inventory.FindContainer(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	c := found.Value
	out := struct {
		diagnosis
		inventory.ContainerState
		Image   string   `json:"image"`
		Project string   `json:"project,omitempty"`
		Started string   `json:"started,omitempty"`
		Ended   string   `json:"lastEnded,omitempty"`
		Restart string   `json:"restartPolicy,omitempty"`
		Logs    []string `json:"logs,omitempty"`
	}{
		diagnosis: judgeContainer(ctx, s, c), ContainerState: c.Summary(), Image: c.Image, Project: c.Labels.Project,
		Started: op.ShortTime(c.State.StartedAt), Ended: op.ShortTime(c.State.FinishedAt), Restart: c.HostConfig.RestartPolicy,
	}
	if c.State.Status != "created" {
		out.Logs = out.logsOf(ctx, s, c, deepLogLines)
	}
	if out.conclude(); out.Logs != nil {
		out.Untrusted = logs.Untrusted
	}
	return out, nil
}
