package policy

import (
	"context"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/policy/internal/fleet"
)

// A Server is an Arcane beside the first. Its name must pass catalog.CheckServerName.
type Server struct {
	Name   string
	Arcane *arcane.Client
}

// Servers returns the names of the servers, or nothing when there is only one.
func (e *Engine) Servers() []string { return e.servers.Names() }

// A callerOnServer is the caller as an operation on one server sees them.
type callerOnServer struct {
	*request
	environments fleet.Environments
}

func (c callerOnServer) Environments(ctx context.Context) ([]catalog.Environment, error) {
	return c.environments(ctx)
}

func (r *request) onServer(environments fleet.Environments) catalog.Caller {
	return callerOnServer{r, environments}
}

// route finds the step's server, and returns the call without any server's name in it.
func (s *step) route(call Call) (_ Call, err error) {
	given := fleet.Arguments{EnvID: call.EnvID, ID: call.ID, Params: call.Params}
	s.way, err = s.engine.servers.Route(s.op, given, s.engine.cfg.DefaultEnv, s.callerRules)
	call.EnvID, call.ID, call.Params = s.way.EnvID, s.way.ID, s.way.Params
	return call, err
}

func (s *step) checkServer() error { return s.way.Check() }
