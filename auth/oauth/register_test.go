package oauth

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"
)

func TestRegistrationRefuses(t *testing.T) {
	r := newRig(t)
	for _, uri := range []string{
		"", "/callback", "http://app.example/cb", "http://localhost.other.example/cb", "https://app.example/cb#a", "https://user@app.example/cb",
		"https:///cb", "https://app.example/a/%2e%2e/b", "https://\u0430pp.example/cb", "https://app.example/a b", `https://app.example\other.example/`,
		"javascript://app.example/%0aalert(1)", "data:text/html,a", "file:///tmp/a", "app://callback", appURI + strings.Repeat("x", maxURLBytes),
	} {
		r.wantError(r.tryRegister(r.metadata("app", uri)), 400, "invalid_redirect_uri")
	}
	r.wantError(r.tryRegister(`{}`), 400, "invalid_redirect_uri")
	r.wantError(r.tryRegister(r.metadata("app", slices.Repeat([]string{appURI}, maxRedirectURIs+1)...)), 400, "invalid_redirect_uri")

	const uris = `{"redirect_uris":["` + appURI + `"],`
	for _, body := range []string{
		"", "[]", `{"redirect_uris":"a"}`, uris + `"redirect_uris":["https://other.example/"]}`, uris + `"grant_types":["client_credentials"]}`,
		uris + `"token_endpoint_auth_method":"private_key_jwt"}`, r.metadata(strings.Repeat("x", maxBodyBytes), appURI),
	} {
		r.wantError(r.tryRegister(body), 400, "invalid_client_metadata")
	}
}

func TestRegistrationPassesOverWhatItDoesNotUse(t *testing.T) {
	r := newRig(t)
	got := decode[registration](r, r.tryRegister(`{"client_id":"`+r.client+`","client_name":null,"scope":"claudeai","logo_uri":"https://app.example/a.png",
		"redirect_uris":["app://callback","http://localhost/cb"],"grant_types":["authorization_code","urn:ietf:params:oauth:grant-type:device_code"]}`), 201)
	if got.ID == r.client || got.Secret != "" || !slices.Equal(got.RedirectURIs, []string{"http://localhost/cb"}) {
		t.Errorf("got %+v", got)
	}
	r.wantPage(r.Get(r.link("client_id", got.ID, "redirect_uri", "")), 200, "An unnamed app")
}

func TestAConfidentialClientNeedsItsSecret(t *testing.T) {
	r := newRig(t)
	public := r.client
	client := decode[registration](r, r.tryRegister(`{"redirect_uris":["`+appURI+`"],"token_endpoint_auth_method":"client_secret_post"}`), 201)
	r.client = client.ID
	code := r.code()
	r.wantError(r.redeem(code), 401, "invalid_client")
	r.wantError(r.redeem(code, "client_secret", "wrong"), 401, "invalid_client")
	held := r.tokens(r.redeem(code, "client_secret", client.Secret))
	r.wantError(r.refresh(held.Refresh), 401, "invalid_client")

	r.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(client.ID+":"+client.Secret)))
	r.wantError(r.refresh(held.Refresh, "client_id", public), 400, "invalid_request")
	r.tokens(r.refresh(held.Refresh, "client_id", ""))
}

func TestTheOperatorsListOfRedirectURIs(t *testing.T) {
	r := newRig(t)
	r.cfg.RedirectURIs = []string{"https://hosted.example/oauth/*", "https://exact.example/cb", "http://localhost/*", "app://callback"}
	r.restart()
	r.wantPage(r.Get(r.link()), 400, "RARCANE_MCP_AUTH_ALLOWED_REDIRECT_URIS")
	for _, uri := range []string{"https://hosted.example/oauth", "https://hosted.example/oauth/../a", "https://exact.example/cb/a", "http://127.0.0.1/cb", "app://other"} {
		r.wantError(r.tryRegister(r.metadata("app", uri)), 400, "invalid_redirect_uri")
	}
	for _, uri := range []string{"https://hosted.example/oauth/a/b", "https://exact.example/cb", "http://localhost:3000/cb", "app://callback"} {
		r.client = r.register(uri).ID
		r.tokens(r.redeem(r.code("redirect_uri", uri), "redirect_uri", uri))
	}
	r.wantPage(r.Get(r.link("redirect_uri", "app://callback")), 200, "Access goes to app:// A program on this device")

	for _, pattern := range r.cfg.RedirectURIs {
		r.must(CheckRedirectPattern(pattern))
	}
	for _, pattern := range []string{"*", "https://*", "https://app.example*", "https://*.example/cb", "https://app.example/a*", "app://*", "http://app.example/*", "app.example"} {
		if CheckRedirectPattern(pattern) == nil {
			t.Errorf("the pattern %q passes", pattern)
		}
	}
}

func TestPlainName(t *testing.T) {
	for given, want := range map[string]string{
		"\nClaude\t\r\nCode\n":              "Claude Code",
		"a\u202eb\u200bc\x1b[2Jd":           "abc[2Jd",
		"e" + strings.Repeat("\u0301", 40):  "e\u0301\u0301",
		"\u3164\u3164\u115f\uffa0\ufe0f":    "",
		strings.Repeat("語", maxNameRunes+1): strings.Repeat("語", maxNameRunes-1) + "…",
	} {
		if got := plainName(given); got != want {
			t.Errorf("%+q gives %+q, want %+q", given, got, want)
		}
	}
}
