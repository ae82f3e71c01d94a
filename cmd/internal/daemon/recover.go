package daemon

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy"
)

// recoveryCaller is who the audit log names for what is put right at a start.
var recoveryCaller = auth.Principal{Name: "recovery", Scopes: auth.Read | auth.Write}

// recoveryPatience is how long after a start recovery is tried, which covers a
// reboot in which Arcane comes up last. Later, someone may have dealt with it by hand.
const recoveryPatience = 10 * time.Minute

// recoverWork starts what an interrupted backup left stopped, and removes its helpers.
// What it cannot put right stays in the answer of status.
func (p Process) recoverWork(ctx context.Context, engine *policy.Engine) {
	began := time.Now()
	for pause := 2 * time.Second; time.Since(began) < recoveryPatience; pause = min(2*pause, time.Minute) {
		envs, err := catalog.NeedsRecovery(p.Settings.StateDir)
		if err != nil {
			p.Log.Error("cannot read the journal of work", zap.Error(err))
		}
		again := false
		for _, env := range envs {
			result, err := engine.Call(ctx, recoveryCaller, policy.Call{Action: "system", Subaction: "recover", EnvID: env, Patient: true})
			if err != nil {
				again = again || !arcane.AsError(err).Code.IsRefusal()
				p.Log.Warn("cannot put right what an interrupted operation left", zap.String("env", env), zap.Error(err))
			} else {
				p.Log.Info("recovered from an interrupted operation", zap.String("env", env), zap.ByteString("result", result))
			}
		}
		if !again {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
