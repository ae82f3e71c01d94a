package oauth

import (
	"context"
	"net/url"
	"slices"
	"strings"
)

// Check asks the provider for its discovery document, as each sign-in does, and
// returns why no sign-in could work. unverified is true for a provider that, as
// it comes, calls no address verified.
func (cfg Provider) Check(ctx context.Context) (unverified bool, err error) {
	found, err := newProvider(cfg, "").discover(ctx)
	if err != nil {
		return false, err
	}
	var document struct {
		Claims []string `json:"claims_supported"`
		Keys   string   `json:"jwks_uri"`
	}
	if err := found.Claims(&document); err != nil {
		return false, err
	}
	for _, endpoint := range []string{found.Endpoint().TokenURL, document.Keys} {
		if u, err := url.Parse(endpoint); err != nil || u.Scheme != "https" && !isLoopback(u) {
			return false, errPlainHTTP
		}
	}
	// Entra leaves the claim out of its list. authentik lists it and sends false,
	// but its issuers have a path of their own.
	omitsClaim := len(document.Claims) > 0 && !slices.Contains(document.Claims, "email_verified")
	return omitsClaim || strings.Contains(cfg.Issuer, "/application/o/"), nil
}
