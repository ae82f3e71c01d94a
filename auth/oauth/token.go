package oauth

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth/internal/store"
)

// retryGrace is how long a client that lost our reply may repeat its refresh.
const retryGrace = time.Minute

var verifierSyntax = syntax(`^[\w.~-]{43,128}$`) // RFC 7636 section 4.1

var (
	errBadCode    = refuse("invalid_grant", "The code is unknown, expired or another client's. Sign in again.")
	errBadRefresh = refuse("invalid_grant", "The refresh token is unknown, expired, revoked or another client's. Sign in again.")
	errNotAllowed = refuse("invalid_grant", "This person is no longer allowed to use this server.")
)

// A refresh token is "rarr_FAMILY.SECRET". The family finds the grant, so a
// token of any age is known for a reused one while only two hashes are kept.
const refreshPrefix = "rarr_"

func familyOf(refreshToken string) string {
	family, _, _ := strings.Cut(refreshToken, ".")
	return family
}

// successor is the same for a retry as for the first try, so that a client ends
// up with the token in force whichever reply it keeps.
func successor(refreshToken string, salt []byte) string {
	return familyOf(refreshToken) + "." + derive(refreshToken, "refresh", string(salt))
}

// An exchange is what a grant type makes of a request.
type exchange struct {
	grant        store.Grant
	refreshToken string
	// ends, when set, is the reason to end the grant instead.
	ends *refusal
}

// token is the token endpoint.
func (s *Server) token(w http.ResponseWriter, r *http.Request) error {
	form, err := readForm(r)
	if err != nil {
		return err
	}
	var redeem func(store.Tx, string, url.Values) (exchange, error)
	switch form.Get("grant_type") {
	case "authorization_code":
		redeem = s.redeemCode
	case "refresh_token":
		redeem = s.redeemRefreshToken
	default:
		return refuse("unsupported_grant_type", "The grant_type must be authorization_code or refresh_token.")
	}
	client, err := s.authenticate(r, form)
	if err != nil {
		return err
	}
	if f := s.checkResource(form); f != nil {
		return f
	}

	var x exchange
	var scopes auth.Scopes
	err = s.db.Write(func(tx store.Tx) (err error) {
		if x, err = redeem(tx, client.ID, form); err != nil {
			return err
		}
		if scopes = common(x.grant.Scopes, s.allowed(x.grant.User)); scopes == 0 {
			x.ends = cmp.Or(x.ends, errNotAllowed)
		}
		if x.ends != nil {
			return tx.DeleteGrant(x.grant.ID)
		}
		// Some clients repeat the scopes that they first asked for, so more is no error.
		if scopes = common(scopes, cmp.Or(knownScopes(form.Get("scope")), scopes)); scopes == 0 {
			return refuse("invalid_scope", "None of those scopes was granted.")
		}
		return tx.KeepClient(client.ID, x.grant.Expires.Add(usedClientLife))
	})
	if err != nil {
		return err
	}
	if x.ends != nil {
		s.verified.forget()
		ended := *x.ends
		ended.cause = errors.New("signed " + callerName(x.grant.User) + " out of client " + client.ID)
		return &ended
	}
	return s.issue(w, x, scopes)
}

func (s *Server) redeemCode(tx store.Tx, client string, form url.Values) (exchange, error) {
	verifier := form.Get("code_verifier")
	if form.Get("code") == "" || verifier == "" {
		return exchange{}, refuse("invalid_request", "The code and the code_verifier are required.")
	}
	code, err := tx.Code(hash(form.Get("code")))
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && code.Client != client:
		return exchange{}, errBadCode
	case err != nil:
		return exchange{}, err
	case !verifierSyntax().MatchString(verifier) || encode(hash(verifier)) != code.Challenge:
		return exchange{}, refuse("invalid_grant", "The code_verifier does not match the code_challenge.")
	case cmp.Or(form.Get("redirect_uri"), code.RedirectURI) != code.RedirectURI:
		return exchange{}, refuse("invalid_grant", "The redirect_uri is not the one that the code was sent to.")
	case code.SpentOn != "":
		// Only now, or whoever saw a code in a log could sign its owner out.
		return exchange{
			grant: store.Grant{ID: code.SpentOn, User: code.User},
			ends:  refuse("invalid_grant", "The code was used twice, so its tokens are revoked. Sign in again."),
		}, nil
	}
	refreshToken := refreshPrefix + newSecret() + "." + newSecret()
	grant := store.Grant{
		ID: strings.ToLower(rand.Text()), User: code.User, Client: client, Scopes: code.Scopes,
		Family: hash(familyOf(refreshToken)), Current: hash(refreshToken), Expires: s.now().Add(s.cfg.RefreshTTL),
	}
	if err := tx.AddGrant(grant); err != nil {
		return exchange{}, err
	}
	return exchange{grant: grant, refreshToken: refreshToken}, tx.SpendCode(hash(form.Get("code")), grant.ID)
}

func (s *Server) redeemRefreshToken(tx store.Tx, client string, form url.Values) (exchange, error) {
	given := form.Get("refresh_token")
	if given == "" {
		return exchange{}, refuse("invalid_request", "The refresh_token is required.")
	}
	grant, err := tx.GrantOfFamily(hash(familyOf(given)))
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && grant.Client != client:
		return exchange{}, errBadRefresh
	case err != nil:
		return exchange{}, err
	case matches(given, grant.Current):
		salt := []byte(newSecret())
		next := successor(given, salt)
		grant.Expires = s.now().Add(s.cfg.RefreshTTL)
		return exchange{grant: grant, refreshToken: next}, tx.Rotate(grant.ID, hash(next), salt, grant.Expires)
	case matches(given, grant.Previous) && s.now().Sub(grant.Refreshed) <= retryGrace:
		return exchange{grant: grant, refreshToken: successor(given, grant.Salt)}, nil
	}
	// Two parties hold this family, and nothing says which is the thief.
	return exchange{grant: grant, ends: refuse("invalid_grant", "The refresh token was used twice, so its sign-in is revoked. Sign in again.")}, nil
}

func (s *Server) issue(w http.ResponseWriter, x exchange, scopes auth.Scopes) error {
	life := min(s.cfg.AccessTTL, s.cfg.RefreshTTL)
	accessToken, err := s.sign(x.grant, scopes, life)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, struct {
		AccessToken  string `json:"access_token"`
		TokenType    string `json:"token_type"`
		ExpiresIn    int    `json:"expires_in"`
		RefreshToken string `json:"refresh_token"`
		Scope        string `json:"scope"`
	}{accessToken, "Bearer", int(life.Seconds()), x.refreshToken, scopes.String()})
}
