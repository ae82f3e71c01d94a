package policy

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/arcane/mask"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/audit"
)

// A request is one call on its way through the engine.
type request struct {
	engine *Engine
	who    auth.Principal
	call   Call
	start  time.Time
	// The rules are those in force when the call came, so that a reload cannot
	// judge half of it by each file.
	rules *rules
	own   *callerRules

	op     *catalog.Operation
	in     *catalog.Input
	envRef string
	env    catalog.Environment
	change *catalog.Change
	job    *job

	auditID   string // set once the intent is on disk
	confirmed string
	unaudited bool

	mu     sync.Mutex // operations reach what follows from several goroutines
	masker *mask.Masker
	locks  map[string]*flock.Flock
}

func (e *Engine) newRequest(who auth.Principal, call Call) *request {
	r := &request{engine: e, who: who, call: call, start: time.Now(), rules: e.rules.Load(), masker: e.masker}
	r.own = r.rules.forCaller(who.Name)
	r.who.Scopes = r.own.narrow(who.Scopes)
	return r
}

// admit makes every check that needs nothing from Arcane.
func (r *request) admit() error {
	cfg := &r.engine.cfg
	op, err := r.call.Operation()
	r.op = op
	if limited := r.throttle(); limited != nil {
		return limited
	}
	if err != nil {
		return err
	}
	if r.in, err = op.Parse(r.call.id(), r.call.Params); err != nil {
		return err
	}
	if op.Env != catalog.Unused {
		r.envRef = strings.TrimSpace(r.call.EnvID)
	}
	if op.Env == catalog.Required {
		r.envRef = cmp.Or(r.envRef, cfg.DefaultEnv)
	}
	if err := r.refusal(op); err != nil {
		return err
	}
	if r.in.Reveal && !r.who.Scopes.Has(auth.Secrets) {
		return lacksScope(r.who, auth.Secrets).WithHint("Call again without params.reveal. To change a file, use params.edits or params.env; hidden values are kept.")
	}
	if err := op.CheckEnv(r.envRef); err != nil {
		return err
	}
	if tool := r.call.Tool; tool != 0 && op.Class > tool {
		return wrongTool(op.Name, op.Class)
	}
	if !op.Local && cfg.Arcane == nil {
		return arcane.Errorf(arcane.ConnectionFailed, "no Arcane is set up").WithHint("The operator should run rarcane init, or set RARCANE_API_URL and RARCANE_API_KEY_FILE.")
	}
	return nil
}

var errReadOnly = arcane.Errorf(arcane.WriteDisabled, "rarcane is in read-only mode").
	WithHint("Only the operator can change that, with RARCANE_READ_ONLY.").With("rule", "RARCANE_READ_ONLY")

// refusal returns why the caller may not use op on any target, or nil.
func (r *request) refusal(op *catalog.Operation) error {
	if op.Class != catalog.Read && r.engine.cfg.ReadOnly {
		return errReadOnly
	}
	if need := scopeFor(op); !r.who.Scopes.Has(need) {
		return lacksScope(r.who, need)
	}
	return r.own.judgeOperation(op, true).err()
}

func lacksScope(who auth.Principal, need auth.Scopes) *arcane.Error {
	return arcane.Errorf(arcane.Forbidden, "%s lacks the scope %s", who.Name, need).
		WithHint("Ask the operator for a token with that scope; help lists what you may do.").With("rule", "scope "+need.String())
}

func wrongTool(what string, class catalog.Class) error {
	tool := "arcane_write"
	if class == catalog.Destroy {
		tool = "arcane_destroy"
	}
	return arcane.Errorf(arcane.Forbidden, "%s is more than this tool may do", what).WithHint("Make the same call with the tool %s.", tool)
}

// perform runs an admitted call.
func (r *request) perform(ctx context.Context) (result jsontext.Value, err error) {
	defer r.unlock()
	defer func() {
		if cause := recover(); cause != nil {
			r.engine.cfg.Log.Error("an operation panicked", zap.String("operation", r.op.Name), zap.String("cause", r.mask().Text(fmt.Sprint(cause))), zap.Stack("stack"))
			result, err = nil, fmt.Errorf("%s failed inside rarcane; the daemon's log has the details", r.op.Name)
		}
	}()
	session, err := r.session(ctx)
	switch {
	case err != nil:
		return nil, err
	case r.op.Class != catalog.Read:
		return r.write(ctx, session)
	case r.in.Reveal:
		if err := r.engine.audit.Append(r.entry(audit.Reveal)); err != nil {
			return nil, r.cannotAudit(arcane.Forbidden, err)
		}
		session.Mask = nil
	}
	return r.op.Read(ctx, session, r.in)
}

func (r *request) session(ctx context.Context) (*catalog.Session, error) {
	cfg := &r.engine.cfg
	if r.envRef != "" && r.envRef != "all" {
		var err error
		if r.env, err = r.resolveEnv(ctx); err != nil {
			return nil, err
		}
	}
	return &catalog.Session{Arcane: cfg.Arcane, Env: r.env, Mask: r.engine.masker, Budget: cfg.MaxResponseBytes, StateDir: cfg.StateDir, Caller: r}, nil
}

// previews reports whether the call is a write that only says what it would do.
func (r *request) previews() bool { return r.in.DryRun || r.engine.cfg.DryRun }

// writes reports whether the call may change something.
func (r *request) writes() bool { return r.in != nil && r.op.Class != catalog.Read && !r.previews() }
