package oauth

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/rarcane-go/rarcane/auth/oauth/oauthtest"
)

// wantUnavailable checks for the page that blames the provider, and for the cause in the log.
func (r *rig) wantUnavailable(p page, cause string) {
	r.Helper()
	r.wantPage(p, 503, "Sign-in is unavailable")
	logged := r.logged()
	if !strings.Contains(logged, cause) || strings.Contains(logged+p.Body, r.provider.ClientSecret) || len(logged) > 2000 {
		r.Errorf("want %q, briefly and with no secret, in the log:\n%.3000s", cause, logged)
	}
	r.logs.TakeAll()
}

func TestTokensOutliveTheProvider(t *testing.T) {
	r := newRig(t)
	held := r.signIn(admin)
	toCallback := r.Follow(r.Allow(r.Get(r.link()), "all"))

	r.provider.Break("*", oauthtest.HangUp)
	r.restart()
	r.wantScopes(held.Access, readWrite)
	r.wantScopes(r.tokens(r.refresh(held.Refresh)).Access, readWrite)
	r.wantUnavailable(r.Follow(toCallback), "RARCANE_MCP_OIDC_ISSUER")
	r.wantUnavailable(r.Allow(r.Get(r.link()), "all"), "RARCANE_MCP_OIDC_ISSUER")

	r.provider.Break("*", nil)
	r.wantScopes(r.signIn(admin).Access, readWrite)
}

func TestAFaultyIDTokenSignsNobodyIn(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		claim string
		value any
		cause string
	}{
		{"nonce", nil, "another sign-in"}, {"nonce", "old", "another sign-in"},
		{"iss", nil, "different provider"}, {"iss", "https://other.example", "different provider"},
		{"aud", nil, "audience"}, {"aud", "another-client", "audience"}, {"azp", "another-client", "another client"},
		{"exp", nil, "expired"}, {"exp", 1, "expired"}, {"sub", nil, "no subject"},
	} {
		r.wantUnavailable(r.arrive(oauthtest.Person{Subject: "s", Email: admin, InToken: changes{c.claim: c.value}}), c.cause)
	}
	r.wantUnavailable(r.arrive(oauthtest.Person{Subject: "s", Email: admin, InToken: changes{"email": nil}, InUserinfo: changes{"sub": "t"}}), "another subject")
}

func TestAProviderThatMisbehaves(t *testing.T) {
	r := newRig(t)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	reply := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	echo := func(w http.ResponseWriter, req *http.Request) {
		reply(401, fmt.Sprintf(`{"error":"invalid_client","error_description":%q}`, r.provider.ClientSecret+req.Header.Get("Authorization")))(w, req)
	}
	for _, c := range []struct {
		path    string
		instead http.HandlerFunc
		cause   string
	}{
		{mockoidc.TokenEndpoint, echo, "invalid_client"},
		{mockoidc.TokenEndpoint, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP, "HTTP 307"},
		{mockoidc.TokenEndpoint, reply(200, `{"access_token":"a"}`), "ID token"},
		{mockoidc.JWKSEndpoint, reply(200, `{"keys":[]}`), "signature"},
		{mockoidc.JWKSEndpoint, reply(500, strings.Repeat("x", 50000)), "500"},
		{mockoidc.JWKSEndpoint, reply(200, strings.Repeat(" ", maxProviderBytes+1)), "too large"},
		{mockoidc.UserinfoEndpoint, echo, "401"},
		{mockoidc.UserinfoEndpoint, oauthtest.HangUp, "EOF"},
	} {
		r.provider.Break(c.path, c.instead)
		r.wantUnavailable(r.arrive(oauthtest.Person{Subject: "s", Email: admin, InToken: changes{"email": nil}}), c.cause)
		r.provider.Break(c.path, nil)
	}
}

func TestTheProvidersOwnRefusals(t *testing.T) {
	r := newRig(t)
	answer := func(pairs ...string) page {
		return r.Get(r.url(callbackPath+"?") + with(r.Follow(r.Allow(r.Get(r.link()), "all")).Answer(), pairs...).Encode())
	}
	r.wantDenied(answer("error", "access_denied"), "cancelled or refused")
	r.wantUnavailable(answer("error", "server_error"), "server_error")
	r.wantUnavailable(answer("iss", "https://other.example"), "another issuer")
	if p := answer("iss", r.provider.Issuer); !p.Answer().Has("code") {
		t.Errorf("its own name is refused: %s", p.Text())
	}
}

func TestTheProviderIsAskedOnlyWhoThePersonIs(t *testing.T) {
	r := newRig(t)
	sent := r.Allow(r.Get(r.link()), "all").Answer()
	if sent.Get("scope") != "openid email" || sent.Get("code_challenge_method") != "S256" || sent.Get("redirect_uri") != r.url("/auth/google/callback") ||
		strings.Contains(sent.Encode(), url.QueryEscape("the state")) {
		t.Errorf("the provider is sent %v", sent)
	}
}

// offline answers in the network's place, and dials nothing.
type offline http.HandlerFunc

func (o offline) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	o(w, r)
	return w.Result(), nil
}

func TestTheSecretNeverTravelsInPlain(t *testing.T) {
	client := http.Client{Transport: providerTransport{offline(func(http.ResponseWriter, *http.Request) {})}}
	for address, want := range map[string]error{"http://id.example/token": errPlainHTTP, "https://id.example/token": nil, "http://localhost:1/token": nil} {
		response, err := client.PostForm(address, url.Values{"client_secret": {"s"}})
		if err == nil {
			response.Body.Close()
		}
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
	}
}
