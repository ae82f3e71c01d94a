package oauth

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth/internal/store"
)

// People says who may sign in, in lower case. The zero value lets in nobody.
type People struct {
	Admin  string
	Emails []string
	// Domains match Google's hd claim, never the address: anyone can open a
	// Google account under an address that they once had.
	Domains []string
}

// SetPeople replaces the list. It holds from the next request on, for tokens
// already issued too.
func (s *Server) SetPeople(people People) { s.people.Store(&people) }

func callerName(user store.User) string { return "user:" + user.Email }

// allowed returns the most that a person may have now, which may be nothing.
func (s *Server) allowed(user store.User) auth.Scopes {
	var usual auth.Scopes
	switch people := s.people.Load(); {
	case user.Issuer != s.cfg.Provider.Issuer || user.Email == "":
		return 0
	case user.Email == people.Admin:
		usual = auth.Read | auth.Write
	case slices.Contains(people.Emails, user.Email), user.Domain != "" && slices.Contains(people.Domains, user.Domain):
		usual = auth.Read
	default:
		return 0
	}
	return cmp.Or(s.cfg.Granted(callerName(user)), usual)
}

// common returns the scopes that both sets hold. It leaves out Metrics where Read implies it.
func common(a, b auth.Scopes) auth.Scopes {
	both := a.Implied() & b.Implied()
	if both&auth.Read != 0 {
		both &^= auth.Metrics
	}
	return both
}

// knownScopes passes over those of other servers, such as openid and offline_access.
func knownScopes(list string) (known auth.Scopes) {
	for word := range strings.FieldsSeq(list) {
		scope, _ := auth.ParseScopes(word)
		known |= scope
	}
	return known
}
