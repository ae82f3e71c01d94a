package server

import (
	"net/http"
	"strings"
	"time"
)

// writePatience is how long a client may take over one piece of a reply.
const writePatience = time.Minute

// plainHTTP refuses WebSocket upgrades, keeps replies out of caches, and drops a
// client that stops reading. The server's own WriteTimeout cannot do that last:
// it bounds a whole reply, and event streams are long.
func plainHTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Other offers, such as Java's h2c, are passed over as HTTP allows.
		if strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Upgrade"), ",")), "websocket") {
			http.Error(w, "rarcane speaks no WebSocket; POST to /mcp", http.StatusBadRequest)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(patientWriter{w}, r)
	})
}

type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writePatience)) // The write tells if the connection is gone.
	return w.ResponseWriter.Write(p)
}

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
