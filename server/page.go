package server

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/rarcane-go/rarcane/auth/guard"
)

// pagePath is the approval page's. It must not be taken for /approvals, which needs a token.
const pagePath = "/approve"

func (s *Server) isPage(path string) bool {
	return s.cfg.ApprovalPage != nil && (path == pagePath || strings.HasPrefix(path, pagePath+"/"))
}

// originGuard also lets the approval page post to itself, under any name that
// the Host guard has passed. That opens no other route to that origin.
func (s *Server) originGuard(g guard.Guard) guard.Middleware {
	return func(next http.Handler) http.Handler {
		guarded := g.Origin(s.cfg.Origins)(next)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if s.isPage(r.URL.EscapedPath()) && isFromItself(r) {
				next.ServeHTTP(w, r)
			} else {
				guarded.ServeHTTP(w, r)
			}
		})
	}
}

func isFromItself(r *http.Request) bool {
	given := r.Header.Values("Origin")
	if len(given) != 1 {
		return false
	}
	origin, err := url.Parse(given[0])
	return err == nil && origin.Host != "" && strings.EqualFold(origin.Host, r.Host)
}
