package approvals

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/rarcane-go/rarcane/policy"
	"github.com/rarcane-go/rarcane/server/notify"
)

const announceEvery = time.Second

// Announce posts a message for each request that waits, until ctx ends. It looks
// in the state folder, since the CLI and stdio servers file requests there too.
// The outbox sees to it that each is told once.
func Announce(ctx context.Context, engine *policy.Engine, outbox *notify.Outbox, log *zap.Logger) {
	noted := rate.Sometimes{Interval: time.Hour}
	for tick := time.Tick(announceEvery); ; {
		pending, err := engine.PendingApprovals()
		if err != nil {
			noted.Do(func() { log.Error("cannot read the requests for approval", zap.Error(err)) })
		}
		for _, each := range pending {
			outbox.Post(messageFor(each))
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// messageFor says who asks for what, and what would stop or go. The lines of the
// diff stay behind the sign-in, since the message may pass through a public service.
func messageFor(a policy.Approval) notify.Message {
	h := headingOf(a)
	what := strings.Join(strings.Fields(h.Operation+" "+h.Target), " ")
	if h.Env != "" {
		what += " on " + h.Env
	}
	lines := append([]string{h.Caller + " asks for " + what + "."}, changeOf(gjson.ParseBytes(a.Preview)).outline()...)
	return notify.Message{
		ID: a.ID, Kind: notify.Approval, Time: a.Requested, Expires: a.Expires, Env: a.Env, Link: a.URL,
		Title: "Approve " + what + "?", Text: strings.Join(lines, "\n"),
	}
}

func (c change) outline() (lines []string) {
	if c.Title != "" {
		lines = append(lines, c.Title)
	}
	for _, warning := range c.Warnings {
		lines = append(lines, warning.Label+": "+strings.Join(warning.Lines, ", "))
	}
	var files []string
	counts := map[string]int{}
	for _, line := range c.Diff {
		if counts[line.Kind]++; line.Kind == "file" {
			files = append(files, line.Text)
		}
	}
	if len(files) > 0 {
		lines = append(lines, fmt.Sprintf("Edits %s (+%d, -%d)", strings.Join(files, ", "), counts["added"], counts["removed"]))
	}
	for _, step := range c.Steps {
		lines = append(lines, step.outline()...)
	}
	return lines
}
