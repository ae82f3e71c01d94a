package approvals_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth"
	"github.com/rarcane-go/rarcane/auth/oauth/oauthtest"
	"github.com/rarcane-go/rarcane/policy/policytest"
	"github.com/rarcane-go/rarcane/server/approvals"
)

func TestSigningInWithOAuth(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{Rules: "require_approval = [\"container.stop\"]\n[callers.\"user:me@example.com\"]\nscopes = [\"approve\"]"})
	routes, provider, state := http.NewServeMux(), oauthtest.StartProvider(t), rig.Config.StateDir
	site := httptest.NewServer(routes)
	defer site.Close()
	files := oauth.Files{Database: filepath.Join(state, "auth.db"), Keys: filepath.Join(state, "keys.pem")}
	signIn := policytest.Must(oauth.Open(oauth.Config{
		PublicURL: site.URL, Files: files, Granted: rig.Engine.GrantedScopes, Log: zap.NewNop(),
		Provider:  oauth.Provider{Issuer: provider.Issuer, ClientID: provider.ClientID, ClientSecret: auth.NewSecret(provider.ClientSecret)},
		People:    oauth.People{Admin: "admin@example.com", Emails: []string{"me@example.com"}},
		AccessTTL: time.Hour, RefreshTTL: time.Hour, CodeTTL: time.Minute, RegisterRPM: 100, AuthorizeRPM: 100,
	}))
	defer signIn.Close()
	routes.Handle("/", signIn)
	routes.Handle("/approve/", policytest.Must(approvals.NewPage(approvals.Config{Engine: rig.Engine, OAuth: signIn, PublicURL: site.URL, StateDir: state, Log: zap.NewNop()})))
	id := rig.Do(agent, stop).Want(t, "approval_required").Get("details.approval").Str
	link := site.URL + "/approve/" + id

	// arrive goes to the provider and back, and returns the callback's reply.
	arrive := func(email string) (*oauthtest.Browser, oauthtest.Page) {
		provider.Seat(oauthtest.Person{Subject: email, Email: email})
		b := oauthtest.NewBrowser(t)
		return b, b.Follow(b.Follow(b.Get(site.URL + "/approve/oauth?state=" + id)))
	}
	_, refused := arrive("stranger@example.com")
	want(t, refused, http.StatusForbidden, "not allowed")
	admin, callback := arrive("admin@example.com")
	admin.Follow(callback)
	want(t, admin.Get(link), http.StatusForbidden, "user:admin@example.com lacks the approve scope")

	me, callback := arrive("me@example.com")
	if page := want(t, me.Get(link), http.StatusOK, "Continue with"); strings.Contains(page.Text(), "token") {
		t.Errorf("tokens are off, and the page says: %s", page.Text())
	}
	want(t, admin.Follow(callback), http.StatusForbidden, "did not finish") // The code is bound to its browser,
	exchange := url.Values{"grant_type": {"authorization_code"}, "client_id": {"rarcane-approval-page"}, "code": {callback.Answer().Get("code")}}
	want(t, me.Post(site.URL+"/token", exchange), http.StatusUnauthorized) // buys no token,
	if back := me.Follow(callback); back.Location() != "/approve/"+id {
		t.Fatalf("signing in led to %q: %s", back.Location(), back.Text())
	}
	want(t, me.Follow(callback), http.StatusForbidden, "did not finish") // and works once.
	shown := want(t, me.Get(link), http.StatusOK, "svc-01", "Signed in as user:me@example.com")

	signIn.SetPeople(oauth.People{})
	want(t, me.Post(link, answer(shown, "approve")), http.StatusForbidden, "signed out")
	signIn.SetPeople(oauth.People{Emails: []string{"me@example.com"}})
	want(t, me.Post(link, answer(shown, "approve")), http.StatusSeeOther)
	rig.Do(agent, stop).Want(t, "done")

	me.Post(site.URL+"/approve/sign-out", shown.Form())
	if grants := policytest.Must(files.Grants()); len(grants) != 1 || grants[0].User != "admin@example.com" {
		t.Errorf("after signing out the grants are %+v", grants)
	}
}
