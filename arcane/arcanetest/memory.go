package arcanetest

import (
	"context"
	"net"
	"net/http"
	"time"
)

// latency is how long a request to a server in memory takes. On a fake clock it
// keeps two requests from happening at the same instant.
const latency = time.Millisecond

// StartInMemory serves a new server without a socket until the test ends. Clients
// reach it with [Server.Dial]. Inside a testing/synctest bubble, waiting for it costs no time.
func StartInMemory(t interface{ Cleanup(func()) }, d Dialect) *Server {
	s := New(d)
	s.URL, s.pipes = "http://127.0.0.1:3552", &pipeListener{accepted: make(chan net.Conn), closed: s.closed}
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if before(time.After(latency), s.closed) {
			s.ServeHTTP(w, r)
		}
	})}
	go func() { _ = web.Serve(s.pipes) }()
	t.Cleanup(func() {
		s.Close()
		_ = web.Close()
	})
	return s
}

// Dial connects to the server: in memory if [StartInMemory] made it, and otherwise to the address.
func (s *Server) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if s.pipes == nil {
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	client, server := net.Pipe()
	select {
	case s.pipes.accepted <- server:
		return client, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

// A pipeListener hands a server the far ends of the pipes that Dial makes.
type pipeListener struct {
	accepted chan net.Conn
	closed   <-chan struct{}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close has nothing to do, since the listener ends with its Server.
func (l *pipeListener) Close() error { return nil }

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 3552} }
