package oauth

import (
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/rarcane-go/rarcane/auth/guard"
)

const maxLimitedPeers = 4096

// peerOf names the sender. An IPv6 peer is its /64, all of which one host can use.
func peerOf(r *http.Request) string {
	peer := guard.Peer(r)
	network, _ := peer.Prefix(min(peer.BitLen(), 64))
	return network.String()
}

// A limiter gives each peer so many requests a minute, and all peers together
// ten times that, which also bounds a sender with many addresses.
type limiter struct {
	rpm int
	all *rate.Limiter

	mu    sync.Mutex
	peers map[string]*rate.Limiter
}

func perMinute(n int) *rate.Limiter { return rate.NewLimiter(rate.Limit(n)/60, n) }

func newLimiter(rpm int) *limiter {
	return &limiter{rpm: rpm, all: perMinute(10 * rpm), peers: map[string]*rate.Limiter{}}
}

func (l *limiter) allow(peer string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.peers[peer] == nil {
		if len(l.peers) >= maxLimitedPeers {
			clear(l.peers)
		}
		l.peers[peer] = perMinute(l.rpm)
	}
	return l.peers[peer].AllowN(now, 1) && l.all.AllowN(now, 1)
}

// A limit reports whether a route may answer a request.
type limit func(*http.Request) bool

func (s *Server) byAddress(rpm int) limit {
	peers := newLimiter(rpm)
	return func(r *http.Request) bool { return peers.allow(peerOf(r), s.now()) }
}

// unlimited is for the public documents. They cost no more than a refusal
// would, and clients read them before each refresh.
func unlimited(*http.Request) bool { return true }
