package policy

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/policy/audit"
)

// maxPreviewRequests keeps the preview of a bulk change short; it names every target anyway.
const maxPreviewRequests = 10

// write takes one Change from Prepare to Run.
func (r *request) write(ctx context.Context, session *catalog.Session) (jsontext.Value, error) {
	if err := r.prepare(ctx, session); err != nil {
		return nil, err
	}
	if r.previews() {
		preview, err := r.preview(ctx)
		return catalog.Merge(arcane.Encode(previewHead{"preview", r.needs()}), preview), err
	}
	if r.call.Tool == catalog.Write && len(confirmationReasons(r.op, r.change)) > 0 {
		return nil, wrongTool("this "+r.op.Name, catalog.Destroy)
	}
	if err := r.holdTargets(ctx); err != nil {
		return nil, err
	}
	decision, err := r.authorize(ctx)
	if err != nil {
		return nil, err
	}

	intent := r.entry(audit.Intent)
	intent.ID = newID("w")
	if err := r.engine.audit.Append(intent); err != nil {
		return nil, r.cannotAudit(arcane.WriteDisabled, err)
	}
	r.auditID = intent.ID
	r.engine.decided(decision)

	if r.op.Action() == "environment" {
		defer r.engine.envs.forget()
	}
	result, err := r.change.Run(ctx, r.engine.cfg.Arcane.Writer(func(line string) { r.job.say(r.mask(), line) }))
	if arcane.Is(err, arcane.OutcomeUnknown) && r.change.Settle != "" {
		unknown := arcane.AsError(err)
		if !strings.Contains(unknown.Hint, r.change.Settle) {
			err = unknown.WithHint("%s Call %s to find out.", unknown.Hint, r.change.Settle)
		}
	}
	if err != nil {
		return nil, err
	}
	return catalog.Merge(jsontext.Value(`{"status":"done"}`), arcane.Encode(result)), nil
}

// prepare works out the change and has the rules judge it.
func (r *request) prepare(ctx context.Context, session *catalog.Session) error {
	change, err := r.op.Prepare(ctx, session, r.in)
	if err != nil {
		return err
	}
	r.change = change
	return r.rules.judgeChange(r.own, r.op, change).err()
}

// targets returns each thing that the change touches, once.
func (r *request) targets() []catalog.Target {
	if r.change == nil {
		return nil
	}
	var all []catalog.Target
	seen := map[catalog.Target]bool{}
	for _, effect := range effectsOf(r.op, r.change) {
		for _, target := range effect.Targets {
			if !seen[target] {
				all, seen[target] = append(all, target), true
			}
		}
	}
	return all
}

type previewHead struct {
	Status string `json:"status"`
	Needs  string `json:"needs,omitempty"`
}

// needs returns what stands between the change and its running: "approval", "confirm" or "".
func (r *request) needs() string {
	switch {
	case r.rules.approvalRule(r.op, r.change) != "":
		return "approval"
	case len(confirmationReasons(r.op, r.change)) > 0 && !r.engine.cfg.AllowDestructive:
		return "confirm"
	}
	return ""
}

// preview says what the change would do, and with which requests.
func (r *request) preview(ctx context.Context) (jsontext.Value, error) {
	version, err := r.engine.cfg.Arcane.Version(ctx)
	if err != nil {
		return nil, err
	}
	tail := struct {
		HostAccess   []string `json:"hostAccess,omitempty"`
		Risks        []string `json:"risks,omitempty"`
		Requests     []string `json:"requests"`
		MoreRequests int      `json:"moreRequests,omitzero"`
	}{HostAccess: r.change.HostAccess, Risks: r.change.Risks, MoreRequests: max(len(r.change.Requests)-maxPreviewRequests, 0)}
	for _, req := range r.change.Requests[:len(r.change.Requests)-tail.MoreRequests] {
		line, err := req.Line(version.Dialect)
		if err != nil {
			return nil, err
		}
		tail.Requests = append(tail.Requests, line)
	}
	head := struct {
		Operation string `json:"operation"`
		Env       string `json:"envId,omitempty"`
	}{r.op.Name, r.env.Ref()}
	return catalog.Merge(arcane.Encode(head), arcane.Encode(r.change.Preview), arcane.Encode(tail)), nil
}

// authorize gets the approval or confirmation that the change needs. A person's
// approval stands for confirmation too.
func (r *request) authorize(ctx context.Context) (decision string, err error) {
	if rule := r.rules.approvalRule(r.op, r.change); rule != "" {
		return "approved", r.seekApproval(ctx, rule)
	}
	reasons := confirmationReasons(r.op, r.change)
	switch {
	case len(reasons) == 0:
		return "allowed", nil
	case r.in.Confirm:
		r.confirmed = "confirm"
	case r.engine.cfg.AllowDestructive:
		r.confirmed = "setting"
	case r.call.Answer.isYes() && r.engine.questions.spend(r.call.Answer.State, r.fingerprint()):
		r.confirmed = "elicitation"
	default:
		return "", r.ask(ctx, reasons)
	}
	return "confirmed", nil
}

// fingerprint is the same for two calls only if they have the same caller,
// arguments, target ids and files, and the same dangers.
func (r *request) fingerprint() [sha256.Size]byte {
	var targets []string
	for _, t := range r.targets() {
		targets = append(targets, string(arcane.Encode([]string{t.Env.ID, t.Kind, t.ID, t.Name})))
	}
	slices.Sort(targets)
	return sha256.Sum256(arcane.Encode([]any{r.who.Name, r.op.Name, r.env.ID, r.in.ID, r.in.Params(), targets, r.change.HostAccess, r.change.Risks, r.change.Basis}))
}
