package arcanetest

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Request is one request that the server received, whatever became of it.
type Request struct {
	Op           string // such as "container.restart"; empty when the dialect has no such route
	Env          string // the environment id in the path
	Method, Path string
	Query        url.Values
	Header       http.Header
	Body         string
}

// maxRequests bounds the log of a server that runs for long.
const maxRequests = 10_000

func (s *Server) record(r *http.Request, t target) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	defer s.lock()()
	s.requests = append(s.requests[max(0, len(s.requests)+1-maxRequests):], Request{
		Op: t.op, Env: t.envID, Method: r.Method, Path: r.URL.EscapedPath(),
		Query: r.URL.Query(), Header: r.Header.Clone(), Body: string(body),
	})
}

// Requests returns the last 10,000 requests, oldest first; with ops, only those operations.
func (s *Server) Requests(ops ...string) []Request {
	defer s.lock()()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool {
		return len(ops) > 0 && !slices.Contains(ops, r.Op)
	})
}

// Writes returns the requests that ask for a change. Tests, checks and convert are POSTs that do not.
func (s *Server) Writes() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool {
		return r.Method == http.MethodGet || r.Method == http.MethodHead || r.Op == "system.convert" ||
			strings.HasSuffix(r.Op, ".test") || strings.HasPrefix(r.Op, "image-update.")
	})
}

// ForgetRequests empties the log.
func (s *Server) ForgetRequests() {
	defer s.lock()()
	s.requests = nil
}
