package policy

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/audit"
)

const (
	pendingTTL          = time.Hour        // for a person to decide
	decidedTTL          = 15 * time.Minute // for the caller to call again
	maxApprovalsPerUser = 20
)

// An Approval is a change that waits for a person. It is masked.
type Approval struct {
	ID        string         `json:"id"`
	Caller    string         `json:"caller"`
	Operation string         `json:"operation"`
	Env       string         `json:"envId,omitempty"`
	Target    string         `json:"target,omitempty"`
	Requested time.Time      `json:"requested"`
	Expires   time.Time      `json:"expires"`
	Params    jsontext.Value `json:"params,omitempty"`
	Preview   jsontext.Value `json:"preview"`
	// Status is pending, approved or denied.
	Status    string `json:"status"`
	DecidedBy string `json:"decidedBy,omitempty"`

	fingerprint [sha256.Size]byte
}

// approvals live in memory alone: after a restart the caller asks again.
type approvals struct {
	mu   sync.Mutex
	open []*Approval
}

// lock drops what has expired. The caller unlocks.
func (a *approvals) lock() {
	a.mu.Lock()
	a.open = slices.DeleteFunc(a.open, func(each *Approval) bool { return time.Now().After(each.Expires) })
}

// claim returns the approval for the same call as wanted, using it up if it was
// given. Without one it files wanted, if the caller has room for it.
func (a *approvals) claim(wanted Approval) (found Approval, filed bool) {
	a.lock()
	defer a.mu.Unlock()
	own := 0
	for i, each := range a.open {
		if each.fingerprint == wanted.fingerprint {
			if each.Status == "approved" {
				a.open = slices.Delete(a.open, i, i+1)
			}
			return *each, false
		}
		if each.Caller == wanted.Caller {
			own++
		}
	}
	if own >= maxApprovalsPerUser {
		return Approval{}, false
	}
	a.open = append(a.open, &wanted)
	return wanted, true
}

// seekApproval returns nil if a person has approved this very change.
func (r *request) seekApproval(ctx context.Context, rule string) error {
	if !r.engine.cfg.TakesApprovals {
		return arcane.Errorf(arcane.Forbidden, "%s needs a person's approval, which only the daemon can take", r.op.Name).
			WithHint("Make this call through rarcane serve.").With("rule", rule)
	}
	preview, err := r.preview(ctx)
	if err != nil {
		return err
	}
	now, masker := time.Now().UTC().Truncate(time.Second), r.mask()
	approval, filed := r.engine.approvals.claim(Approval{
		ID: newID("ap"), Caller: r.who.Name, Operation: r.op.Name, Env: r.env.Ref(), Target: masker.Text(r.in.ID),
		Requested: now, Expires: now.Add(pendingTTL), Params: masker.JSON(r.in.Params()), Preview: masker.JSON(preview),
		Status: "pending", fingerprint: r.fingerprint(),
	})
	if filed {
		r.engine.announce(approval)
	}
	switch approval.Status {
	case "approved":
		r.confirmed = "approval " + approval.ID + " by " + approval.DecidedBy
		return nil
	case "denied":
		return arcane.Errorf(arcane.Forbidden, "a person denied this %s", r.op.Name).WithHint("Do not try it another way. Tell the user.").With("approval", approval.ID)
	case "pending":
		return arcane.Errorf(arcane.ApprovalRequired, "%s needs a person's approval", r.op.Name).
			WithHint("Nothing was changed. Ask the user to run: rarcane approvals approve %s. Then make the same call within 15 minutes.", approval.ID).
			With("approval", approval.ID).With("preview", preview).With("rule", rule)
	}
	return arcane.Errorf(arcane.RateLimited, "you have %d requests for approval open", maxApprovalsPerUser).WithHint("Ask the user to decide them first.")
}

// Approvals returns those that wait for a decision, oldest first.
func (e *Engine) Approvals(who auth.Principal) ([]Approval, error) {
	if err := e.Require(who, auth.Approve); err != nil {
		return nil, err
	}
	e.approvals.lock()
	defer e.approvals.mu.Unlock()
	pending := []Approval{}
	for _, each := range e.approvals.open {
		if each.Status == "pending" {
			pending = append(pending, *each)
		}
	}
	return pending, nil
}

// Decide approves or denies a waiting change. It takes the approve scope, and a
// caller other than the one who asked.
func (e *Engine) Decide(who auth.Principal, id string, approve bool) (Approval, error) {
	entry := audit.Entry{Event: audit.Approval, Caller: who.Name, Peer: who.Peer, Operation: "approval", Outcome: "denied"}
	if approve {
		entry.Outcome = "approved"
	}
	r := e.newRequest(who, Call{})
	refuse := func(err *arcane.Error) (Approval, error) {
		entry.Event, entry.Outcome, entry.Message = audit.Refusal, string(err.Code), err.Message
		r.record(entry)
		return Approval{}, err
	}
	if err := r.throttle(); err != nil {
		return refuse(err)
	}
	if !r.who.Scopes.Has(auth.Approve) {
		return refuse(lacksScope(who, auth.Approve))
	}

	e.approvals.lock()
	defer e.approvals.mu.Unlock()
	i := slices.IndexFunc(e.approvals.open, func(each *Approval) bool { return each.ID == id && each.Status == "pending" })
	if i < 0 {
		return refuse(arcane.Errorf(arcane.NotFound, "no request for approval with that id is waiting").WithHint("It may have expired or been decided. Run: rarcane approvals list"))
	}
	approval := e.approvals.open[i]
	entry.ID, entry.Operation, entry.Env, entry.Target = id, approval.Operation, approval.Env, approval.Target
	if approval.Caller == who.Name {
		return refuse(arcane.Errorf(arcane.Forbidden, "%s asked for this, and so cannot decide it", who.Name).WithHint("Use another token with the approve scope."))
	}
	entry.Message = "requested by " + approval.Caller
	if err := e.audit.Append(entry); err != nil {
		return Approval{}, r.cannotAudit(arcane.WriteDisabled, err)
	}
	approval.Status, approval.DecidedBy, approval.Expires = entry.Outcome, who.Name, time.Now().UTC().Add(decidedTTL).Truncate(time.Second)
	return *approval, nil
}
