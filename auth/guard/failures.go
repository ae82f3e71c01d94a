package guard

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A peer may fail to authenticate failureBurst times at once, then once every failureEvery.
const (
	failureBurst    = 30
	failureEvery    = 2 * time.Second
	maxFailingPeers = 4096
)

type failures struct {
	// noted thins the warnings about peers over the limit, which would drown the log.
	noted rate.Sometimes

	mu    sync.Mutex
	peers map[netip.Prefix]*rate.Limiter
}

func newFailures() *failures {
	return &failures{noted: rate.Sometimes{Interval: time.Minute}, peers: map[netip.Prefix]*rate.Limiter{}}
}

// allow counts a failure. An IPv6 peer is its /64, all of which one host can use.
func (f *failures) allow(peer netip.Addr) bool {
	key, _ := peer.Prefix(min(peer.BitLen(), 64))
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.peers[key] == nil {
		if len(f.peers) >= maxFailingPeers {
			clear(f.peers)
		}
		f.peers[key] = rate.NewLimiter(rate.Every(failureEvery), failureBurst)
	}
	return f.peers[key].Allow()
}
