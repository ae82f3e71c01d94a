package policy

import "time"

// AgeApprovals makes every open request for approval older.
func (e *Engine) AgeApprovals(by time.Duration) {
	e.approvals.lock()
	defer e.approvals.mu.Unlock()
	for _, each := range e.approvals.open {
		each.Expires = each.Expires.Add(-by)
	}
}
