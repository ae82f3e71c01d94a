package project

import (
	"context"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
)

var globalVariablesRoute = client.Route{client.V1: "GET /environments/{env}/templates/variables", client.V2: "GET /variables"}

// ArcaneVariables returns the names that Arcane may fill in where .env lacks them: its global variables, and those of its
// own container. What cannot be read, as with a key that may not, is left out, so that a caller finds an edit too many.
func ArcaneVariables(ctx context.Context, s *op.Session) (names []string) {
	globals, _ := client.Get[[]struct {
		Key string `json:"key"`
	}](ctx, s.Arcane, globalVariablesRoute.At(s.Env.ID))
	for _, variable := range globals {
		names = append(names, variable.Key)
	}
	all, _ := inventory.AllContainers(ctx, s)
	arcanes, _ := inventory.Inspect(ctx, s, Host{Containers: all}.arcanesOf(s))
	for _, c := range arcanes {
		for _, entry := range c.Config.Env {
			name, _, _ := strings.Cut(entry, "=")
			names = append(names, name)
		}
	}
	return names
}
