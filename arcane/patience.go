package arcane

import (
	"context"
	"sync"
	"time"
)

// WithPatience returns a context that ends once Arcane has kept the requests
// made with it waiting for limit in all. Unlike a timeout, it does not count the
// time that they spend in the client's own queue, which says nothing about
// whether a host is answering.
func WithPatience(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := &stopwatch{left: limit, expire: func() { cancel(context.DeadlineExceeded) }}
	return context.WithValue(ctx, stopwatchKey{}, watch), func() { cancel(nil) }
}

type stopwatchKey struct{}

// A stopwatch runs while at least one request is waiting for Arcane's answer.
type stopwatch struct {
	expire func()

	mu       sync.Mutex
	left     time.Duration
	inFlight int
	started  time.Time
	timer    *time.Timer
}

// startStopwatch runs the stopwatch of ctx, if it has one, until stop is called.
func startStopwatch(ctx context.Context) (stop func()) {
	s, ok := ctx.Value(stopwatchKey{}).(*stopwatch)
	if !ok {
		return func() {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inFlight++; s.inFlight == 1 {
		s.started, s.timer = time.Now(), time.AfterFunc(s.left, s.expire)
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.inFlight--; s.inFlight == 0 {
			s.timer.Stop()
			s.left -= time.Since(s.started)
		}
	}
}
