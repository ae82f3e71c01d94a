package project

import (
	"context"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/inventory"
)

var globalVariablesRoute = client.Route{client.V1: "GET /environments/{env}/templates/variables", client.V2: "GET /variables"}

// Inherited returns Arcane's global variables, and those of its own container. What cannot be
// read, as with a key that may not, is left out, so that a caller finds an edit too many.
func (st *Stack) Inherited(ctx context.Context) compose.Inherited {
	s, in := st.Session, compose.Inherited{Values: map[string]string{}}
	globals, _ := client.Get[[]struct {
		Key      string   `json:"key"`
		Value    string   `json:"value"`
		IsSecret bool     `json:"isSecret"`
		OnlyOn   []string `json:"environmentIds"`
	}](ctx, s.Arcane, globalVariablesRoute.At(s.Env.ID))
	add := func(name, value string, isSure bool) {
		if _, again := in.Values[name]; again || !isSure {
			in.Hidden = append(in.Hidden, name)
		}
		in.Values[name] = value
	}
	for _, variable := range globals {
		add(variable.Key, variable.Value, !variable.IsSecret && len(variable.OnlyOn) == 0)
	}
	arcanes, _ := inventory.Inspect(ctx, s, st.Host.arcanesOf(s))
	for _, c := range arcanes {
		for _, entry := range c.Config.Env {
			name, value, _ := strings.Cut(entry, "=")
			add(name, value, st.Dialect == client.V1) // Later versions pass on only some.
		}
	}
	shares, _ := inventory.ArcaneSetting(ctx, s, "autoInjectEnv")
	in.MayShareDotEnv = shares != "false"
	return in
}
