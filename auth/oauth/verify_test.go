package oauth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth/oauthtest"
)

type changes = oauthtest.Claims

// remake signs a token again, with changes to its header and claims.
func (r *rig) remake(text string, header, claims changes, method jwt.SigningMethod, key any) string {
	r.Helper()
	old, _, err := jwt.NewParser().ParseUnverified(text, jwt.MapClaims{})
	r.must(err)
	token := jwt.NewWithClaims(method, oauthtest.With(old.Claims.(jwt.MapClaims), claims))
	token.Header = oauthtest.With(oauthtest.With(old.Header, changes{"alg": method.Alg()}), header)
	text, err = token.SignedString(key)
	r.must(err)
	return text
}

func TestEachClaimWrongAndAbsent(t *testing.T) {
	r := newRig(t)
	good, key := r.signIn(admin).Access, r.server().keys.current().signing
	another, err := r.server().parse(r.signIn(reader).Access)
	r.must(err)
	r.wantScopes(r.remake(good, nil, nil, jwt.SigningMethodES256, key), readWrite)

	later := r.now().Add(time.Minute).Unix()
	for claim, values := range map[string][]any{
		"iss":       {nil, "", "https://other.example", r.url("/"), r.provider.Issuer},
		"aud":       {nil, "", []string{}, "https://other.example/mcp", r.cfg.PublicURL, r.client},
		"sub":       {nil, "", another.Subject, 1},
		"exp":       {nil, 0, r.now().Unix(), "never"},
		"iat":       {nil, later},
		"nbf":       {later},
		"jti":       {nil, ""},
		"client_id": {nil, "", r.register(appURI).ID},
		"scope":     {nil, "", "openid", []string{"rarcane:read"}},
		"sid":       {nil, "", "unknown", another.Grant},
	} {
		for _, value := range values {
			if who, err := r.server().Verify(t.Context(), r.remake(good, nil, changes{claim: value}, jwt.SigningMethodES256, key)); err == nil {
				t.Errorf("%s = %#v lets in %+v", claim, value, who)
			}
		}
	}

	// Even our own key cannot add to what the person granted.
	readOnly := r.signIn(admin, "scope", "rarcane:read").Access
	r.wantScopes(r.remake(readOnly, nil, changes{"scope": "rarcane:write"}, jwt.SigningMethodES256, key), auth.Read)
}

func TestOnlyOurAccessTokensPass(t *testing.T) {
	r := newRig(t)
	held, key := r.signIn(admin), r.server().keys.current().signing
	good := held.Access
	foreign, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	r.must(err)
	larger, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	r.must(err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	r.must(err)

	for name, token := range map[string]string{
		"none":                        r.remake(good, nil, nil, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType),
		"HS256 with our public key":   r.remake(good, nil, nil, jwt.SigningMethodHS256, public),
		"ES384":                       r.remake(good, nil, nil, jwt.SigningMethodES384, larger),
		"another key":                 r.remake(good, nil, nil, jwt.SigningMethodES256, foreign),
		"another key, expired":        r.remake(good, nil, changes{"exp": 1}, jwt.SigningMethodES256, foreign),
		"no kid":                      r.remake(good, changes{"kid": nil}, nil, jwt.SigningMethodES256, key),
		"a kid that is no string":     r.remake(good, changes{"kid": []string{"a"}}, nil, jwt.SigningMethodES256, key),
		"no type":                     r.remake(good, changes{"typ": nil}, nil, jwt.SigningMethodES256, key),
		"an ID token's type":          r.remake(good, changes{"typ": "JWT"}, nil, jwt.SigningMethodES256, key),
		"the provider's ID token":     r.provider.Issued()[0],
		"the provider's access token": r.provider.Issued()[1],
		"our refresh token":           held.Refresh,
		"no signature":                good[:strings.LastIndex(good, ".")+1],
		"padding":                     good + "==",
		"nothing":                     "",
	} {
		if _, err := r.server().Verify(t.Context(), token); !errors.Is(err, errNotOurs) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestATokenIsNotRememberedPastItsEnd(t *testing.T) {
	r := newRig(t)
	token := r.signIn(admin).Access
	r.advance(r.cfg.AccessTTL - time.Millisecond)
	r.wantScopes(token, readWrite)
	r.advance(time.Millisecond)
	r.wantScopes(token, 0)
}

func TestAnotherLibraryVerifiesWithOurJWKS(t *testing.T) {
	r := newRig(t)
	keys := oidc.NewRemoteKeySet(t.Context(), r.url("/jwks"))
	check := oidc.NewVerifier(r.cfg.PublicURL, keys, &oidc.Config{ClientID: r.url("/mcp"), SupportedSigningAlgs: []string{"ES256"}, Now: r.now})
	if _, err := check.Verify(t.Context(), r.signIn(admin).Access); err != nil {
		t.Error(err)
	}
	if body := r.Get(r.url("/jwks")).Body; strings.Contains(body, `"d"`) {
		t.Errorf("the private key is published: %s", body)
	}
}

func TestADatabaseFaultIsNotTheTokens(t *testing.T) {
	r := newRig(t)
	held := r.signIn(admin)
	r.must(r.server().Close())
	if _, err := r.server().Verify(t.Context(), held.Access); !errors.Is(err, auth.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	r.wantError(r.refresh(held.Refresh), 500, "server_error")
	r.wantError(r.Post(r.url("/revoke"), map[string][]string{"client_id": {r.client}, "token": {held.Refresh}}), 500, "server_error")
	r.wantPage(r.Get(r.link()), 500, "log has the cause")
	r.restart()
	r.tokens(r.refresh(held.Refresh))
}
