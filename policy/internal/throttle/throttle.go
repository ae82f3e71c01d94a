// Package throttle limits how fast each caller may call.
package throttle

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limits holds an allowance for each caller. Only the operator makes callers, so
// it stays small. The zero value is ready for use.
type Limits struct{ buckets sync.Map }

type bucket struct{ calls, audited *rate.Limiter }

// Take takes one call from a caller's allowance. Of the calls that it refuses,
// only one in ten seconds is worth a line in the audit log.
func (l *Limits) Take(caller string, perSecond float64, burst int) (allowed, worthAuditing bool) {
	if perSecond <= 0 {
		return true, true
	}
	found, ok := l.buckets.Load(caller)
	if !ok {
		fresh := bucket{rate.NewLimiter(rate.Limit(perSecond), max(burst, 1)), rate.NewLimiter(rate.Every(10*time.Second), 1)}
		found, _ = l.buckets.LoadOrStore(caller, fresh)
	}
	own := found.(bucket)
	if own.calls.Allow() {
		return true, true
	}
	return false, own.audited.Allow()
}
