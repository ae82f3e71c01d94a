package oauth

import (
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/rarcane-go/rarcane/auth"
)

// usualScopes are what clients are told to ask for. Many cannot step up later,
// so write is among them, and the person chooses on the consent page.
const usualScopes = auth.Read | auth.Write

var (
	grantTypes  = []string{"authorization_code", "refresh_token"}
	authMethods = []string{"none", "client_secret_post", "client_secret_basic"}
)

// resourceMetadata is RFC 9728's document.
func (s *Server) resourceMetadata(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, oauthex.ProtectedResourceMetadata{
		Resource:               s.resource(),
		ResourceName:           "rarcane",
		AuthorizationServers:   []string{s.cfg.PublicURL},
		ScopesSupported:        usualScopes.Names(),
		BearerMethodsSupported: []string{"header"},
	})
}

// serverMetadata is RFC 8414's document.
func (s *Server) serverMetadata(w http.ResponseWriter, _ *http.Request) error {
	base := s.cfg.PublicURL
	return writeJSON(w, http.StatusOK, oauthex.AuthServerMeta{
		Issuer:                base,
		AuthorizationEndpoint: base + "/authorize",
		TokenEndpoint:         base + "/token",
		RegistrationEndpoint:  base + "/register",
		RevocationEndpoint:    base + "/revoke",
		JWKSURI:               base + "/jwks",

		ScopesSupported:                        usualScopes.Names(),
		ResponseTypesSupported:                 []string{"code"},
		ResponseModesSupported:                 []string{"query"},
		GrantTypesSupported:                    grantTypes,
		CodeChallengeMethodsSupported:          []string{"S256"},
		TokenEndpointAuthMethodsSupported:      authMethods,
		RevocationEndpointAuthMethodsSupported: authMethods,

		ClientIDMetadataDocumentSupported:          true,
		AuthorizationResponseIssParameterSupported: true,
	})
}

// jwks publishes the keys that a token in force can be signed with (RFC 7517).
func (s *Server) jwks(w http.ResponseWriter, _ *http.Request) error {
	var set struct {
		Keys []jwk `json:"keys"`
	}
	for _, key := range s.keys.current().verifying {
		set.Keys = append(set.Keys, key.jwk)
	}
	return writeJSON(w, http.StatusOK, set)
}
