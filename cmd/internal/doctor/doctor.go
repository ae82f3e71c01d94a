// Package doctor checks an installation: its settings, files, listener and
// Arcane. Each finding comes with its fix.
package doctor

import (
	"context"
	"slices"

	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/cmd/internal/daemon"
)

// CheckAll makes every check, and changes nothing. It takes what config.Load
// returned for environ and config.Daemon.
func CheckAll(ctx context.Context, environ []string, s *config.Settings, loadErr error) *Report {
	r := &Report{}
	usable := r.settings(s, daemon.Problems(s, loadErr))
	checkHome(r, s, r.warn)
	if usable {
		checkPort(ctx, r, s)
		checkExposure(r, s)
	}
	if usable && s.OAuth.Enabled() {
		checkProvider(ctx, r, s)
	}
	// A fault in the listener's settings need not hide one in Arcane.
	arcaneAnswers := false
	if _, err := config.Load(environ, config.Arcane); err == nil {
		before := len(r.Checks)
		checkServers(ctx, r, s)
		arcaneAnswers = !slices.ContainsFunc(r.Checks[before:], check.hasFailed)
	} else {
		r.warn("arcane", "not checked", "correct the settings above")
	}
	checkPolicy(ctx, r, s, arcaneAnswers)
	return r.finish(daemon.NewMasker(s))
}

// CheckHome adds the checks that need no network, and finishes the report.
func (r *Report) CheckHome(s *config.Settings, loadErr error) *Report {
	r.settings(s, daemon.Problems(s, loadErr))
	checkHome(r, s, r.fail)
	return r.finish(daemon.NewMasker(s))
}
