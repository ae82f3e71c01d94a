package oauth

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rarcane-go/rarcane/auth/oauth/internal/store"
	"github.com/rarcane-go/rarcane/auth/oauth/oauthtest"
)

func TestAWindowThatFellBehindCatchesUp(t *testing.T) {
	r := newRig(t, func(cfg *Config) { cfg.RefreshGrace = 24 * time.Hour })
	idle := r.signIn(admin)
	busy := idle
	for range 24 {
		busy = r.tokens(r.refresh(busy.Refresh))
		r.advance(time.Hour)
	}
	r.restart()
	caughtUp := r.tokens(r.refresh(idle.Refresh))
	if r.wantScopes(caughtUp.Access, readWrite); caughtUp.Refresh != busy.Refresh {
		t.Error("the two windows now hold different refresh tokens")
	}

	r.advance(time.Second)
	r.wantError(r.refresh(idle.Refresh), 400, "invalid_grant")
	r.wantScopes(caughtUp.Access, 0)
}

func TestOnlyAGenuineRecentTokenHasTheGrace(t *testing.T) {
	r := newRig(t, func(cfg *Config) { cfg.RefreshGrace = 24 * time.Hour })
	held := r.tokens(r.refresh(r.signIn(admin).Refresh))
	r.wantError(r.refresh(familyOf(held.Refresh)+"."+newSecret()), 400, "invalid_grant")
	r.wantScopes(held.Access, 0)

	first := r.signIn(admin)
	held = first
	for range store.MaxRotations {
		held = r.tokens(r.refresh(held.Refresh))
	}
	r.tokens(r.refresh(r.tokens(r.refresh(first.Refresh)).Refresh))
	r.wantError(r.refresh(first.Refresh), 400, "invalid_grant")
}

func TestNoFloodBlocksARefresh(t *testing.T) {
	r := newRig(t, func(cfg *Config) { cfg.RegisterRPM, cfg.AuthorizeRPM = 2, 2 })
	held := r.signIn(admin)
	for _, route := range r.server().Routes() {
		method, path, _ := strings.Cut(route, " ")
		for range machineRPM + 1 {
			if r.Send(method, r.url(path), "", "").Status == http.StatusTooManyRequests {
				break
			}
		}
	}
	r.wantError(r.refresh(refreshPrefix+newSecret()+"."+newSecret()), 429, "temporarily_unavailable")
	decode[map[string]any](r, r.Get(r.url(serverMetadataPath)), 200)
	for range refreshRPM {
		held = r.tokens(r.refresh(held.Refresh))
	}
	r.wantError(r.refresh(held.Refresh), 429, "temporarily_unavailable")
}

func TestAnUnverifiedAddressNeedsTheOperatorsWord(t *testing.T) {
	r := newRig(t)
	// authentik and Pocket ID send false, and Entra nothing.
	for _, verified := range []any{false, nil} {
		claims := oauthtest.Claims{"email_verified": verified}
		r.provider.Seat(oauthtest.Person{Subject: "1", Email: admin, InToken: claims, InUserinfo: claims})
		r.cfg.TrustUnverifiedEmail = false
		r.restart()
		r.wantPage(r.SignIn(r.link(), "all"), 403, "has not verified")
		r.cfg.TrustUnverifiedEmail = true
		r.restart()
		r.wantScopes(r.tokens(r.redeem(r.code())).Access, readWrite)
	}
	if !strings.Contains(r.logged(), "RARCANE_MCP_OIDC_TRUST_UNVERIFIED_EMAIL=true") {
		t.Errorf("the log does not name the cure:\n%s", r.logged())
	}
	r.provider.Seat(oauthtest.Account("stranger@example.com"))
	r.wantPage(r.SignIn(r.link(), "all"), 403, "not allowed")
}

func TestConsentPreselectsReadOnly(t *testing.T) {
	r := newRig(t)
	page := r.Get(r.link("scope", "rarcane:write", "resource", r.url("/mcp?tools=split"))).Body
	if strings.Count(page, " checked") != 1 || !strings.Contains(page, `value="read" checked`) || !strings.Contains(page, `value="all"`) {
		t.Errorf("the page is:\n%s", page)
	}
}

func TestCheckingAProvider(t *testing.T) {
	p := oauthtest.StartProvider(t)
	const endpoints = `"token_endpoint":"https://id.example/token","jwks_uri":"https://id.example/keys"`
	for document, want := range map[string]string{
		endpoints + `,"claims_supported":["email","email_verified"]`: "false <nil>",
		endpoints + `,"claims_supported":["email"]`:                  "true <nil>",
		strings.Replace(endpoints, "https", "http", 1):               "plain HTTP",
		`"token_endpoint":7`:                                         "cannot discover",
	} {
		p.Break("*", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"issuer":%q,%s}`, p.Issuer, document) })
		if got := fmt.Sprint(Provider{Issuer: p.Issuer}.Check(t.Context())); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", document, got, want)
		}
	}
}
