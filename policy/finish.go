package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/arcane/mask"
	"github.com/rarcane-go/rarcane/policy/audit"
)

// Bounds on an audit entry. Refusals get less, since any caller can cause them.
const (
	maxAuditParams   = 8000
	maxRefusalParams = 400
	maxAuditMessage  = 300
	maxAuditTargets  = 200
)

// finish is the one way out of the engine: it masks and fits the result or the
// error, and records how the call ended.
func (r *request) finish(result jsontext.Value, err error) ([]byte, error) {
	if err == nil {
		outcome := "ok"
		if r.op.Class != catalog.Read && r.previews() {
			outcome = "preview"
		}
		r.conclude(outcome, nil)
		return fit(r.maskResult(result), r.engine.cfg.MaxResponseBytes, r.rest(), r.in.Offset), nil
	}
	failure := r.maskError(arcane.AsError(err))
	r.conclude(string(failure.Code), failure)
	if question, ok := errors.AsType[*Question](err); ok {
		question.Refusal = failure
		return nil, question
	}
	return nil, failure
}

func (r *request) maskResult(result jsontext.Value) jsontext.Value {
	if !r.in.Reveal {
		return r.mask().JSON(result)
	}
	// Not even reveal shows Arcane's key: whoever has it is past every rule.
	for _, secret := range r.engine.cfg.Arcane.Secrets() {
		if quoted := arcane.Encode(secret.Reveal()); len(quoted) >= 10 {
			result = bytes.ReplaceAll(result, quoted[1:len(quoted)-1], []byte(mask.Placeholder))
		}
	}
	return result
}

func (r *request) maskError(err *arcane.Error) *arcane.Error {
	masker := r.mask()
	out := &arcane.Error{Code: err.Code, Message: masker.Text(err.Message), Hint: masker.Text(err.Hint), Status: err.Status}
	out.Hint = cmp.Or(out.Hint, "Call help with this operation as id.")
	limit := r.engine.cfg.MaxResponseBytes
	if limit > 0 {
		out.Message = clip(out.Message, min(limit/4, 2000))
		limit = max(limit-len(arcane.Encode(out))-len(`,"details":`), 1)
	}
	if len(err.Details) > 0 {
		details := fit(masker.JSON(arcane.Encode(err.Details)), limit, "The details were cut to fit; the CLI shows them whole.", 0)
		if json.Unmarshal(details, &out.Details, jsontext.AllowDuplicateNames(true)) != nil {
			out.Details = nil
		}
	}
	return out
}

// clip cuts text that is already masked to about size bytes.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// rest says how to get what a truncated result left out.
func (r *request) rest() string {
	switch {
	case r.op.Rest != "":
		return r.op.Rest
	case r.op.Columns != nil:
		return "Call again with params.offset set to next, or ask for fewer params.fields."
	case r.op.Class == catalog.Read && !r.op.Local:
		return "Ask for the part that you need with params.fields."
	}
	return "Only the report was cut; get or list shows the rest."
}

// conclude tells the metrics, the log and the audit log how the call ended.
func (r *request) conclude(outcome string, failure *arcane.Error) {
	cfg, name, elapsed := &r.engine.cfg, r.operationName(), time.Since(r.start)
	if cfg.Observer != nil {
		cfg.Observer.Call(name, outcome, elapsed)
	}
	refused := failure != nil && failure.Code.IsRefusal() && r.auditID == ""
	if refused {
		r.engine.decided(outcome)
	}

	level := zap.DebugLevel
	if r.auditID != "" || refused && !r.unaudited {
		level = zap.InfoLevel
	}
	if line := cfg.Log.Check(level, "call"); line != nil {
		line.Write(zap.String("caller", r.who.Name), zap.String("operation", name), zap.String("outcome", outcome), zap.Duration("elapsed", elapsed))
	}

	if !refused && r.auditID == "" {
		return
	}
	event := audit.Write
	if refused {
		event = audit.Refusal
	}
	entry := r.entry(event)
	entry.ID, entry.Outcome = r.auditID, "done"
	if failure != nil {
		entry.Outcome, entry.Message = outcome, clip(failure.Message, maxAuditMessage)
	}
	r.record(entry)
}

func (r *request) operationName() string {
	if r.op == nil {
		return "unknown"
	}
	return r.op.Name
}

func (e *Engine) decided(decision string) {
	if e.cfg.Observer != nil {
		e.cfg.Observer.Decision(decision)
	}
}

// entry returns a masked audit entry for the call as far as it has come.
func (r *request) entry(event audit.Event) audit.Entry {
	masker := r.mask()
	entry := audit.Entry{
		Event: event, Caller: r.who.Name, Peer: r.who.Peer, Operation: r.operationName(),
		Env: clip(masker.Text(cmp.Or(r.env.Ref(), r.envRef)), 100), Confirmed: r.confirmed, DurationMS: time.Since(r.start).Milliseconds(),
	}
	maxParams, maxTargets := maxAuditParams, maxAuditTargets
	if event == audit.Refusal {
		maxParams, maxTargets = maxRefusalParams, 3
	}
	if r.in != nil {
		entry.Target = clip(masker.Text(r.in.ID), 100)
		entry.Params = fit(masker.JSON(r.in.Params()), maxParams, "cut", 0)
	}
	targets := r.targets()
	for _, t := range targets[:min(len(targets), maxTargets)] {
		entry.Targets = append(entry.Targets, masker.Text(strings.TrimSpace(t.Kind+" "+t.Name+" "+strings.TrimPrefix(t.ID, t.Name))))
	}
	if more := len(targets) - maxTargets; more > 0 {
		entry.Targets = append(entry.Targets, fmt.Sprintf("and %d more", more))
	}
	return entry
}

// record appends an entry about something that has already happened, so a
// failure can only be logged.
func (r *request) record(entry audit.Entry) {
	if r.unaudited {
		return
	}
	if err := r.engine.audit.Append(entry); err != nil {
		r.engine.cfg.Log.Error("cannot write the audit log", zap.String("operation", entry.Operation), zap.String("outcome", entry.Outcome), zap.Error(err))
	}
}

// cannotAudit refuses a step that must not happen unrecorded.
func (r *request) cannotAudit(code arcane.Code, cause error) *arcane.Error {
	return arcane.Errorf(code, "the audit log cannot be written, so nothing was done: %v", cause).
		WithHint("The operator should free disk space or correct RARCANE_AUDIT_FILE; then call again.")
}
