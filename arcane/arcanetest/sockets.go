package arcanetest

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

// socket is an open WebSocket. Its methods release the server's lock while they wait.
type socket struct {
	call *call
	conn *websocket.Conn
	open context.Context
}

// upgrade runs a handler on the socket. The socket of an offline environment opens and then drops.
func (c *call) upgrade(handle func(socket)) (any, error) {
	if c.r.Header.Get("Upgrade") == "" {
		http.Error(c.w, "Bad Request", http.StatusBadRequest)
		return nil, nil
	}
	if conn, err := websocket.Accept(c.w, c.r, nil); err == nil {
		open, cancel := context.WithCancel(conn.CloseRead(context.Background()))
		go func() {
			before(open.Done(), c.closed)
			cancel()
		}()
		defer c.unlocked(func() { _ = conn.CloseNow() })
		if !c.host.offline {
			handle(socket{c, conn, open})
		}
	}
	return nil, nil
}

// write sends a string as it is, and anything else as JSON.
func (s socket) write(frames ...any) {
	s.call.unlocked(func() {
		for _, frame := range frames {
			payload, _ := json.Marshal(frame)
			if line, ok := frame.(string); ok {
				payload = []byte(line)
			}
			if s.conn.Write(s.open, websocket.MessageText, payload) != nil {
				return
			}
		}
	})
}

// wait reports whether the socket is still open after d.
func (s socket) wait(d time.Duration) (open bool) {
	s.call.unlocked(func() { open = before(time.After(d), s.open.Done()) })
	return open
}

// linger is all that follows the last frame: there is no end marker, and only 3.0 ever closes.
func (s socket) linger() {
	for s.wait(2 * time.Second) {
		if s.call.dialect == V30 {
			s.call.unlocked(func() { s.conn.Close(websocket.StatusNormalClosure, "") })
			return
		}
	}
}

// containerStats sends Docker's sample each second. The first has no baseline for the CPU, a stopped
// container gives zeros, and an unknown one silence.
func containerStats(c *call) (any, error) {
	return c.upgrade(func(s socket) {
		k, err := c.host.Container(c.id)
		if err != nil {
			s.linger()
			return
		}
		idle := obj{"cpu_usage": obj{"total_usage": 0}}
		previous := obj{"read": time.Time{}, "cpu_stats": idle}
		for open := true; open; open = s.wait(time.Second) {
			sample := obj{
				"id": k.ID, "name": "/" + k.Name, "read": time.Time{}, "cpu_stats": idle, "memory_stats": obj{}, "pids_stats": obj{},
				"preread": previous["read"], "precpu_stats": previous["cpu_stats"],
			}
			if k.State == docker.Running {
				sample.with(usage(c.now, c.now.Sub(k.StartedAt)))
			}
			s.write(sample)
			previous = sample
		}
	})
}

// usage is that of a process that takes one percent of one of two cores, and 4 MiB of which 1 MiB is cache.
func usage(now time.Time, uptime time.Duration) obj {
	return obj{
		"read": now, "pids_stats": obj{"current": 1}, "networks": obj{"eth0": obj{"rx_bytes": 1282, "tx_bytes": 0}},
		"cpu_stats": obj{
			"cpu_usage": obj{"total_usage": time.Millisecond + uptime/100}, "system_cpu_usage": 2 * (time.Hour + uptime), "online_cpus": 2,
		},
		"memory_stats": obj{"usage": 4 << 20, "limit": memoryTotal, "stats": obj{"cache": 1 << 20, "total_inactive_file": 1 << 20}},
	}
}
