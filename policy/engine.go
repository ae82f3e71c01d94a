// Package policy is the one gate between callers and Arcane. Every transport
// hands its calls to Engine.Call, which takes them through
//
//	parse → scope → prepare → rules → confirm → audit → run → check → mask → fit
package policy

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/arcane/mask"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/audit"
)

// Config is what an Engine works with.
type Config struct {
	// Arcane is nil when none is set up; then only help and jobs answer.
	Arcane *arcane.Client
	// Version is rarcane's own.
	Version    string
	DefaultEnv string

	// ReadOnly refuses every write, DryRun turns each into its preview, and
	// AllowDestructive skips confirmation and nothing else.
	ReadOnly, DryRun, AllowDestructive bool

	// Wait is how long a call runs before it becomes a job. Zero waits to the end.
	Wait time.Duration
	// Timeout bounds a call's whole work. Default one hour.
	Timeout time.Duration
	// MaxResponseBytes bounds a result. Zero is no bound.
	MaxResponseBytes int
	// RateLimit is calls a second for each caller, with RateBurst in hand. Zero is off.
	RateLimit float64
	RateBurst int

	// PolicyFile must exist, unless PolicyFileOptional. Empty means no rules.
	PolicyFile         string
	PolicyFileOptional bool
	AuditFile          string
	// StateDir holds project locks and history.
	StateDir string

	// Masker hides secrets; Arcane's key is added to it. Nil gives the default.
	Masker *mask.Masker
	// Credentials are what "secret:NAME" may stand for.
	Credentials map[string]Credential

	// TakesApprovals is set in a process that serves the approval routes. In any
	// other, a call that needs approval is refused.
	TakesApprovals bool
	// ApprovalWebhook is a URL that is told of each new request for approval.
	ApprovalWebhook auth.Secret

	Observer Observer
	Log      *zap.Logger
}

// An Observer is told how calls end. Its labels come from closed sets.
type Observer interface {
	// Call reports an operation's name, or "unknown", and "ok", "preview" or an error code.
	Call(operation, outcome string, elapsed time.Duration)
	// Decision reports "allowed", "confirmed" or "approved" for a write that
	// goes ahead, and the error code of any refusal.
	Decision(decision string)
}

// An Engine runs calls within the operator's limits. It is safe for concurrent use.
type Engine struct {
	cfg    Config
	rules  atomic.Pointer[rules]
	masker *mask.Masker
	audit  *audit.Log

	envs      environments
	limits    limits
	questions *questions
	approvals approvals
	jobs      *jobs
}

// New returns an Engine, or the policy file's faults. It contacts nothing and writes nothing.
func New(cfg Config) (*Engine, error) {
	cfg.Timeout = cmp.Or(cfg.Timeout, time.Hour)
	cfg.Log = cmp.Or(cfg.Log, zap.NewNop())
	e := &Engine{cfg: cfg, masker: cfg.Masker, audit: audit.New(cfg.AuditFile), questions: newQuestions(), jobs: newJobs()}
	if e.masker == nil {
		e.masker = mask.New(nil)
	}
	if cfg.Arcane != nil {
		for _, secret := range cfg.Arcane.Secrets() {
			e.masker = e.masker.With(secret.Reveal())
		}
	}
	if err := e.Reload(); err != nil {
		return nil, err
	}
	return e, nil
}

// Reload reads the policy file again. If that fails the old rules stay. A file
// that was there and has gone is a failure, not permission for everything.
func (e *Engine) Reload() error {
	current := e.rules.Load()
	loaded, err := loadRules(e.cfg.PolicyFile, e.cfg.PolicyFileOptional && (current == nil || !current.fromFile))
	if err == nil {
		e.rules.Store(loaded)
	}
	return err
}

// Call runs one call for a caller and returns compact JSON. Its error is a
// *Question, or else an *arcane.Error. Both results and errors are masked and
// within the size limit.
func (e *Engine) Call(ctx context.Context, who auth.Principal, call Call) ([]byte, error) {
	r := e.newRequest(who, call)
	if err := r.admit(); err != nil {
		return r.finish(nil, err)
	}
	if r.op.Local {
		return r.finish(r.perform(ctx))
	}
	return r.runAsJob(ctx)
}

// Operations returns those that the caller's scopes and rules allow.
func (e *Engine) Operations(who auth.Principal) []*catalog.Operation {
	r := e.newRequest(who, Call{})
	return slices.DeleteFunc(catalog.All(), func(op *catalog.Operation) bool { return r.refusal(op) != nil })
}

// Require returns a refusal unless the caller has a scope that the policy file leaves them.
func (e *Engine) Require(who auth.Principal, scope auth.Scopes) error {
	if !e.newRequest(who, Call{}).who.Scopes.Has(scope) {
		return lacksScope(who, scope)
	}
	return nil
}

// GrantedScopes returns the scopes that the policy file gives a caller, or none
// when it says nothing of them.
func (e *Engine) GrantedScopes(caller string) auth.Scopes {
	return e.rules.Load().forCaller(caller).scopes
}

// Wait returns how long a call may keep its client waiting, or zero for no limit.
func (e *Engine) Wait() time.Duration { return e.cfg.Wait }

// RunningJobs returns the number of writes and jobs under way.
func (e *Engine) RunningJobs() int { return e.jobs.count() }

// Drain refuses new writes and waits for those under way. When ctx ends first
// it cuts them off, records that their outcome is unknown, and returns an error.
func (e *Engine) Drain(ctx context.Context) error { return e.jobs.drain(ctx) }
