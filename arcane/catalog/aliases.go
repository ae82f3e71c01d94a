package catalog

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// The types through which an engine runs operations. Package
// arcane/internal/op documents each.
type (
	// An Operation is one thing that a caller can ask for.
	Operation = op.Operation
	// A Class says how much an operation can change.
	Class = op.Class
	// A Need says whether an operation takes an argument.
	Need = op.Need
	// A Param is one key of a call's params.
	Param = op.Param
	// An Example is the id and params of a call that works.
	Example = op.Example
	// An Input is a call's arguments, checked against its operation.
	Input = op.Input
	// A Session is what one call may use.
	Session = op.Session
	// A Caller is the engine, bound to whoever made the call.
	Caller = op.Caller
	// Self describes the daemon and the caller.
	Self = op.Self
	// A Job is a call that goes on in the background.
	Job = op.Job
	// A Change is a prepared write.
	Change = op.Change
	// An Effect is a part of a change that amounts to another operation.
	Effect = op.Effect
	// A Target is a thing that a change acts on.
	Target = op.Target
	// An Environment is a Docker host that Arcane manages.
	Environment = op.Environment
	// A Place is a server and one of its environments.
	Place = op.Place
	// A Fleet is the several Arcane servers that one call may use.
	Fleet = op.Fleet
	// A Kind is a sort of thing that a change can act on.
	Kind = op.Kind
	// A Decision is how a request for approval stands.
	Decision = op.Decision
	// A PlanRequest asks the engine to run several calls on one consent.
	PlanRequest = op.PlanRequest
	// A PlanSummary is a plan's row in a list.
	PlanSummary = op.PlanSummary
)

// The kinds that an engine treats in a way of their own.
const (
	KindContainer      = op.KindContainer
	KindProject        = op.KindProject
	KindVolume         = op.KindVolume
	KindNetwork        = op.KindNetwork
	KindImage          = op.KindImage
	KindSync           = op.KindSync
	KindRepository     = op.KindRepository
	KindRegistry       = op.KindRegistry
	KindEnvironment    = op.KindEnvironment
	KindVulnerability  = op.KindVulnerability
	KindIgnoredFinding = op.KindIgnoredFinding
)

// KindNamed returns the kind that a Target's Kind names, or zero if there is none.
func KindNamed(name string) Kind { return op.KindNamed(name) }

// The classes, mildest first. Destroy always needs confirmation.
const (
	Read    = op.Read
	Write   = op.Write
	Destroy = op.Destroy
)

// The needs.
const (
	Unused   = op.Unused
	Optional = op.Optional
	Required = op.Required
)

// FirstServer is the name by which callers may mean the first server.
const FirstServer = op.FirstServer

// CheckServerName returns why a further server cannot have a name, or nil.
func CheckServerName(name string) error { return op.CheckServerName(name) }

// Truncated ends a text that was cut to fit a result.
const Truncated = op.Truncated

// Environments reads every environment: the local one, then the rest by name.
func Environments(ctx context.Context, from arcane.Reader) ([]Environment, error) {
	return op.Environments(ctx, from)
}

// PickEnvironment returns the one of envs that ref names.
func PickEnvironment(ref string, envs []Environment) (Environment, error) {
	return op.PickEnvironment(ref, envs)
}

// Unmarshal decodes what a model wrote: strict about keys, and forgiving about types.
func Unmarshal(doc []byte, out any) error { return op.Unmarshal(doc, out) }

// Merge returns one JSON object with the members of each, in order.
func Merge(objects ...jsontext.Value) jsontext.Value {
	merged := jsontext.Value{'{'}
	for _, object := range objects {
		if len(object) <= 2 || object[0] != '{' {
			continue
		}
		if len(merged) > 1 {
			merged = append(merged, ',')
		}
		merged = append(merged, object[1:len(object)-1]...)
	}
	return append(merged, '}')
}
