package policy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
)

func (r *request) visible(all []catalog.Environment) []catalog.Environment {
	return slices.DeleteFunc(slices.Clone(all), func(env catalog.Environment) bool { return !r.callerRules.Sees(env) })
}

// resolveEnv returns the environment that the step names, if the caller may use it.
func (s *step) resolveEnv(ctx context.Context) (catalog.Environment, error) {
	local := catalog.Environment{ID: arcane.LocalEnv, Enabled: true, Server: s.server.name}
	if (s.envRef == "default" || s.envRef == local.ID) && s.callerRules.Sees(local) {
		return local, nil
	}
	if s.op.Class == catalog.Read {
		if env, err := catalog.PickEnvironment(s.envRef, s.visible(s.server.recentEnvironments())); err == nil {
			return env, nil
		}
	}
	all, err := s.server.fetchEnvironments(ctx)
	if err != nil {
		return s.env, err
	}
	env, err := catalog.PickEnvironment(s.envRef, s.visible(all))
	if err == nil {
		return env, nil
	}
	if !arcane.Is(err, arcane.NotFound) {
		return s.env, err
	}
	if _, hiddenErr := catalog.PickEnvironment(s.envRef, all); hiddenErr == nil {
		return s.env, s.callerRules.Outside(s.envRef).Err()
	}
	if s.engine.isFleet() {
		missing := arcane.AsError(err)
		missing = missing.Suggest(`An environment of another server is written "SERVER/NAME"; the servers are `+strings.Join(s.engine.Servers(), ", ")+".",
			arcane.Next("environment.list", ""))
		missing.Message += " on server " + s.server.publicName()
		return s.env, missing
	}
	return s.env, err
}

// A callerOn is the caller as they stand on one server.
type callerOn struct {
	*request
	server *server
	// fleet is set in a call that covers several servers.
	fleet *fleet
}

// An operation sees the engine as a callerOn. The interface documents the methods.
var _ catalog.Caller = callerOn{}

func (c callerOn) Environments(ctx context.Context) ([]catalog.Environment, error) {
	if c.fleet != nil {
		envs, err := c.fleet.Roster(ctx, c.server.name)
		if err != nil {
			return nil, err
		}
		return envs, nil
	}
	all, err := c.server.fetchEnvironments(ctx)
	return c.visible(all), err
}

// A fleet is the servers as one step sees them. The interface catalog.Fleet documents the methods.
type fleet struct {
	*step
	// rosters maps a server's name to the one function that asks it during this step.
	rosters sync.Map
}

// sessionFleet returns the fleet, which is nil with one server, and the caller on the step's server.
func (s *step) sessionFleet() (catalog.Fleet, catalog.Caller) {
	if !s.engine.isFleet() {
		return nil, callerOn{request: s.request, server: s.server}
	}
	f := &fleet{step: s}
	_, caller := f.On(s.server.name)
	return f, caller
}

func (f *fleet) Span() (names []string) {
	for _, each := range f.span {
		names = append(names, each.name)
	}
	if names == nil {
		return []string{f.server.name}
	}
	return names
}

func (f *fleet) named(name string) *server {
	return f.engine.serverNamed(cmp.Or(name, catalog.FirstServer))
}

func (f *fleet) On(name string) (arcane.Reader, catalog.Caller) {
	caller := callerOn{request: f.request, server: f.named(name)}
	if len(f.span) > 1 {
		caller.fleet = f
	}
	return caller.server.client, caller
}

func (f *fleet) ServerOf(ref string) string {
	named, _ := f.engine.splitRef(ref)
	return cmp.Or(named, f.engine.servers[0]).name
}

func (f *fleet) Roster(ctx context.Context, name string) ([]catalog.Environment, error) {
	ask, _ := f.rosters.LoadOrStore(name, sync.OnceValues(func() ([]catalog.Environment, error) { return f.named(name).roster(ctx) }))
	all, err := ask.(func() ([]catalog.Environment, error))()
	envs := f.visible(all)
	if err != nil && len(envs) == 0 {
		// Nothing is known of the server, and yet its failure must be shown somewhere.
		envs = []catalog.Environment{{ID: arcane.LocalEnv, Enabled: true, Server: name}}
	}
	return envs, err
}
