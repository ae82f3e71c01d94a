package main

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/oauth2-proxy/mockoidc"
	"golang.org/x/oauth2"
)

// serveWithOAuth starts a daemon in OAuth mode, and returns a JWT from a real sign-in to it.
func (l *lab) serveWithOAuth(ctx context.Context, arcaneURL string) (*process, string, error) {
	provider, err := mockoidc.Run()
	if err != nil {
		return nil, "", err
	}
	defer provider.Shutdown() //nolint:errcheck // It has done its work.
	daemon, err := l.serve(ctx, "rarcane", arcaneURL,
		"RARCANE_MCP_AUTH_MODE=oauth", "RARCANE_MCP_OIDC_ISSUER="+provider.Issuer(), "RARCANE_MCP_AUTH_ADMIN_EMAIL="+mockoidc.DefaultUser().Email,
		"RARCANE_MCP_GOOGLE_CLIENT_ID="+provider.ClientID, "RARCANE_MCP_GOOGLE_CLIENT_SECRET="+provider.ClientSecret)
	if err != nil {
		return nil, "", err
	}
	token, err := signIn(ctx, "http://"+daemon.addr)
	if err != nil {
		return nil, "", fmt.Errorf("signing in: %w", err)
	}
	return daemon, token, nil
}

func signIn(ctx context.Context, site string) (string, error) {
	const callback = "http://127.0.0.1/done" // It is never opened.
	app, err := oauthex.RegisterClient(ctx, site+"/register", &oauthex.ClientRegistrationMetadata{
		ClientName: "bench", RedirectURIs: []string{callback}, TokenEndpointAuthMethod: "none",
	}, nil)
	if err != nil {
		return "", err
	}
	config := oauth2.Config{
		ClientID: app.ClientID, RedirectURL: callback, Scopes: []string{"rarcane:write"},
		Endpoint: oauth2.Endpoint{AuthURL: site + "/authorize", TokenURL: site + "/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	verifier := oauth2.GenerateVerifier()
	code, err := consent(site, config.AuthCodeURL("bench", oauth2.S256ChallengeOption(verifier)))
	if err != nil {
		return "", err
	}
	token, err := config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
}

var hiddenField = regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`)

// consent plays the person in the browser, and returns the code that the app is sent.
func consent(site, address string) (code string, err error) {
	jar, _ := cookiejar.New(nil) // It has no way to fail.
	browser := http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == "/done" {
			code = next.URL.Query().Get("code")
			return http.ErrUseLastResponse
		}
		return nil
	}}
	page, err := browser.Get(address)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(page.Body)
	if err := errors.Join(err, page.Body.Close()); err != nil {
		return "", err
	}
	form := url.Values{"decision": {"allow"}, "access": {"all"}}
	for _, field := range hiddenField.FindAllStringSubmatch(string(text), -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	last, err := browser.PostForm(site+"/consent", form)
	if err != nil {
		return "", err
	}
	if last.Body.Close(); code == "" {
		return "", fmt.Errorf("%s answered %s and no code", last.Request.URL.Path, last.Status)
	}
	return code, nil
}
