package policy

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/rarcane-go/rarcane/arcane"
)

// limits holds a bucket for each caller. Only the operator makes callers, so
// the map is bounded.
type limits struct{ buckets sync.Map }

type bucket struct {
	calls *rate.Limiter
	// audited limits how many of these refusals reach the audit log.
	audited *rate.Limiter
}

// throttle takes one call from the caller's allowance.
func (r *request) throttle() error {
	cfg := &r.engine.cfg
	if cfg.RateLimit <= 0 {
		return nil
	}
	found, ok := r.engine.limits.buckets.Load(r.who.Name)
	if !ok {
		fresh := bucket{rate.NewLimiter(rate.Limit(cfg.RateLimit), max(cfg.RateBurst, 1)), rate.NewLimiter(rate.Every(10*time.Second), 1)}
		found, _ = r.engine.limits.buckets.LoadOrStore(r.who.Name, fresh)
	}
	own := found.(bucket)
	if own.calls.Allow() {
		return nil
	}
	r.unaudited = !own.audited.Allow()
	return arcane.Errorf(arcane.RateLimited, "you are over the limit of %g calls a second", cfg.RateLimit).WithHint("Wait a second, then call again.")
}
