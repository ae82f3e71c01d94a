package arcane

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
)

// A Reader is the part of the client that changes nothing.
type Reader interface {
	Version(ctx context.Context) (Version, error)
	Detect(ctx context.Context) (Version, error)
	Read(ctx context.Context, req Request) (*Reply, error)
	Dial(ctx context.Context, req Request) (*Socket, error)
}

// Read sends a request that changes nothing: a GET, or a probe such as a
// connection test. Identical GETs in flight are merged, but never across the
// end of a write, so a read that starts after a write sees it.
func (c *Client) Read(ctx context.Context, req Request) (*Reply, error) {
	return inDialect(ctx, c, req, func(w wire) (*Reply, error) {
		if w.method != "GET" {
			return c.exchange(ctx, w)
		}
		w.timeout = cmp.Or(w.timeout, c.cfg.ReadTimeout)
		key := fmt.Sprint(c.finishedWrites.Load(), w.dialect, w.timeout, w.fileLimit, w.target)
		return merged(ctx, c, key, func(ctx context.Context) (*Reply, error) { return c.exchange(ctx, w) })
	})
}

// Get reads req and returns the data in its envelope.
func Get[T any](ctx context.Context, from Reader, req Request) (T, error) {
	var data T
	reply, err := from.Read(ctx, req)
	if err != nil {
		return data, err
	}
	err = reply.Decode(&data)
	return data, err
}

// A flight is one fetch that several callers may be waiting for.
type flight struct {
	// sent is closed when its request leaves the client's queue, and done when the rest is set.
	sent, done chan struct{}
	value      any
	err        error
	// panicked carries a panic from the fetch's goroutine, where it would end the process, to the callers.
	panicked string
}

// merged runs fetch once for all who ask for key at the same time. The fetch
// outlives a caller who leaves, since others may be waiting for it, so it must
// have a timeout of its own.
func merged[T any](ctx context.Context, c *Client, key string, fetch func(context.Context) (T, error)) (T, error) {
	var none T
	if err := context.Cause(ctx); err != nil {
		return none, unreachable(err)
	}
	found, joined := c.flights.LoadOrStore(key, &flight{sent: make(chan struct{}), done: make(chan struct{})})
	f := found.(*flight)
	if !joined {
		go func() {
			defer func() {
				if cause := recover(); cause != nil {
					f.panicked = fmt.Sprintf("%v\n%s", cause, debug.Stack())
				}
				c.flights.Delete(key)
				close(f.done)
			}()
			f.value, f.err = fetch(context.WithValue(context.WithoutCancel(ctx), timerKey{}, signalSent(sync.OnceFunc(func() { close(f.sent) }))))
		}()
	}
	for sent, left := f.sent, ctx.Done(); ; {
		select {
		case <-sent:
			// Each caller's own patience runs from here, whoever began the flight.
			defer startTiming(ctx)()
			sent = nil
		case <-f.done:
			if f.panicked != "" {
				panic(f.panicked)
			}
			return f.value.(T), f.err
		case <-left:
			return none, unreachable(context.Cause(ctx))
		}
	}
}
