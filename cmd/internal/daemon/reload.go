package daemon

import (
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/cmd/internal/config"
)

// reload takes each part on its own, so that a half-renewed certificate cannot
// keep a leaked token alive.
func (d *daemon) reload() {
	whole := true
	for _, part := range []struct {
		name   string
		reload func() error
	}{
		{"policy", d.engine.Reload},
		{"monitor's policy", d.reloadMonitorPolicy},
		{"named tokens", d.tokens.Reload},
		{"static token", d.reloadStaticToken},
		{"list of who may sign in", d.reloadPeople},
		{"TLS certificate", d.server.Reload},
	} {
		if err := part.reload(); err != nil {
			whole = false
			d.Log.Error("cannot reload the "+part.name+"; the old stays in force", zap.Error(err))
		}
	}
	d.server.AnnounceTools() // Rules and scopes decide which operations a caller is shown.
	if whole {
		d.Log.Info("reloaded")
	}
}

func (d *daemon) reloadStaticToken() error {
	token, scopes, err := config.StaticToken(d.Environ)
	if err == nil {
		d.tokens.SetStatic(token, scopes)
	}
	return err
}
