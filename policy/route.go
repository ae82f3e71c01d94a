package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
)

// This file decides which of several servers a step goes to.

// route finds the step's server, and returns the call without any server's name
// in it. A call may name its server in envId, in params.server, or in the id of
// an environment, and these must agree.
func (s *step) route(call Call) (Call, error) {
	e := s.engine
	s.server = e.servers[0]
	call.EnvID = strings.TrimSpace(call.EnvID)
	if s.op.Env == catalog.Required && (!e.isFleet() || !hasServerParam(call)) {
		call.EnvID = cmp.Or(call.EnvID, e.cfg.DefaultEnv)
	}
	if !e.isFleet() {
		return call, nil
	}

	var inEnvID, inID *server
	inEnvID, call.EnvID = e.splitRef(call.EnvID)
	if s.op.Kind == catalog.KindEnvironment.String() {
		inID, call.ID = e.splitRef(strings.TrimSpace(call.ID))
	}
	inParams, err := e.takeServerParam(&call)
	if err != nil {
		return call, err
	}
	named := cmp.Or(inEnvID, inID, inParams)
	for _, other := range []*server{inID, inParams} {
		if other != nil && other != named {
			return call, arcane.Errorf(arcane.InvalidParams, "the call names two servers, %s and %s", named.publicName(), other.publicName()).
				WithHint("Name one, as envId SERVER/NAME or as params.server.")
		}
	}
	if named != nil {
		s.server, s.env.Server = named, named.name
		return call, nil
	}

	saysAll := call.EnvID == "all" && s.op.Env != catalog.Unused
	if saysAll && s.op.Class != catalog.Read {
		return call, arcane.Errorf(arcane.InvalidParams, "a write reaches one server, and this call names none").
			WithHint("Make it once for each, with envId %s/all.", strings.Join(e.Servers(), "/all, then "))
	}
	s.coversServers = s.op.Class == catalog.Read && (saysAll || call.EnvID == "" && s.op.Env == catalog.Optional || s.op.CoversServers)
	return call, nil
}

// paramsOf returns a call's params, or nil if they are malformed, which the operation will report.
func paramsOf(call Call) (params map[string]jsontext.Value) {
	if catalog.Unmarshal(call.Params, &params) != nil {
		return nil
	}
	return params
}

func hasServerParam(call Call) bool { return gjson.ParseBytes(paramsOf(call)["server"]).String() != "" }

// takeServerParam removes params.server from the call, and returns the server that it names, if any.
func (e *Engine) takeServerParam(call *Call) (*server, error) {
	params := paramsOf(*call)
	given, ok := params["server"]
	if !ok {
		return nil, nil
	}
	delete(params, "server")
	call.Params = arcane.Encode(params)
	name := strings.TrimSpace(gjson.ParseBytes(given).String())
	named := e.serverNamed(name)
	if named == nil && name != "" {
		return nil, arcane.Errorf(arcane.NotFound, "there is no server %.64q", name).WithHint("Give params.server one of: %s.", strings.Join(e.Servers(), ", "))
	}
	return named, nil
}

// mayReach reports whether the rules give the caller any environment on a server.
func (r *request) mayReach(sv *server) bool {
	refs, limited := r.callerRules.Environments()
	return !limited || !r.engine.isFleet() || slices.ContainsFunc(refs, func(ref string) bool {
		named, _ := r.engine.splitRef(ref)
		return cmp.Or(named, r.engine.servers[0]) == sv
	})
}

// checkServer refuses a server on which the caller has no environment. It settles
// which servers a step covers that names none.
func (s *step) checkServer() error {
	if s.coversServers {
		if s.span = slices.DeleteFunc(slices.Clone(s.engine.servers), func(sv *server) bool { return !s.mayReach(sv) }); len(s.span) > 0 {
			s.server, s.env.Server = s.span[0], s.span[0].name
		}
	}
	// A plan goes nowhere itself, and each of its steps is checked.
	if s.op.Local && s.op.Env == catalog.Unused || s.op.Action() == "plan" || s.mayReach(s.server) {
		return nil
	}
	return s.callerRules.Outside("server " + s.server.publicName()).Err()
}

// checkTargets refuses a change that strays from the step's server. Its requests
// would go to the step's server all the same, and there act on something else.
func (s *step) checkTargets(change *catalog.Change) error {
	targets := slices.Clone(change.Targets)
	for _, effect := range change.Effects {
		targets = append(targets, effect.Targets...)
	}
	if slices.ContainsFunc(targets, func(t catalog.Target) bool { return t.Env.ID != "" && t.Env.Server != s.server.name }) {
		return s.internalFault()
	}
	return nil
}
