package arcane

import (
	"context"
	"sync"
	"time"
)

// slotLease is how long a request that waits on something beyond Arcane keeps
// its slot. Arcane's own cost, hashing the key in 64 MiB, is paid by then.
const slotLease = time.Second

// slots bounds the requests that Arcane works on at once. Writes, sockets and
// calls to remote environments share half of the slots and only lease them, so
// that none of them can starve a local read or, for long, each other.
type slots struct{ all, away chan struct{} }

func newSlots(n int) *slots {
	return &slots{all: make(chan struct{}, n), away: make(chan struct{}, (n+1)/2)}
}

func (s *slots) take(ctx context.Context, away bool) (release func(), err error) {
	if !away {
		return enter(ctx, s.all)
	}
	leaveAway, err := enter(ctx, s.away)
	if err != nil {
		return nil, err
	}
	leaveAll, err := enter(ctx, s.all)
	if err != nil {
		leaveAway()
		return nil, err
	}
	leave := sync.OnceFunc(func() { leaveAll(); leaveAway() })
	lease := time.AfterFunc(slotLease, leave)
	return func() { lease.Stop(); leave() }, nil
}

func enter(ctx context.Context, gate chan struct{}) (leave func(), err error) {
	select {
	case gate <- struct{}{}:
		return func() { <-gate }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
