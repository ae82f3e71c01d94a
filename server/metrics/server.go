package metrics

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// A Server observes the client of one Arcane.
type Server struct {
	metrics *Metrics
	// name is empty when the daemon has one server, and the metrics lack the label.
	name string
}

// Server returns the observer of a server. An empty name means the first.
func (m *Metrics) Server(name string) Server {
	if m.firstServer == "" {
		return Server{metrics: m}
	}
	return Server{m, cmp.Or(name, m.firstServer)}
}

func (s Server) labels(values ...string) []string {
	if s.name != "" {
		return append(values, s.name)
	}
	return values
}

func (s Server) startAtZero() {
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		s.metrics.requestSeconds.WithLabelValues(s.labels(method)...)
		for _, class := range []string{"2xx", "4xx", "5xx", "none"} {
			s.metrics.requests.WithLabelValues(s.labels(method, class)...)
		}
	}
}

// ArcaneRequest counts a request to the server. A status of zero means that no reply came.
func (s Server) ArcaneRequest(method string, status int, elapsed time.Duration) {
	class := "none"
	if status != 0 {
		class = strconv.Itoa(status/100) + "xx"
	}
	s.metrics.requests.WithLabelValues(s.labels(method, class)...).Inc()
	s.metrics.requestSeconds.WithLabelValues(s.labels(method)...).Observe(elapsed.Seconds())
}

// Up records the outcome of a probe.
func (s Server) Up(up bool) {
	value := 0.0
	if up {
		value = 1
	}
	s.metrics.arcaneUp.WithLabelValues(s.labels()...).Set(value)
}

// ArcaneRequest counts a request to the first server.
func (m *Metrics) ArcaneRequest(method string, status int, elapsed time.Duration) {
	m.Server("").ArcaneRequest(method, status, elapsed)
}

// ArcaneUp records the outcome of a probe of the first server.
func (m *Metrics) ArcaneUp(up bool) { m.Server("").Up(up) }
