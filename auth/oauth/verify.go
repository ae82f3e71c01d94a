package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/auth/oauth/internal/store"
)

const (
	// staleAfter is how long the daemon trusts what it read of its files. A
	// command that changes them waits that long before it says that it is done.
	staleAfter  = 500 * time.Millisecond
	maxVerified = 4096
)

// These tokens are genuine, so their clients get the 401 that starts a sign-in
// and are not counted as guessing.
var (
	errRevoked  = fmt.Errorf("%w: its sign-in was revoked or has ended", auth.ErrExpired)
	errUnlisted = fmt.Errorf("%w: its person is no longer allowed", auth.ErrExpired)
)

// Verify returns the caller of an access token, with no more scopes than the
// list and the policy allow them at this moment.
func (s *Server) Verify(_ context.Context, token string) (auth.Principal, error) {
	key, now := sha256.Sum256([]byte(token)), s.now()
	v, epoch := s.verified.get(key)
	if !now.Before(v.until) {
		var err error
		if v, err = s.check(token, now); err != nil {
			return auth.Principal{}, err
		}
		s.verified.put(key, v, epoch)
	}
	allowed := s.allowed(v.user)
	scopes := common(v.scopes, allowed)
	if scopes == 0 {
		return auth.Principal{}, errUnlisted
	}
	return auth.Principal{Name: callerName(v.user), Scopes: scopes, Grantable: allowed}, nil
}

// check holds a token to its grant, so that a signing key alone opens nothing.
func (s *Server) check(token string, now time.Time) (verdict, error) {
	c, err := s.parse(token)
	if err != nil {
		return verdict{}, err
	}
	grant, err := s.db.Read().Grant(c.Grant)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return verdict{}, errRevoked
	case err != nil:
		return verdict{}, fmt.Errorf("%w: cannot read the OAuth database: %w", auth.ErrUnavailable, err)
	case grant.User.Subject != c.Subject || grant.Client != c.Client:
		return verdict{}, errNotOurs
	}
	return verdict{grant.User, common(knownScopes(c.Scope), grant.Scopes), now.Add(min(staleAfter, c.ExpiresAt.Sub(now)))}, nil
}

// A verdict spares a busy token the signature check and the query.
type verdict struct {
	user   store.User
	scopes auth.Scopes
	until  time.Time
}

type verified struct {
	mu       sync.RWMutex
	verdicts map[[sha256.Size]byte]verdict
	// epoch counts revocations, so that a verdict reached before one is not kept after it.
	epoch uint64
}

func (c *verified) get(key [sha256.Size]byte) (verdict, uint64) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.verdicts[key], c.epoch
}

func (c *verified) put(key [sha256.Size]byte, v verdict, epoch uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verdicts == nil || len(c.verdicts) >= maxVerified {
		c.verdicts = map[[sha256.Size]byte]verdict{}
	}
	if epoch == c.epoch {
		c.verdicts[key] = v
	}
}

// forget makes a revocation in this process hold at once.
func (c *verified) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.verdicts = nil
	c.epoch++
}
