package daemon

import (
	"cmp"
	"strings"

	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/auth/oauth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/server"
)

// addOAuth opens the authorization server, and gives cfg its routes and its tokens.
func (d *daemon) addOAuth(cfg *server.Config) (err error) {
	s, o := d.Settings, d.Settings.OAuth
	d.oauth, err = oauth.Open(oauth.Config{
		PublicURL: s.Listener.PublicURL, Files: OAuthFiles(s), Log: d.Log,
		Provider: oauth.Provider{Issuer: o.Issuer, ClientID: o.ClientID, ClientSecret: o.ClientSecret},
		People:   oauthPeople(o), Granted: d.engine.GrantedScopes, RedirectURIs: o.RedirectURIs,
		AccessTTL: o.AccessTTL, RefreshTTL: o.RefreshTTL, CodeTTL: o.CodeTTL,
		RefreshGrace: o.RefreshGrace, TrustUnverifiedEmail: o.TrustUnverifiedEmail,
		RegisterRPM: o.RegisterRPM, AuthorizeRPM: o.AuthorizeRPM,
	})
	if err != nil {
		// A restart would not mend it. Errors of auth read "cause; fix".
		cause, fix, _ := strings.Cut(err.Error(), "; ")
		return config.Problems{{Setting: "the OAuth state", Message: cause, Fix: cmp.Or(fix, "restore the file, or make it one that this user can read and write")}}
	}
	d.closers = append(d.closers, func() {
		if err := d.oauth.Close(); err != nil {
			d.Log.Warn("cannot close the OAuth database", zap.Error(err))
		}
	})

	if o.DisableStaticToken {
		cfg.Credentials.Verifiers = nil
	}
	cfg.Credentials.Verifiers = append(cfg.Credentials.Verifiers, d.oauth)
	cfg.OAuth, cfg.Credentials.ResourceMetadata = d.oauth, d.oauth.ResourceMetadata()
	d.Log.Info("signing people in", zap.String("provider", o.Issuer), zap.String("redirectURI", d.oauth.CallbackURL()))
	return nil
}

// OAuthFiles returns where the authorization server keeps its state.
func OAuthFiles(s *config.Settings) oauth.Files {
	return oauth.Files{Database: s.OAuth.SQLitePath, Keys: s.OAuth.KeyPath}
}

func oauthPeople(o config.OAuth) oauth.People {
	return oauth.People{Admin: o.AdminEmail, Emails: o.AllowedEmails, Domains: o.AllowedDomains}
}

func (d *daemon) reloadPeople() error {
	if d.oauth == nil {
		return nil
	}
	o, err := config.People(d.Environ)
	if err == nil {
		d.oauth.SetPeople(oauthPeople(o))
	}
	return err
}
