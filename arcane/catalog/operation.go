// Package catalog declares every operation once. A declaration is the only
// source of an operation's validation, help, tool schema, CLI command,
// reference page and metric labels.
//
// Operations know Arcane and nothing of policy: a read returns data, and a
// write returns a Change for the engine to judge and run.
package catalog

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
)

// A Class says how much an operation can change.
type Class uint8

// The classes, mildest first. Destroy always needs confirmation.
const (
	Read Class = iota + 1
	Write
	Destroy
)

func (c Class) String() string { return [...]string{"", "read", "write", "destructive"}[c] }

// A Need says whether an operation takes an argument.
type Need uint8

// The needs. An Unused envId is ignored, since models send it everywhere; an
// Unused id is refused.
const (
	Unused Need = iota
	Optional
	Required
)

// An Operation is one thing that a caller can ask for.
type Operation struct {
	// Name is "action.subaction", or the action alone.
	Name    string
	Summary string
	Class   Class
	Env, ID Need
	// Kind is what the id names. It defaults to the action.
	Kind string
	// Route is the one that does the operation's own work, if one does.
	Route arcane.Route
	// Implies names the operations whose effect this one always has. A rule
	// that denies one of them denies this one.
	Implies []string
	// Gentle marks a write that stops, changes and removes nothing that exists,
	// and so may be aimed at a protected thing.
	Gentle bool
	// Local marks an operation that the engine answers without Arcane.
	Local bool
	// Rest says how to get what a truncated result left out, where the usual
	// advice does not fit.
	Rest    string
	Example Example

	// Params are the operation's own; Common are those of its kind.
	Params, Common []Param
	// Columns are the keys of a list's rows. Other operations have none.
	Columns []string

	descending bool // a list whose rows come in reverse order of their keys
	paramsType reflect.Type
	read       func(context.Context, *Session, *Input) (jsontext.Value, error)
	prepare    func(context.Context, *Session, *Input) (*Change, error)
}

// An Example is the id and params, as JSON, of a call that works.
type Example struct{ ID, Params string }

// Action returns the part of the name before the dot.
func (op *Operation) Action() string {
	action, _, _ := strings.Cut(op.Name, ".")
	return action
}

// Subaction returns the part of the name after the dot, if any.
func (op *Operation) Subaction() string {
	_, subaction, _ := strings.Cut(op.Name, ".")
	return subaction
}

// Read runs a read and returns its result, not yet masked.
func (op *Operation) Read(ctx context.Context, s *Session, in *Input) (jsontext.Value, error) {
	s.wantsRecords = in.Full || len(in.Fields) > 0
	return op.read(ctx, s, in)
}

// Prepare works out, by reading alone, what a write would do.
func (op *Operation) Prepare(ctx context.Context, s *Session, in *Input) (*Change, error) {
	return op.prepare(ctx, s, in)
}

// noParams is the params type of an operation that has none of its own.
type noParams struct{}

// read declares an operation that changes nothing. Its function returns a
// struct, or a detail when there is a record of Arcane's behind it.
func read[P any](op Operation, run func(ctx context.Context, s *Session, id string, p P) (any, error)) *Operation {
	op.Class = Read
	op.read = func(ctx context.Context, s *Session, in *Input) (jsontext.Value, error) {
		result, err := run(ctx, s, in.ID, *in.params.(*P))
		if err != nil {
			return nil, err
		}
		return present(s, in, result)
	}
	if op.Local {
		return declare[P](op, nil)
	}
	return declare[P](op, readParams)
}

// write declares an operation that changes something. Its Class defaults to Write.
func write[P any](op Operation, prepare func(ctx context.Context, s *Session, id string, p P) (*Change, error)) *Operation {
	op.Class = cmp.Or(op.Class, Write)
	op.prepare = func(ctx context.Context, s *Session, in *Input) (*Change, error) {
		return prepare(ctx, s, in.ID, *in.params.(*P))
	}
	return declare[P](op, writeParams)
}

func declare[P any](op Operation, common []Param) *Operation {
	op.Kind = cmp.Or(op.Kind, op.Action())
	op.paramsType = reflect.TypeFor[P]()
	op.Params, op.Common = paramsOf(op.paramsType), common
	return &op
}

// actions fixes the order in which the catalog is shown.
var actions = []string{
	"help", "status", "diagnose", "environment", "project", "container", "image", "network", "volume", "system",
	"image-update", "vulnerability", "registry", "gitops", "git-repository", "event", "job",
}

var (
	operations []*Operation
	byName     = map[string]*Operation{}
)

// register adds operations to the catalog. Each domain calls it once, from init.
func register(ops ...*Operation) {
	for _, op := range ops {
		byName[op.Name] = op
		after, _ := slices.BinarySearchFunc(operations, slices.Index(actions, op.Action())+1, func(other *Operation, rank int) int {
			return slices.Index(actions, other.Action()) - rank
		})
		operations = slices.Insert(operations, after, op)
	}
}

// All returns every operation, grouped by action.
func All() []*Operation { return slices.Clone(operations) }

// Endpoint returns the operation's route in d as "METHOD /path", without the
// query. It is empty where Arcane's OpenAPI document would have nothing to list.
func (op *Operation) Endpoint(d arcane.Dialect) string {
	endpoint, _, _ := strings.Cut(arcane.By[string](op.Route).In(d), "?")
	if strings.Contains(endpoint, "/ws/") {
		return ""
	}
	return endpoint
}

// Routes returns the distinct endpoints of every operation in d.
func Routes(d arcane.Dialect) []string {
	var endpoints []string
	for _, op := range operations {
		endpoints = append(endpoints, op.Endpoint(d))
	}
	return distinct(endpoints)
}

// onHost returns a route of an environment that Arcane 3 only moved to /agents.
func onHost(method, path string) arcane.Route { return renamed(method, path, path) }

// renamed returns a route of an environment whose path differs from Arcane 3 on.
func renamed(method, before, after string) arcane.Route {
	return arcane.Route{arcane.V1: method + " /environments/{env}" + before, arcane.V3: method + " /agents/{env}" + after}
}

// Named returns the operation with the given name, or nil.
func Named(name string) *Operation { return byName[name] }

// Find returns the operation that a call asks for.
func Find(action, subaction string) (*Operation, error) {
	if op := byName[strings.TrimSuffix(action+"."+subaction, ".")]; op != nil {
		return op, nil
	}
	if action == "elicit_name" || action == "scaffold_intent" {
		return nil, arcane.Errorf(arcane.Unsupported, "%s was a template demo and is gone", action).WithHint("Call help to see the operations.")
	}
	var subactions []string
	for _, op := range operations {
		if op.Action() == action {
			subactions = append(subactions, op.Subaction())
		}
	}
	valid := strings.Join(slices.DeleteFunc(slices.Clone(subactions), func(s string) bool { return s == "" }), ", ")
	switch {
	case subactions == nil:
		return nil, arcane.Errorf(arcane.UnknownAction, "there is no action %.64q", action).WithHint("Use one of: %s.", strings.Join(actions, ", "))
	case valid == "":
		return nil, arcane.Errorf(arcane.UnknownAction, "%s takes no subaction", action).WithHint("Leave subaction out.")
	case subaction == "":
		return nil, arcane.Errorf(arcane.UnknownAction, "%s needs a subaction", action).WithHint("Use one of: %s.", valid)
	}
	return nil, arcane.Errorf(arcane.UnknownAction, "%s has no subaction %.64q", action, subaction).WithHint("Use one of: %s.", valid)
}
