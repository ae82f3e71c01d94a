package oauth

import (
	"errors"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth/internal/store"
)

// revoke ends the whole grant of a refresh or access token (RFC 7009). A token
// that is not in force is no error, since that is what the client wanted.
func (s *Server) revoke(w http.ResponseWriter, r *http.Request) error {
	form, err := readForm(r)
	if err != nil {
		return err
	}
	client, err := s.authenticate(r, form)
	if err != nil {
		return err
	}
	if form.Get("token") == "" {
		return refuse("invalid_request", "The token is required.")
	}
	switch grant, err := s.grantOf(form.Get("token")); {
	case errors.Is(err, store.ErrNotFound):
	case err != nil:
		return err
	case grant.Client != client.ID:
		return refuse("invalid_grant", "The token is another client's.")
	default:
		if err := s.db.Write(func(tx store.Tx) error { return tx.DeleteGrant(grant.ID) }); err != nil {
			return err
		}
		s.verified.forget()
		s.log.Info("signed out", zap.String("caller", callerName(grant.User)), zap.String("client", client.ID))
	}
	w.WriteHeader(http.StatusOK)
	return nil
}

func (s *Server) grantOf(token string) (store.Grant, error) {
	if strings.HasPrefix(token, refreshPrefix) {
		return s.db.Read().GrantOfFamily(hash(familyOf(token)))
	}
	// The grant outlives an access token, and ending it is what the client means.
	c, err := s.parse(token)
	if err != nil && !errors.Is(err, auth.ErrExpired) {
		return store.Grant{}, store.ErrNotFound
	}
	return s.db.Read().Grant(c.Grant)
}
