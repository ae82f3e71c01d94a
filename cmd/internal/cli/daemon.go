package cli

import (
	"context"
	"net/url"
	"slices"

	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/guard"
	"github.com/rarcane-go/rarcane/auth/oauth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/policy"
	"github.com/rarcane-go/rarcane/server"
	"github.com/rarcane-go/rarcane/server/metrics"
)

// A daemon is the parts of `serve`, wired together.
type daemon struct {
	environ []string
	log     *zap.Logger
	engine  *policy.Engine
	tokens  *auth.Tokens
	oauth   *oauth.Server // nil in bearer mode
	server  *server.Server
	close   func()
}

func (a *app) newDaemon(s *config.Settings, log *zap.Logger) (*daemon, error) {
	meters := metrics.New(a.version)
	s.API.Observer = meters
	client, err := arcane.New(s.API)
	if err != nil {
		return nil, err
	}
	d := &daemon{environ: a.environ, log: log, close: client.Close}

	engine := a.mcpEngineConfig(s, log)
	engine.Arcane, engine.Observer, engine.TakesApprovals, engine.ApprovalWebhook = client, meters, true, s.Engine.Webhook
	if d.engine, err = policy.New(engine); err != nil {
		return nil, err
	}
	d.tokens, err = auth.OpenTokens(s.TokenFile(), func(err error) {
		log.Error("cannot read the named tokens; the old ones stay", zap.Error(err))
	})
	if err != nil {
		return nil, err
	}
	l := s.Listener
	d.tokens.SetStatic(l.Token, l.TokenScopes)

	cfg := server.Config{
		Engine: d.engine, MCP: a.mcpConfig(s), Metrics: meters, Log: log,
		ProbeArcane: func(ctx context.Context) error {
			_, err := client.Detect(ctx)
			return err
		},
		AllowedClients: l.AllowedClients, TrustedProxies: l.TrustedProxies,
		Hosts: slices.Concat(l.AllowedHosts, []string{l.Host}), Origins: l.AllowedOrigins,
		Credentials: guard.Credentials{
			Verifiers: []auth.Verifier{d.tokens}, Anonymous: anonymousScopes(s), Enforced: d.tokens.Enforced,
			DirectOnly: !l.NoAuth && !l.TrustedGateway,
		},
		CertFile: l.CertFile, KeyFile: l.KeyFile, DrainTimeout: s.Engine.DrainTimeout,
	}
	if public, _ := url.Parse(l.PublicURL); l.PublicURL != "" {
		cfg.Hosts, cfg.Origins = append(cfg.Hosts, public.Hostname()), append(cfg.Origins, l.PublicURL)
	}
	if s.OAuth.Enabled() {
		if err := d.addOAuth(s, &cfg); err != nil {
			return nil, err
		}
	}
	d.server, err = server.New(cfg)
	return d, err
}

// anonymousScopes are what a caller gets without a credential, for as long as
// none is set up.
func anonymousScopes(s *config.Settings) auth.Scopes {
	switch l := s.Listener; {
	case s.HasCredential, l.RequireAuth:
		return 0
	case l.NoAuth, l.TrustedGateway:
		return auth.Read | auth.Write
	case l.Loopback():
		return auth.Read
	}
	return 0
}

// reload takes each part on its own, so that a half-renewed certificate cannot
// keep a leaked token alive.
func (d *daemon) reload() {
	whole := true
	for _, part := range []struct {
		name   string
		reload func() error
	}{
		{"policy", d.engine.Reload},
		{"named tokens", d.tokens.Reload},
		{"static token", d.reloadStaticToken},
		{"list of who may sign in", d.reloadPeople},
		{"TLS certificate", d.server.Reload},
	} {
		if err := part.reload(); err != nil {
			whole = false
			d.log.Error("cannot reload the "+part.name+"; the old stays in force", zap.Error(err))
		}
	}
	if whole {
		d.log.Info("reloaded")
	}
}

func (d *daemon) reloadStaticToken() error {
	token, scopes, err := config.StaticToken(d.environ)
	if err == nil {
		d.tokens.SetStatic(token, scopes)
	}
	return err
}
