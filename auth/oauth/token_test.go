package oauth

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rarcane-go/rarcane/auth"
)

func TestACodeNeedsAllThatItWasAskedWith(t *testing.T) {
	r := newRig(t)
	code, other := r.code(), r.register(appURI).ID
	for _, c := range [][3]string{
		{"code", "", "invalid_request"}, {"code", newSecret(), "invalid_grant"},
		{"code_verifier", "", "invalid_request"}, {"code_verifier", verifier + "x", "invalid_grant"}, {"code_verifier", encode(hash(verifier)), "invalid_grant"},
		{"client_id", other, "invalid_grant"}, {"redirect_uri", appURI + "x", "invalid_grant"},
		{"resource", "https://other.example/mcp", "invalid_target"}, {"resource", r.url("/mcp/x"), "invalid_target"},
		{"grant_type", "", "unsupported_grant_type"}, {"grant_type", "client_credentials", "unsupported_grant_type"},
		{"padding", strings.Repeat("x", maxBodyBytes), "invalid_request"},
	} {
		r.wantError(r.redeem(code, c[0], c[1]), 400, c[2])
	}
	r.wantError(r.redeem(code, "client_id", ""), 401, "invalid_client")

	form := url.Values{"grant_type": {"authorization_code"}, "client_id": {r.client}, "code": {code}, "code_verifier": {verifier}}
	r.wantError(r.Post(r.url("/token?")+form.Encode(), nil), 400, "unsupported_grant_type")
	r.wantError(r.Send("POST", r.url("/token"), "text/plain", form.Encode()), 400, "invalid_request")
	r.wantError(r.Send("POST", r.url("/token"), "application/x-www-form-urlencoded", form.Encode()+"&code=x"), 400, "invalid_request")

	// None of that has spent it.
	reply := r.Post(r.url("/token"), form)
	if r.wantScopes(r.tokens(reply).Access, readWrite); reply.Header.Get("Cache-Control") != "no-store" {
		t.Error("the tokens may be cached")
	}
}

func TestACodeWorksOnceAndNotForLong(t *testing.T) {
	r := newRig(t)
	code := r.code()
	first := r.tokens(r.redeem(code))
	r.wantError(r.redeem(code, "code_verifier", verifier+"x"), 400, "invalid_grant")
	r.wantScopes(first.Access, readWrite)

	r.wantError(r.redeem(code), 400, "invalid_grant")
	r.wantScopes(first.Access, 0)
	r.wantError(r.refresh(first.Refresh), 400, "invalid_grant")

	code = r.code()
	r.advance(r.cfg.CodeTTL)
	r.wantError(r.redeem(code), 400, "invalid_grant")
}

func TestARaceForACodeHasOneWinner(t *testing.T) {
	r := newRig(t)
	code := r.code()
	replies := race(func() page { return r.redeem(code) })
	if won := slices.DeleteFunc(replies, func(p page) bool { return p.Status == 400 }); len(won) != 1 || won[0].Status != 200 {
		t.Errorf("the winners are %v", won)
	}
}

func TestRefreshTokensRotate(t *testing.T) {
	r := newRig(t)
	held := r.signIn(admin)
	for _, resource := range []string{"", r.url("/mcp"), r.url("/mcp/"), r.url("/")} {
		r.advance(r.cfg.RefreshTTL - time.Second)
		if _, err := r.server().Verify(t.Context(), held.Access); !errors.Is(err, auth.ErrExpired) {
			t.Errorf("the old access token gives %v", err)
		}
		next := r.tokens(r.refresh(held.Refresh, "resource", resource))
		if r.wantScopes(next.Access, readWrite); next.Refresh == held.Refresh {
			t.Error("the refresh token is the same")
		}
		held = next
	}
	r.wantError(r.refresh(held.Refresh, "client_id", r.register(appURI).ID), 400, "invalid_grant")
	r.wantError(r.refresh(held.Access), 400, "invalid_grant")
	r.wantError(r.refresh(""), 400, "invalid_request")
	r.wantScopes(held.Access, readWrite)

	r.advance(r.cfg.RefreshTTL)
	r.wantError(r.refresh(held.Refresh), 400, "invalid_grant")
}

func TestARefreshNarrowsAndNeverWidens(t *testing.T) {
	r := newRig(t)
	narrow := r.tokens(r.refresh(r.signIn(admin).Refresh, "scope", "rarcane:read"))
	r.wantScopes(narrow.Access, auth.Read)
	r.wantScopes(r.tokens(r.refresh(narrow.Refresh, "scope", "offline_access")).Access, readWrite)

	held := r.signIn(admin, "scope", "rarcane:read")
	r.wantError(r.refresh(held.Refresh, "scope", "rarcane:secrets"), 400, "invalid_scope")
	r.advance(2 * retryGrace)
	r.wantScopes(r.tokens(r.refresh(held.Refresh, "scope", "rarcane:read rarcane:write")).Access, auth.Read)
}

func TestARefreshMayBeRetried(t *testing.T) {
	r := newRig(t)
	held := r.signIn(admin)
	replies := race(func() page { return r.refresh(held.Refresh) })
	r.advance(retryGrace)
	r.restart()
	last := r.tokens(r.refresh(held.Refresh))
	for _, reply := range replies {
		got := r.tokens(reply)
		if r.wantScopes(got.Access, readWrite); got.Refresh != last.Refresh {
			t.Error("a client that kept this reply would hold a dead refresh token")
		}
	}
	r.advance(time.Hour)
	r.tokens(r.refresh(last.Refresh))
}

func TestAReusedRefreshTokenRevokesItsFamily(t *testing.T) {
	r := newRig(t)
	bystander := r.signIn(admin)
	for _, c := range []struct {
		rotations int
		wait      time.Duration
	}{{1, retryGrace + time.Second}, {5, retryGrace + time.Second}} {
		first := r.signIn(admin)
		last := first
		for range c.rotations {
			last = r.tokens(r.refresh(last.Refresh))
		}
		r.advance(c.wait)
		r.wantScopes(last.Access, readWrite)
		r.wantError(r.refresh(first.Refresh), 400, "invalid_grant")
		r.wantScopes(last.Access, 0)
		r.wantScopes(first.Access, 0)
		r.wantError(r.refresh(last.Refresh), 400, "invalid_grant")
	}
	r.wantScopes(bystander.Access, readWrite)
	if !strings.Contains(r.logged(), "signed user:"+admin+" out") {
		t.Errorf("the log does not say whose it was:\n%s", r.logged())
	}
}

func TestAClientRevokesItsOwnTokens(t *testing.T) {
	r := newRig(t)
	revoke := func(client, token string) page {
		return r.Post(r.url("/revoke"), url.Values{"client_id": {client}, "token": {token}})
	}
	a, b, other := r.signIn(admin), r.signIn(admin), r.register(appURI).ID
	for token, held := range map[string]tokens{a.Access: a, b.Refresh: b} {
		r.wantError(revoke(other, token), 400, "invalid_grant")
		r.wantError(revoke("unknown", token), 401, "invalid_client")
		r.wantScopes(held.Access, readWrite)
		for _, token := range []string{token, token, "unknown"} {
			if p := revoke(r.client, token); p.Status != 200 {
				t.Errorf("got %d: %s", p.Status, p.Body)
			}
		}
		r.wantScopes(held.Access, 0)
		r.wantError(r.refresh(held.Refresh), 400, "invalid_grant")
	}
	r.wantError(revoke(r.client, ""), 400, "invalid_request")
}

// A client that signs out has often been idle for longer than an access token lasts.
func TestAnExpiredAccessTokenStillEndsItsSignIn(t *testing.T) {
	r := newRig(t)
	held := r.signIn(admin)
	r.advance(2 * r.cfg.AccessTTL)
	if p := r.Post(r.url("/revoke"), url.Values{"client_id": {r.client}, "token": {held.Access}}); p.Status != 200 {
		t.Errorf("got %d: %s", p.Status, p.Body)
	}
	r.wantError(r.refresh(held.Refresh), 400, "invalid_grant")
}
