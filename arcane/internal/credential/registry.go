package credential

import (
	"context"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/registryclient"
)

// ListRegistriesRoute lists the registries that Arcane has credentials for.
var ListRegistriesRoute = arcane.Route{arcane.V1: "GET /container-registries", arcane.V3: "GET /registries"}

// RegistryLogin returns the declared secret that may go to a registry, or an anonymous
// login. The user is the one that Arcane has for it, unless the secret is USER:TOKEN.
func RegistryLogin(ctx context.Context, s *op.Session, host string) (registryclient.Login, error) {
	secret, err := s.Engine.SecretFor(host)
	if secret == "" {
		return registryclient.Login{}, err
	}
	if user, token, found := strings.Cut(secret, ":"); found {
		return registryclient.Login{User: user, Password: token}, nil
	}
	registries, err := op.GetAll[struct {
		URL      string `json:"url"`
		Username string `json:"username"`
	}](ctx, s.Arcane, ListRegistriesRoute.At(""))
	for _, registry := range registries {
		if AddressOf(registry.URL).Host == strings.ToLower(host) && registry.Username != "" {
			return registryclient.Login{User: registry.Username, Password: secret}, nil
		}
	}
	return registryclient.Login{User: "rarcane", Password: secret}, err // Registries that go by the token take any user.
}
