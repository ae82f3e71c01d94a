package mcpapi

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// evictAfter is how long a session must have been idle to give way to a new one
// when all are taken. Its client, if it has one, gets a 404 and starts again.
const evictAfter = time.Minute

// sessions bounds the legacy sessions, which the SDK does not.
type sessions struct {
	limit   int
	mu      sync.Mutex
	open    map[*mcp.ServerSession]*usage
	opening int
}

type usage struct {
	owner string
	calls int
	last  time.Time
}

func newSessions(limit int) *sessions {
	return &sessions{limit: limit, open: map[*mcp.ServerSession]*usage{}}
}

func (s *sessions) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.open)
}

// reserve makes room for one session, until its initialize has been answered.
func (s *sessions) reserve(caller string) (release func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open)+s.opening >= s.limit {
		idlest := s.spare(caller)
		if idlest == nil {
			return nil, false
		}
		delete(s.open, idlest)
		go idlest.Close()
	}
	s.opening++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.opening--
	}, true
}

// spare returns the session that gives way to caller's new one, or nil. It is
// one of whoever holds the most, so that a flood costs no one else theirs and
// cannot keep them out.
func (s *sessions) spare(caller string) (idlest *mcp.ServerSession) {
	held, most := map[string]int{}, 0
	for _, use := range s.open {
		held[use.owner]++
		most = max(most, held[use.owner])
	}
	isHoarded := most > held[caller]+1
	for session, use := range s.open {
		gives := held[use.owner] == most && (use.owner == caller || held[caller] < most)
		if gives && use.calls == 0 && (isHoarded || time.Since(use.last) >= evictAfter) && (idlest == nil || use.last.Before(s.open[idlest].last)) {
			idlest = session
		}
	}
	return idlest
}

// tracking learns of each session, and of when it is in use.
func (s *sessions) tracking(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if session, ok := req.GetSession().(*mcp.ServerSession); ok && session.ID() != "" {
			owner := callerOverHTTP(req).Name
			s.use(session, owner, +1)
			defer s.use(session, owner, -1)
		}
		return next(ctx, method, req)
	}
}

func (s *sessions) use(session *mcp.ServerSession, owner string, calls int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[session] == nil {
		s.open[session] = &usage{owner: owner}
		go func() {
			_ = session.Wait() // However it ends, it is over.
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.open, session)
		}()
	}
	s.open[session].calls += calls
	s.open[session].last = time.Now()
}

// closeAll leaves alone a session that is still in a call, since closing waits for it.
func (s *sessions) closeAll() {
	s.mu.Lock()
	idle := slices.DeleteFunc(slices.Collect(maps.Keys(s.open)), func(session *mcp.ServerSession) bool { return s.open[session].calls > 0 })
	s.mu.Unlock()
	for _, session := range idle {
		session.Close()
	}
}
