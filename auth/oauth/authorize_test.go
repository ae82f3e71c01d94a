package oauth

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth/oauthtest"
)

const stale = "This sign-in is over"

func TestTheAnswerReachesTheClientWhole(t *testing.T) {
	r := newRig(t)
	const uri, state = "https://app.example/cb?tenant=a%20b", "a&b=\"c\" <d>\r\n\x00\xff+é"
	r.client = r.register(uri).ID
	answer := r.SignIn(r.link("redirect_uri", "", "state", state, "resource", ""), "all")
	if got := answer.Answer(); !strings.HasPrefix(answer.Location(), uri+"&") || got.Get("state") != state || got.Get("iss") != r.cfg.PublicURL {
		t.Errorf("the answer is %s", answer.Location())
	}
	got := r.tokens(r.redeem(answer.Answer().Get("code"), "redirect_uri", uri))
	who, err := r.server().Verify(t.Context(), got.Access)
	if want := (auth.Principal{Name: "user:" + admin, Scopes: readWrite, Grantable: readWrite}); who != want || got.Life != 3600 {
		t.Errorf("got %+v (%v) for %d seconds", who, err, got.Life)
	}
}

func TestARedirectURIThatDoesNotMatchIsNeverRedirectedTo(t *testing.T) {
	r := newRig(t)
	r.client = r.register(appURI, "http://127.0.0.1/cb", "http://localhost:3000/cb").ID
	for _, uri := range []string{
		"", "https://other.example/callback", appURI + "/", appURI + "x", appURI + "?a=b", appURI + "#a", appURI + "/../x",
		"http://app.example/callback", "https://app.example:8443/callback", "https://APP.example/callback", "//app.example/callback",
		"https://app.example.other.example/callback", "https://app.example@other.example/callback", `https://app.example\@other.example/callback`,
		"http://127.0.0.1:1/other", "http://127.0.0.1:1@other.example/cb", "http://localhost.other.example/cb", "http://127.0.0.2/cb", "javascript:alert(1)",
	} {
		// A second fault must not turn the page into an error redirect.
		for _, kind := range []string{"code", "token"} {
			p := r.Get(r.link("redirect_uri", uri, "response_type", kind))
			if r.wantPage(p, 400, "not one that the app registered"); strings.Contains(p.Body, "<a ") {
				t.Errorf("the page links to %q", uri)
			}
		}
	}
	r.wantPage(r.Get(r.link()+"&redirect_uri=https://other.example/"), 400, "given twice")
	r.wantPage(r.Get(r.link("client_id", "unknown")), 400, "not registered")
	r.wantPage(r.Get(r.link("client_id", "")), 400, "no client_id")
	r.wantPage(r.Get(r.link()+"&a=%zz"), 400, "malformed")
	r.wantPage(r.Get(r.link("state", strings.Repeat("s", maxStateBytes+1))), 400, "state is over")
}

func TestAnyLoopbackPortWillDo(t *testing.T) {
	r := newRig(t)
	r.client = r.register("http://127.0.0.1/cb", "http://localhost:3000/cb", "http://[::1]/cb").ID
	for _, uri := range []string{"http://127.0.0.1:49152/cb", "http://localhost:49153/cb", "http://localhost/cb", "http://[::1]:49154/cb"} {
		answer := r.SignIn(r.link("redirect_uri", uri), "all")
		if !strings.HasPrefix(answer.Location(), uri+"?") {
			t.Fatalf("the code for %s went to %q", uri, answer.Location())
		}
		r.tokens(r.redeem(answer.Answer().Get("code"), "redirect_uri", uri))
	}
}

var backLink = regexp.MustCompile(`<a [^>]*href="([^"]*)"`)

// back returns the answer that a refusal's link takes to the client.
func back(p page) url.Values {
	link := backLink.FindStringSubmatch(p.Body)
	if link == nil {
		return nil
	}
	return page{Header: http.Header{"Location": {html.UnescapeString(link[1])}}}.Answer()
}

func TestAFaultyRequestGoesBackUnaskedOnlyToLoopback(t *testing.T) {
	r := newRig(t)
	const local = "http://127.0.0.1/cb"
	r.client = r.register(appURI, local).ID
	for _, c := range [][3]string{
		{"response_type", "token", "unsupported_response_type"}, {"response_mode", "fragment", "invalid_request"},
		{"code_challenge", "", "invalid_request"}, {"code_challenge", "short", "invalid_request"},
		{"code_challenge_method", "", "invalid_request"}, {"code_challenge_method", "plain", "invalid_request"},
		{"resource", "https://other.example/mcp", "invalid_target"},
	} {
		remote := r.Get(r.link(c[0], c[1]))
		r.wantPage(remote, 400, "Return to app.example")
		for _, answer := range []url.Values{back(remote), r.Get(r.link(c[0], c[1], "redirect_uri", local)).Answer()} {
			if answer.Get("error") != c[2] || answer.Get("state") != "the state" || answer.Get("iss") != r.cfg.PublicURL {
				t.Errorf("%s=%s: the answer is %v", c[0], c[1], answer)
			}
		}
	}
}

func TestTheConsentPage(t *testing.T) {
	r := newRig(t)
	const name = `<script>alert("a")</script> & "Co'`
	r.client = decode[registration](r, r.tryRegister(r.metadata(name+"\u202e\n", appURI)), 201).ID
	p := r.Get(r.link("state", `"><script>`))
	for _, says := range []string{name + " wants access", "Access goes to app.example", "unverified", "Read only", "Read and change"} {
		r.wantPage(p, 200, says)
	}
	if strings.Contains(p.Body, "<script") || strings.Contains(p.Body, "\u202e") {
		t.Errorf("the client's text is not text:\n%s", p.Body)
	}
	for header, want := range map[string]string{
		"Content-Security-Policy": "frame-ancestors 'none'", "X-Frame-Options": "DENY", "Cache-Control": "no-store", "Set-Cookie": "HttpOnly; SameSite=Lax",
	} {
		if !strings.Contains(p.Header.Get(header), want) {
			t.Errorf("%s is %q, want %q", header, p.Header.Get(header), want)
		}
	}
	if text := r.Get(r.link("scope", "rarcane:read")).Text(); strings.Contains(text, "change") {
		t.Errorf("the page offers more than was asked for: %s", text)
	}
	r.wantPage(r.Get(r.link("scope", "rarcane:secrets")), 200, "passwords and keys")
	r.wantPage(r.Get(r.link("scope", "rarcane:approve")), 200, "approve changes")
}

func TestOverHTTPSNoOtherHostCanPlantTheCookie(t *testing.T) {
	cookie := (&Server{cfg: Config{PublicURL: "https://rarcane.example"}}).cookie()
	if !strings.HasPrefix(cookie.Name, "__Host-") || !cookie.Secure || cookie.Path != "/" || cookie.Domain != "" {
		t.Errorf("the cookie is %v", cookie)
	}
}

func TestWhatIsGranted(t *testing.T) {
	r := newRig(t)
	r.granted.Store("user:"+admin, auth.Write|auth.Secrets)
	for _, c := range []struct {
		email, scope, access string
		want                 auth.Scopes
	}{
		{admin, "", "all", readWrite},
		{admin, "", "read", auth.Read},
		{admin, "", "", auth.Read},
		{admin, "rarcane:read", "all", auth.Read},
		{admin, "openid offline_access claudeai", "all", readWrite},
		{admin, "openid rarcane:read", "all", auth.Read},
		{admin, "rarcane:write rarcane:secrets rarcane:approve", "all", readWrite | auth.Secrets},
		{admin, "rarcane:write rarcane:secrets", "read", auth.Read},
		{reader, "rarcane:write rarcane:secrets", "all", auth.Read},
	} {
		r.provider.Seat(oauthtest.Account(c.email))
		got := r.tokens(r.redeem(r.SignIn(r.link("scope", c.scope), c.access).Answer().Get("code")))
		if r.wantScopes(got.Access, c.want); got.Scope != c.want.String() {
			t.Errorf("%+v: the reply says %q", c, got.Scope)
		}
	}
}

func TestCancellingTellsTheClient(t *testing.T) {
	r := newRig(t)
	for _, decision := range []string{"deny", ""} {
		p := r.Post(r.url("/consent"), with(r.Get(r.link()).Form(), "decision", decision))
		if !strings.HasPrefix(p.Location(), appURI+"?") || p.Answer().Get("error") != "access_denied" || p.Answer().Has("code") {
			t.Errorf("the decision %q led to %q", decision, p.Location())
		}
	}
}

func TestConsentIsForOneClientInOneBrowser(t *testing.T) {
	r := newRig(t)
	other := r.register(appURI).ID
	r.signIn(admin)
	r.wantPage(r.Get(r.link("client_id", other)), 200, "wants access")

	consent := r.Get(r.link("scope", "rarcane:read"))
	for old, swapped := range map[string]string{r.client: other, "read": "write"} {
		form := consent.Form()
		r.wantPage(r.Post(r.url("/consent"), with(form, "decision", "allow", "request", strings.Replace(form.Get("request"), old, swapped, 1))), 403, stale)
	}
	r.wantPage(r.Post(r.url("/consent"), with(consent.Form(), "decision", "allow", "seal", "")), 403, stale)

	// One person's form and trip to the provider are worth nothing in another's browser.
	stranger := oauthtest.NewBrowser(t)
	toProvider := r.Allow(consent, "all")
	for range 2 { // with no cookie, then with its own
		r.wantPage(stranger.Allow(consent, "all"), 403, stale)
		r.wantPage(stranger.Follow(stranger.Follow(toProvider)), 403, stale)
		stranger.Get(r.link())
	}
	code := r.Follow(r.Follow(toProvider)).Answer().Get("code")
	r.wantError(r.redeem(code, "client_id", other), 400, "invalid_grant")
	r.wantScopes(r.tokens(r.redeem(code)).Access, auth.Read)
}

func TestAStateWorksOnceAndNotForLong(t *testing.T) {
	r := newRig(t)
	toCallback := r.Follow(r.Allow(r.Get(r.link()), "all"))
	r.wantPage(r.Get(r.url(callbackPath+"?code=x")), 403, stale)
	replies := race(func() page { return r.Follow(toCallback) })
	if won := slices.DeleteFunc(replies, func(p page) bool { return p.Status == 403 }); len(won) != 1 || !won[0].Answer().Has("code") {
		t.Errorf("the winners are %v", won)
	}

	toCallback = r.Follow(r.Allow(r.Get(r.link()), "all"))
	r.advance(signInLife)
	r.wantPage(r.Follow(toCallback), 403, stale)
}

func TestTwoSignInsShareABrowser(t *testing.T) {
	r := newRig(t)
	first, second := r.Get(r.link("state", "first")), r.Get(r.link("state", "second"))
	for state, toProvider := range map[string]page{"first": r.Allow(first, "all"), "second": r.Allow(second, "all")} {
		if answer := r.Follow(r.Follow(toProvider)).Answer(); answer.Get("state") != state || !answer.Has("code") {
			t.Errorf("%s got %v", state, answer)
		}
	}
}
