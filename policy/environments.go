package policy

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
)

const environmentsTTL = 30 * time.Second

// environments remembers the list, so that a read in a named environment costs
// one request. Writes never use it.
type environments struct {
	mu        sync.Mutex
	list      []catalog.Environment
	asked     time.Time
	forgotten time.Time
}

func (e *environments) recent() []catalog.Environment {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.asked) > environmentsTTL || !e.asked.After(e.forgotten) {
		return nil
	}
	return e.list
}

func (e *environments) forget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.forgotten = time.Now()
}

func (e *environments) fetch(ctx context.Context, from arcane.Reader) ([]catalog.Environment, error) {
	asked := time.Now()
	list, err := catalog.Environments(ctx, from)
	if err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.list, e.asked = list, asked
	}
	return list, err
}

func (r *request) Environments(ctx context.Context) ([]catalog.Environment, error) {
	all, err := r.engine.envs.fetch(ctx, r.engine.cfg.Arcane)
	return r.visible(all), err
}

func (r *request) visible(all []catalog.Environment) []catalog.Environment {
	return slices.DeleteFunc(slices.Clone(all), func(env catalog.Environment) bool { return !r.callerRules.Sees(env) })
}

// resolveEnv returns the environment that the step names, if the caller may use it.
func (s *step) resolveEnv(ctx context.Context) (catalog.Environment, error) {
	local := catalog.Environment{ID: arcane.LocalEnv, Enabled: true}
	if (s.envRef == "default" || s.envRef == local.ID) && s.callerRules.Sees(local) {
		return local, nil
	}
	if s.op.Class == catalog.Read {
		if env, err := catalog.PickEnvironment(s.envRef, s.visible(s.engine.envs.recent())); err == nil {
			return env, nil
		}
	}
	all, err := s.engine.envs.fetch(ctx, s.client())
	if err != nil {
		return catalog.Environment{}, err
	}
	env, err := catalog.PickEnvironment(s.envRef, s.visible(all))
	if arcane.Is(err, arcane.NotFound) {
		if _, hiddenErr := catalog.PickEnvironment(s.envRef, all); hiddenErr == nil {
			return env, s.callerRules.Outside(s.envRef).Err()
		}
	}
	return env, err
}
