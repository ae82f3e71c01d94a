package oauth

import (
	"crypto/rand"
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth/internal/store"
)

// accessTokenType sets an access token apart from any other JWT (RFC 9068).
const accessTokenType = "at+jwt"

type claims struct {
	jwt.RegisteredClaims
	Client string `json:"client_id"`
	Scope  string `json:"scope"`
	Grant  string `json:"sid"`
}

// Validate adds to the parser's own checks.
func (c claims) Validate() error {
	if c.IssuedAt == nil || c.ID == "" || c.Subject == "" || c.Client == "" || c.Grant == "" || knownScopes(c.Scope) == 0 {
		return jwt.ErrTokenRequiredClaimMissing
	}
	return nil
}

func (s *Server) sign(grant store.Grant, scopes auth.Scopes, life time.Duration) (string, error) {
	now, keys := s.now(), s.keys.current()
	token := jwt.NewWithClaims(jwt.SigningMethodES256, claims{
		RegisteredClaims: jwt.RegisteredClaims{
			Issuer: s.cfg.PublicURL, Audience: jwt.ClaimStrings{s.resource()}, Subject: grant.User.Subject, ID: rand.Text(),
			IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(life)),
		},
		Client: grant.Client, Scope: scopes.String(), Grant: grant.ID,
	})
	token.Header["typ"], token.Header["kid"] = accessTokenType, keys.verifying[0].ID
	return token.SignedString(keys.signing)
}

var errNotOurs = errors.New("the token is not an access token of this server")

// parse checks the signature and the claims. No error repeats the token. With
// auth.ErrExpired the signature is ours, and the claims come too.
func (s *Server) parse(text string) (c claims, err error) {
	_, err = jwt.ParseWithClaims(text, &c, func(token *jwt.Token) (any, error) {
		for _, key := range s.keys.current().verifying {
			if token.Header["kid"] == key.ID && token.Header["typ"] == accessTokenType {
				return key.public, nil
			}
		}
		return nil, errNotOurs
	},
		jwt.WithValidMethods([]string{jwt.SigningMethodES256.Alg()}), jwt.WithStrictDecoding(), jwt.WithTimeFunc(s.now),
		jwt.WithIssuer(s.cfg.PublicURL), jwt.WithAudience(s.resource()), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return c, auth.ErrExpired
	case err != nil:
		return claims{}, errNotOurs
	}
	return c, nil
}
