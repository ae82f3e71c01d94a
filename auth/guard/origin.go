package guard

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/cors"
)

// Origin refuses a request from any web page but the allowed origins', and gives
// those CORS. It answers their preflights itself, which carry no token.
func (g Guard) Origin(allowed []string) Middleware {
	origins := map[string]bool{}
	for _, address := range allowed {
		if u, err := url.Parse(strings.ToLower(address)); err == nil && u.Host != "" {
			usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
			origins[u.Scheme+"://"+strings.TrimSuffix(u.Host, usualPort)] = true
		}
	}
	withCORS := cors.Handler(cors.Options{
		AllowOriginFunc: func(_ *http.Request, origin string) bool { return origins[strings.ToLower(origin)] },
		AllowedMethods:  []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete},
		AllowedHeaders:  []string{"*"},
		ExposedHeaders:  []string{"Mcp-Session-Id", "WWW-Authenticate", "Retry-After"},
		MaxAge:          600,
	})
	return func(next http.Handler) http.Handler {
		fromPage := withCORS(next)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch given := r.Header.Values("Origin"); {
			case len(given) == 0:
				next.ServeHTTP(w, r)
			case len(given) == 1 && origins[strings.ToLower(given[0])]:
				fromPage.ServeHTTP(w, r)
			default:
				g.refuse(w, r, http.StatusForbidden, reasonOrigin, "RARCANE_MCP_ALLOWED_ORIGINS", quoted("origin", strings.Join(given, ", ")))
			}
		})
	}
}
