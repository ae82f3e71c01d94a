package server

import (
	"net/http"
	"strings"
	"time"
)

// plainHTTP refuses WebSocket upgrades and keeps replies out of caches.
func plainHTTP(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Other offers, such as Java's h2c, are passed over as HTTP allows.
		if strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Upgrade"), ",")), "websocket") {
			http.Error(w, "rarcane speaks no WebSocket; POST to /mcp", http.StatusBadRequest)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}

// writePatience is how long a client may take over one piece of a reply.
const writePatience = time.Minute

// dropSlowReaders ends the connection of a client that stops reading, even one
// that only gets refusals. The server's own WriteTimeout cannot: it bounds a
// whole reply, and event streams are long.
func dropSlowReaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		patient := patientWriter{w}
		defer patient.extend() // for what net/http writes once the handler has returned
		next.ServeHTTP(patient, r)
	})
}

type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writePatience)) // If the connection is gone, the next write fails.
}

func (w patientWriter) Write(p []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(p)
}

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
