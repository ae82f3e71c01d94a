// Package oauthtest has the two outsiders of a sign-in, for tests: an OpenID
// provider on loopback, and a browser.
package oauthtest

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

// A Provider is mockoidc, made safe for concurrent use, with a way to misbehave.
type Provider struct {
	Issuer, ClientID, ClientSecret string

	mu     sync.Mutex
	mock   *mockoidc.MockOIDC
	person Person
	broken map[string]http.HandlerFunc
	issued []string
}

// StartProvider runs a provider until the test ends.
func StartProvider(t testing.TB) *Provider {
	t.Helper()
	mock, err := mockoidc.NewServer(nil)
	if err != nil {
		t.Fatal(err)
	}
	p := &Provider{ClientID: mock.ClientID, ClientSecret: mock.ClientSecret, mock: mock, broken: map[string]http.HandlerFunc{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	mock.Server = &http.Server{Addr: server.Listener.Addr().String()} // It takes its own URL from this.
	p.Issuer = mock.Issuer()
	server.Start()
	t.Cleanup(server.Close)
	return p
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, path := range []string{r.URL.Path, "*"} {
		if instead := p.broken[path]; instead != nil {
			instead(w, r)
			return
		}
	}
	switch r.URL.Path {
	case mockoidc.DiscoveryEndpoint:
		p.mock.Discovery(w, r)
	case mockoidc.JWKSEndpoint:
		p.mock.JWKS(w, r)
	case mockoidc.UserinfoEndpoint:
		p.mock.Userinfo(w, r)
	case mockoidc.AuthorizationEndpoint:
		p.mock.QueueUser(p.person)
		p.mock.Authorize(w, r)
	case mockoidc.TokenEndpoint:
		p.token(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	p.mock.Token(reply, r)
	var tokens struct {
		ID      string `json:"id_token"`
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
	}
	if json.Unmarshal(reply.Body.Bytes(), &tokens) == nil && tokens.ID != "" {
		p.issued = append(p.issued, tokens.ID, tokens.Access, tokens.Refresh)
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // The caller's read fails too.
}

// Issued returns every token that the provider has handed out.
func (p *Provider) Issued() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.issued
}

// Break answers a path, or "*" for all, with instead. Nil mends it.
func (p *Provider) Break(path string, instead http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.broken[path] = instead
}

// HangUp drops the connection unanswered. It is for Break.
func HangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Seat says who signs in from now on.
func (p *Provider) Seat(person Person) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.person = person
}

// Claims are those of a JWT, or of a userinfo reply.
type Claims = jwt.MapClaims

// With returns base with changes laid over it. A nil value removes its claim.
func With(base, changes Claims) Claims {
	claims := maps.Clone(base)
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

// A Person has a verified address, unless the changes say otherwise.
type Person struct {
	Subject, Email string
	// InToken and InUserinfo are changes to what the provider says there. See With.
	InToken, InUserinfo Claims
}

// Account returns the ordinary holder of an address.
func Account(email string) Person { return Person{Subject: "subject of " + email, Email: email} }

// ID implements mockoidc.User.
func (p Person) ID() string { return p.Subject }

func (p Person) claims() Claims {
	return Claims{"sub": p.Subject, "email": p.Email, "email_verified": true}
}

// Userinfo implements mockoidc.User.
func (p Person) Userinfo([]string) ([]byte, error) {
	return json.Marshal(With(p.claims(), p.InUserinfo))
}

// Claims implements mockoidc.User.
func (p Person) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	usual := Claims{"iss": base.Issuer, "aud": base.Audience, "exp": base.ExpiresAt, "iat": base.IssuedAt, "nonce": base.Nonce}
	return With(With(usual, p.claims()), p.InToken), nil
}
