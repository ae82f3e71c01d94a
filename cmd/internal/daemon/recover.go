package daemon

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/state"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
)

// recoveryCaller is who the audit log names for what is put right after a process has died.
var recoveryCaller = auth.Principal{Name: "recovery", Scopes: auth.Read | auth.Write}

const (
	// recoveryInterval is how often a running server looks in the state folder for what another process has left.
	recoveryInterval = 5 * time.Second
	// recoveryPatience is how long after it is found a recovery is tried, which covers a
	// reboot in which Arcane comes up last. Later, someone may have dealt with it by hand.
	recoveryPatience = 10 * time.Minute
)

// A Recovery puts right what processes that have died left half done. What it
// cannot put right stays in the answer of status.
type Recovery struct {
	process Process
	engine  *policy.Engine
	// attempts has an entry for each environment in which something is left.
	attempts map[string]*attempt
	// seenTo has, for each environment, what was left at its last recovery. What is still
	// there needs a person, and no process tries it again until something new is left.
	seenTo     state.Folder[[]string]
	unreadable bool
}

type attempt struct {
	// left identifies what there was to put right.
	left       []string
	found, due time.Time
	refused    bool
}

// NewRecovery returns a Recovery that makes its calls through engine.
func (p Process) NewRecovery(engine *policy.Engine) *Recovery {
	seenTo := state.Folder[[]string]{Path: filepath.Join(p.Settings.StateDir, "recovered"), Version: 1, NoSync: true}
	return &Recovery{process: p, engine: engine, attempts: map[string]*attempt{}, seenTo: seenTo}
}

// recoverWork recovers now, and whenever another process dies, until ctx ends.
func (p Process) recoverWork(ctx context.Context, engine *policy.Engine) {
	recovery := p.NewRecovery(engine)
	for {
		recovery.Run(ctx, func(string) {})
		if !op.Sleep(ctx, recoveryInterval) {
			return
		}
	}
}

// Run calls system.recover in each environment that is due for it, and has tell say what it does.
// It asks nothing of Arcane when nothing is left. After a failure, the pauses grow.
func (r *Recovery) Run(ctx context.Context, tell func(sentence string)) {
	log := r.process.Log
	left, err := catalog.NeedsRecovery(r.process.Settings.StateDir)
	if err != nil && !r.unreadable {
		log.Error("cannot read what interrupted operations have left", zap.Error(err))
	}
	r.unreadable = err != nil
	for _, env := range slices.Sorted(maps.Keys(left)) {
		a := r.attemptAt(env, left[env])
		seen, _ := r.seenTo.Read(state.IDOf(env)) // There is none before the first recovery.
		if a.refused || time.Now().Before(a.due) || time.Since(a.found) > recoveryPatience || !hasNew(left[env], seen) {
			continue
		}
		tell("First putting right what an interrupted operation left in " + env + ".")
		result, err := r.recoverIn(ctx, env, tell)
		a.due = time.Now().Add(min(time.Since(a.found), time.Minute))
		if err != nil {
			a.refused = client.AsError(err).Code.IsRefusal()
			log.Warn("cannot put right what an interrupted operation left", zap.String("env", env), zap.Error(err))
			continue
		}
		log.Info("recovered from an interrupted operation", zap.String("env", env), zap.ByteString("result", result))
		if ctx.Err() == nil {
			_ = r.seenTo.Write(state.IDOf(env), left[env]) // At worst it is tried again.
		}
	}
}

// recoverIn calls system.recover, and then takes back each apply that it has found not to work. The rules judge that as any rollback.
func (r *Recovery) recoverIn(ctx context.Context, env string, tell func(string)) ([]byte, error) {
	recoverCall := policy.Call{Action: "system", Subaction: "recover", EnvID: env, Patient: true}
	result, failure := r.engine.Call(ctx, recoveryCaller, recoverCall)
	answer := result
	if failure != nil {
		answer = client.Encode(client.AsError(failure).Details)
	}
	var found struct {
		GoBack []client.NextCall `json:"goBack"`
	}
	_ = json.Unmarshal(answer, &found) // Status goes on showing what is not taken back.
	for _, back := range found.GoBack {
		params := op.Merge(back.Params, []byte(`{"confirm":true}`))
		call := policy.Call{Action: back.Action, Subaction: back.Subaction, EnvID: env, ID: back.ID, Params: params, Patient: true}
		if _, err := r.engine.Call(ctx, recoveryCaller, call); err != nil {
			r.process.Log.Error("cannot take back an interrupted change", zap.String("env", env), zap.String("project", call.ID), zap.Error(err))
			if client.Is(err, client.Conflict) { // If a write has come in meanwhile, the change may now be one to keep.
				_, _ = r.engine.Call(ctx, recoveryCaller, recoverCall)
			}
			continue
		}
		tell("The interrupted change of project " + call.ID + " has been taken back. What follows is about your own call.")
	}
	return result, failure
}

func hasNew(ids, known []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(known, id) })
}

// attemptAt begins afresh when something is left that was not before.
func (r *Recovery) attemptAt(env string, left []string) *attempt {
	a := r.attempts[env]
	if a == nil || hasNew(left, a.left) {
		a = &attempt{left: left, found: time.Now()}
		r.attempts[env] = a
	}
	return a
}
