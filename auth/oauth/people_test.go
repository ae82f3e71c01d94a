package oauth

import (
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth/oauthtest"
)

func (r *rig) arrive(person oauthtest.Person) page {
	r.Helper()
	r.provider.Seat(person)
	return r.SignIn(r.link(), "all")
}

func (r *rig) wantDenied(p page, says string) {
	r.Helper()
	r.wantPage(p, 403, says)
	if answer := back(p); answer.Get("error") != "access_denied" || answer.Has("code") || strings.Contains(answer.Encode(), "%40") {
		r.Errorf("the client is told %v", answer)
	}
}

func TestWhoMaySignIn(t *testing.T) {
	r := newRig(t)
	r.granted.Store("user:unlisted@example.com", auth.Write)
	const unlisted, unverified, unusable = "is not allowed to use this server", "has not verified", "no usable email address"
	for _, c := range []struct {
		email               string
		inToken, inUserinfo changes
		want                auth.Scopes
		refusal             string
	}{
		{email: admin, want: readWrite},
		{email: "Admin@Example.COM", want: readWrite},
		{email: admin, inToken: changes{"email_verified": "true"}, want: readWrite},
		{email: admin, inToken: changes{"email": nil, "email_verified": nil}, want: readWrite},
		{email: admin, inToken: changes{"email_verified": nil}, want: readWrite},
		{email: reader, want: auth.Read},
		{email: "staff@example.org", inToken: changes{"hd": "Example.org"}, want: auth.Read},

		{email: "unlisted@example.com", refusal: "unlisted@example.com " + unlisted},
		{email: "former@example.org", refusal: unlisted},
		{email: "former@example.org", inToken: changes{"hd": "sub.example.org"}, refusal: unlisted},
		{email: admin + ".other.example", refusal: unlisted},
		{email: admin, inToken: changes{"email_verified": false}, refusal: unverified},
		{email: admin, inToken: changes{"email_verified": "false"}, refusal: unverified},
		{email: admin, inToken: changes{"email_verified": []bool{true}}, refusal: unverified},
		{email: admin, inToken: changes{"email_verified": nil}, inUserinfo: changes{"email_verified": nil}, refusal: unverified},
		{email: admin, inToken: changes{"email": nil}, inUserinfo: changes{"email_verified": false}, refusal: unverified},
		{email: "a@other.example@example.org", inToken: changes{"hd": "example.org"}, refusal: unusable},
		{email: admin + "@other.example", refusal: unusable},
		{email: admin + "\n", refusal: unusable},
		{email: "adm\u0130n@example.com", refusal: unusable},
		{email: "", refusal: unusable},
	} {
		p := r.arrive(oauthtest.Person{Subject: strings.ToLower(c.email) + "'s", Email: c.email, InToken: c.inToken, InUserinfo: c.inUserinfo})
		switch {
		case c.want == 0:
			r.wantDenied(p, c.refusal)
		case !p.Answer().Has("code"):
			t.Errorf("%+v: %s", c, p.Text())
		default:
			r.wantScopes(r.tokens(r.redeem(p.Answer().Get("code"))).Access, c.want)
		}
	}
}

func TestNobodyIsAllowedByDefault(t *testing.T) {
	r := newRig(t, func(cfg *Config) { cfg.People = People{} })
	r.wantDenied(r.arrive(oauthtest.Account(admin)), "is not allowed")
}

func TestTheListIsCheckedOnEveryRequestAndRefresh(t *testing.T) {
	r := newRig(t)
	r.granted.Store("user:"+reader, auth.Write)
	boss, helper, code := r.signIn(admin), r.signIn(reader), r.code()
	r.wantScopes(boss.Access, readWrite)
	r.wantScopes(helper.Access, readWrite)

	r.granted.Delete("user:" + reader)
	r.wantScopes(helper.Access, auth.Read)

	r.server().SetPeople(People{Emails: []string{admin}})
	r.wantScopes(boss.Access, auth.Read)
	if got := r.tokens(r.refresh(boss.Refresh)).Scope; got != "rarcane:read" {
		t.Errorf("a refresh gives %q", got)
	}
	r.wantScopes(helper.Access, 0)
	r.wantError(r.refresh(helper.Refresh), 400, "invalid_grant")
	r.wantError(r.redeem(code), 400, "invalid_grant")
}

func TestAnAddressStaysWithItsFirstAccount(t *testing.T) {
	r := newRig(t)
	first := r.signIn(admin)
	heir := oauthtest.Person{Subject: "another", Email: admin}
	r.wantDenied(r.arrive(heir), "Another account")
	r.wantScopes(first.Access, readWrite)

	_, err := r.cfg.Files.RevokeUser(admin)
	r.must(err)
	r.wantScopes(r.tokens(r.redeem(r.arrive(heir).Answer().Get("code"))).Access, readWrite)
}

func TestAnAccountThatChangesItsAddressLosesTheOldOnesTokens(t *testing.T) {
	r := newRig(t)
	held := r.signIn(admin)
	r.wantScopes(held.Access, readWrite)
	moved := oauthtest.Account(admin)
	moved.Email = "moved@example.com"
	r.wantDenied(r.arrive(moved), "is not allowed")
	r.wantScopes(held.Access, 0)
}

func TestAnotherProviderInheritsNobody(t *testing.T) {
	r := newRig(t)
	held := r.signIn(admin)
	r.provider = oauthtest.StartProvider(t)
	r.cfg.Provider = Provider{r.provider.Issuer, r.provider.ClientID, auth.NewSecret(r.provider.ClientSecret)}
	r.restart()
	r.wantScopes(held.Access, 0)
	r.wantScopes(r.signIn(admin).Access, readWrite)
}
