package catalog

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/mask"
)

// A Session is what one call may use. It cannot write: only a Change's Run,
// once the engine has allowed it, is handed a Writer.
type Session struct {
	Arcane arcane.Reader
	// Env is the environment that the call names. It is zero when the call names
	// none, or all.
	Env Environment
	// Mask hides secrets, and is nil under params.reveal. The engine masks every
	// result, so an operation needs it only to search or edit masked text.
	Mask *mask.Masker
	// Budget is the most bytes that a result may have, or zero for any number.
	Budget int
	// StateDir is the folder for what must outlive the process.
	StateDir string
	Caller   Caller

	wantsRecords bool
	// caveat is what a list must say about its rows.
	caveat string
}

// in returns a session like s in another environment.
func (s *Session) in(env Environment) *Session {
	other := *s
	other.Env = env
	return &other
}

// target returns a target in the session's environment.
func (s *Session) target(kind, id, name, project string) Target {
	return Target{Env: s.Env, Kind: kind, ID: id, Name: name, Project: project}
}

// A Caller is the engine, bound to whoever made the call. It is safe for
// concurrent use.
type Caller interface {
	// Allow returns the refusal that the caller would get for an operation,
	// whatever its target. An operation made of others asks before each part.
	Allow(operation string) error
	// Sees reports whether the caller may see an environment.
	Sees(env Environment) bool
	// Environments returns, freshly read, those that the caller may see.
	Environments(ctx context.Context) ([]Environment, error)
	// Protected reports whether a target is protected. A bulk change leaves
	// such a target out and says so; any other is refused by the engine.
	Protected(target Target) bool
	// Hold takes a project's lock until the call ends. The engine holds the
	// project of every target; a write that must not act on stale files asks
	// sooner, before it reads them. In a read or a preview it does nothing.
	Hold(ctx context.Context, env Environment, project string) error
	// Credential returns the value behind "secret:NAME" if it may go to host.
	Credential(reference, host string) (string, error)
	// Hide masks the secrets among these KEY=VALUE entries wherever the call's
	// result, error or output repeats them.
	Hide(env []string)
	// Revision returns a keyed digest, which cannot be used to guess the texts.
	Revision(texts ...string) string

	// Self describes the daemon and the caller.
	Self() Self
	// Jobs returns the caller's own jobs.
	Jobs() []Job
	// Wait returns the outcome of one of the caller's jobs, or its progress after
	// the timeout. A timeout of zero is the engine's wait.
	Wait(ctx context.Context, job string, timeout time.Duration) (jsontext.Value, error)
}

// A Target is a thing that a change acts on, as Arcane has just described it.
type Target struct {
	// Env is zero for a thing that belongs to no environment.
	Env  Environment `json:"-"`
	Kind string      `json:"kind"`
	// ID is empty for a thing that does not exist yet.
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
	// Project is the Compose project that the thing is, or belongs to.
	Project string `json:"project,omitempty"`
	// Arcane marks Arcane's own containers, which are always protected.
	Arcane bool `json:"-"`
}

// An Effect is a part of a change that amounts to another operation.
type Effect struct {
	Operation string
	Targets   []Target
	// Extra marks an effect beyond the operation's own job, such as removing a
	// project's volumes. An allow list must then name that operation too.
	Extra bool
}

// A Change is a prepared write. The engine judges, confirms, audits and runs
// the same value, so Run must act on the ids in it and look no name up again.
type Change struct {
	// Targets are what the operation itself acts on or mounts.
	Targets []Target
	Effects []Effect
	// Risks are reasons to confirm that no effect shows, such as dropping a masked value.
	Risks []string
	// HostAccess names the host-level settings that the change adds.
	HostAccess []string
	// Unjudged says why host access cannot be judged, if it cannot.
	Unjudged string
	// Basis names the files that the change acts on and no argument shows, so
	// that an approval lapses when they change.
	Basis string

	// Preview is a struct that says by name what would happen.
	Preview any
	// Requests are the writes that Run would send if all goes well.
	Requests []arcane.Request
	// Settle is the call, from nextCall, that tells whether a write with an
	// unknown outcome happened.
	Settle string

	// Run makes the change and returns a struct with no "status" key. It is
	// detached from the request that asked for it.
	Run func(ctx context.Context, w *arcane.Writer) (any, error)
}

// send returns the Run of a change that is one request and has result to show.
func send(req arcane.Request, result any) func(context.Context, *arcane.Writer) (any, error) {
	return func(ctx context.Context, w *arcane.Writer) (any, error) {
		_, err := w.Send(ctx, req)
		return result, err
	}
}

// sendFor makes a write and returns the data in Arcane's reply.
func sendFor[T any](ctx context.Context, w *arcane.Writer, req arcane.Request) (data T, err error) {
	reply, err := w.Send(ctx, req)
	if err != nil {
		return data, err
	}
	if err := reply.Decode(&data); err != nil {
		return data, arcane.Errorf(arcane.OutcomeUnknown, "the write was sent, but %s", arcane.AsError(err).Message).WithHint("It may have run.")
	}
	return data, nil
}

// single returns a change that is one request, and whose preview is also its result.
func single(target Target, req arcane.Request, shown any, settle string) *Change {
	return &Change{Targets: []Target{target}, Preview: shown, Requests: []arcane.Request{req}, Settle: settle, Run: send(req, shown)}
}

// A named is the least that a preview or a result can say.
type named struct {
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
}

// ifSet is the argument of a query parameter that is left out when it is false.
func ifSet(set bool) string {
	if set {
		return "true"
	}
	return ""
}

// nextCall writes a call for a hint, as in "container.logs id=web envId=nas".
func (s *Session) nextCall(operation, id string) string {
	if id != "" {
		operation += " id=" + id
	}
	if s.Env.ID != "" {
		operation += " envId=" + s.Env.Ref()
	}
	return operation
}
