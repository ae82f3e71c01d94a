package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
)

func (r Route) visible(envs []catalog.Environment) []catalog.Environment {
	return slices.DeleteFunc(slices.Clone(envs), func(env catalog.Environment) bool { return !r.caller.Sees(env) })
}

// Environment returns the one that the call names, if the caller may use it. For
// a call that names none, or all, only its Server is set.
func (r Route) Environment(ctx context.Context) (catalog.Environment, error) {
	if r.EnvID == "" || r.EnvID == "all" {
		return catalog.Environment{Server: r.Server.Name}, nil
	}
	local := catalog.Environment{ID: arcane.LocalEnv, Enabled: true, Server: r.Server.Name}
	if (r.EnvID == "default" || r.EnvID == local.ID) && r.caller.Sees(local) {
		return local, nil
	}
	if r.op.Class == catalog.Read {
		if env, err := catalog.PickEnvironment(r.EnvID, r.visible(r.Server.recent())); err == nil {
			return env, nil
		}
	}
	envs, err := r.Server.fetch(ctx)
	if err != nil {
		return catalog.Environment{}, err
	}
	env, err := catalog.PickEnvironment(r.EnvID, r.visible(envs))
	if !arcane.Is(err, arcane.NotFound) {
		return env, err
	}
	if _, hiddenErr := catalog.PickEnvironment(r.EnvID, envs); hiddenErr == nil {
		return env, r.caller.Outside(r.Ref()).Err()
	}
	if !r.all.areSeveral() {
		return env, err
	}
	missing := arcane.AsError(err).Suggest(
		`An environment of another server is written "SERVER/NAME"; the servers are `+strings.Join(r.all.Names(), ", ")+".", arcane.Next("environment.list", ""))
	missing.Message += " on server " + r.Server.publicName()
	return env, missing
}
