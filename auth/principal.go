// Package auth says who a caller is and what scopes they hold. It imports
// nothing else from rarcane.
package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Names of the callers that hold no credential of their own, and of the static
// token. Named tokens are "token:NAME" and OAuth users "user:EMAIL".
const (
	CLI         = "cli"
	Stdio       = "stdio"
	Anonymous   = "anonymous"
	StaticToken = "token:default"
)

// A Principal is an identified caller. The zero value may do nothing.
type Principal struct {
	// Name is the caller's key in the policy file and the audit log.
	Name   string
	Scopes Scopes
	// Grantable is what an OAuth user could gain by signing in again. It is
	// empty for every other caller.
	Grantable Scopes
	// Peer is the client's address, empty off the network.
	Peer string
}

// A Verifier turns a bearer token into the caller that it belongs to.
type Verifier interface {
	Verify(ctx context.Context, token string) (Principal, error)
}

// ErrExpired is a Verifier's error for a genuine token whose time is over.
var ErrExpired = errors.New("the token has expired")

// ErrUnavailable is a Verifier's error when the fault is its own, and the token may be good.
var ErrUnavailable = errors.New("the token cannot be checked")

// Scopes is a set of permissions.
type Scopes uint8

// The scopes. Write implies Read, and Read implies Metrics.
const (
	Read Scopes = 1 << iota
	Write
	Secrets
	Metrics
	Approve
)

const scopePrefix = "rarcane:"

var scopeNames = [...]string{"read", "write", "secrets", "metrics", "approve"}

// ParseScopes reads scope names, long ("rarcane:read") or short ("read"),
// separated by commas or spaces.
func ParseScopes(list string) (Scopes, error) {
	var set Scopes
next:
	for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		for bit, name := range scopeNames {
			if strings.TrimPrefix(word, scopePrefix) == name {
				set |= 1 << bit
				continue next
			}
		}
		return 0, fmt.Errorf("unknown scope %q; use %s", word, strings.Join(scopeNames[:], ", "))
	}
	return set, nil
}

// Implied returns s with every scope that it implies.
func (s Scopes) Implied() Scopes {
	if s&Write != 0 {
		s |= Read
	}
	if s&Read != 0 {
		s |= Metrics
	}
	return s
}

// Has reports whether s holds or implies every scope in need.
func (s Scopes) Has(need Scopes) bool { return s.Implied()&need == need }

// Names returns the long name of each scope in s, without the implied ones.
func (s Scopes) Names() []string {
	var names []string
	for bit, name := range scopeNames {
		if s&(1<<bit) != 0 {
			names = append(names, scopePrefix+name)
		}
	}
	return names
}

// String returns the long names separated by spaces, as OAuth writes them.
func (s Scopes) String() string { return strings.Join(s.Names(), " ") }

// MarshalText stores scopes by name, so that no file depends on the bits.
func (s Scopes) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText accepts what ParseScopes does.
func (s *Scopes) UnmarshalText(text []byte) (err error) {
	*s, err = ParseScopes(string(text))
	return err
}
