package guard

import (
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
)

// Host refuses a request for any name but a loopback one and those allowed. That
// stops DNS rebinding, in which a web page gives our address a name of its own.
func (g Guard) Host(allowed []string) Middleware {
	names := map[string]bool{"localhost": true}
	for _, host := range allowed {
		names[hostName(host)] = true
	}
	// A wildcard bind is no name: browsers reach local servers through 0.0.0.0.
	for _, none := range []string{"", "0.0.0.0", "::"} {
		delete(names, none)
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			name := hostName(r.Host)
			if addr, _ := netip.ParseAddr(name); !names[name] && !addr.IsLoopback() {
				g.refuse(w, r, http.StatusForbidden, reasonHost, "RARCANE_MCP_ALLOWED_HOSTS", quoted("host", r.Host))
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

// hostName drops the port and case, and writes an address in one way.
func hostName(host string) string {
	if addr, ok := parseAddr(host); ok {
		return addr.String()
	}
	if name, port, err := net.SplitHostPort(host); err == nil {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return ""
		}
		host = name
	}
	if addr, ok := parseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")); ok {
		return addr.String()
	}
	return strings.ToLower(host)
}
