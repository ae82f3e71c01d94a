package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/policy"
)

var operator = auth.Principal{Name: auth.CLI, Scopes: auth.Read | auth.Write | auth.Secrets}

// engineConfig is the CLI's: it waits to the end, and cuts no result.
func (a *app) engineConfig(s *config.Settings, log *zap.Logger) policy.Config {
	e := s.Engine
	return policy.Config{
		Version: a.version, DefaultEnv: e.DefaultEnv, Timeout: e.WriteTimeout,
		ReadOnly: e.ReadOnly, DryRun: e.DryRun, AllowDestructive: e.AllowDestructive,
		PolicyFile: s.PolicyFile, PolicyFileOptional: s.PolicyOptional(), AuditFile: s.AuditFile, StateDir: s.StateDir,
		Masker: newMasker(s), Credentials: s.Credentials, Log: log,
	}
}

// mcpEngineConfig adds the limits that models and their clients need.
func (a *app) mcpEngineConfig(s *config.Settings, log *zap.Logger) policy.Config {
	cfg, e := a.engineConfig(s, log), s.Engine
	cfg.Wait, cfg.MaxResponseBytes, cfg.RateLimit, cfg.RateBurst = e.Wait, e.MaxResponse, float64(e.RateLimit), e.RateBurst
	return cfg
}

func newEngine(api arcane.Config, cfg policy.Config) (engine *policy.Engine, err error) {
	if api.URL != "" {
		if cfg.Arcane, err = arcane.New(api); err != nil {
			return nil, err
		}
	}
	if engine, err = policy.New(cfg); err != nil {
		return nil, policyProblems(cfg.PolicyFile, err)
	}
	return engine, nil
}

// checkPolicy returns the faults of the policy file, if there is one.
func checkPolicy(s *config.Settings) config.Problems {
	if _, err := os.Lstat(s.PolicyFile); err != nil {
		return nil //nolint:nilerr // The settings have refused a named file that is missing.
	}
	return policyProblems(s.PolicyFile, policy.CheckFile(s.PolicyFile))
}

func policyProblems(file string, err error) (problems config.Problems) {
	if err == nil {
		return nil
	}
	for fault := range strings.SplitSeq(err.Error(), "\n") {
		problems = append(problems, config.Problem{
			Setting: file, Message: strings.TrimPrefix(fault, file+": "), Fix: "correct the file, and try it with `rarcane policy check`",
		})
	}
	return problems
}

// A localEngine runs the calls of one command, in this process.
type localEngine struct {
	*policy.Engine
	app      *app
	settings *config.Settings
}

func (a *app) openEngine(need config.Need) (*localEngine, error) {
	s, err := a.settings(need)
	if err != nil {
		return nil, err
	}
	return a.localEngine(s)
}

func (a *app) localEngine(s *config.Settings) (*localEngine, error) {
	engine, err := newEngine(s.API, a.engineConfig(s, newLogger(s, a.err).WithOptions(quiet(s))))
	return &localEngine{engine, a, s}, err
}

// quiet keeps the engine from logging what the command is about to say.
func quiet(s *config.Settings) zap.Option {
	if s.LogLevel == zap.DebugLevel {
		return zap.IncreaseLevel(zap.DebugLevel)
	}
	return zap.IncreaseLevel(max(s.LogLevel, zap.ErrorLevel))
}

// converse makes a call with a person at the terminal. Their yes is bound to the
// targets in the preview, so a prune cannot take what appeared while they read.
// It also returns the preview that they saw, if any.
func (e *localEngine) converse(ctx context.Context, call policy.Call) (result []byte, preview gjson.Result, err error) {
	a := e.app
	call.CanAsk = a.canAsk()
	for {
		result, err = e.call(ctx, call)
		question, asked := errors.AsType[*policy.Question](err)
		if call.Answer != nil && arcane.Is(err, arcane.ConfirmationRequired) {
			a.err.Say("Things have changed since that preview.")
			call.Answer = nil
			continue
		}
		if !asked {
			return result, preview, err
		}
		// The requests would push the targets off the screen. --dry-run shows them.
		preview = gjson.ParseBytes(question.Refusal.Details["preview"])
		a.err.Show(resultForPerson(preview, "requests"))
		a.err.Say("\n%s.", a.err.Wrap(paramsAsFlags(question.Refusal.Message), 0))
		if !a.agrees(ctx, "Go ahead?") {
			a.err.Say("Nothing was changed.")
			return nil, preview, exit(exitRefused)
		}
		call.Answer = &policy.Answer{State: question.State, Accepted: true, Text: "yes"}
	}
}

// call waits for a write even after Ctrl-C, since leaving would cut it off half done.
func (e *localEngine) call(ctx context.Context, call policy.Call) ([]byte, error) {
	progress := e.app.err.Progress(strings.Join([]string{call.Action, call.Subaction, call.ID}, " "))
	defer progress.Stop()
	call.Progress = progress.Set
	if call.NeededScopes().Has(auth.Write) {
		defer context.AfterFunc(ctx, func() {
			e.app.err.Say("\nWaiting for the write to finish. Ctrl-C again leaves it, with its outcome unknown.")
		})()
		ctx = context.WithoutCancel(ctx)
	}
	return e.Call(ctx, operator, call)
}

// daemonProblems adds the policy file's faults to those of the settings, so
// that one attempt shows them all.
func daemonProblems(s *config.Settings, loadErr error) config.Problems {
	problems, _ := errors.AsType[config.Problems](loadErr)
	return append(problems, checkPolicy(s)...)
}
