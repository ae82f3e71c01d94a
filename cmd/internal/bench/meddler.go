package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

// messagePatience is how long the monitor may take over a message, on a loaded machine.
const messagePatience = 2 * time.Minute

// A meddler breaks and mends things behind the daemon's back, in the environment
// that no caller uses. It is also the notification service, and checks that each
// fault and each recovery is told once.
type meddler struct {
	sim    *arcanetest.Server
	faults int

	mu sync.Mutex
	// heard counts the messages by their kind and their subject.
	heard map[string]int
}

func (m *meddler) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard[gjson.GetBytes(body, "kind").Str+" "+gjson.GetBytes(body, "project").Str]++
}

func (m *meddler) count(kind, project string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.heard[kind+" "+project]
}

// run gives each fault a name of its own, which is the worst case for what the monitor keeps.
func (m *meddler) run(ctx context.Context, again func() bool) error {
	nas := m.sim.Docker("nas")
	for ; again(); m.faults++ {
		name := fmt.Sprint("job-", m.faults)
		err := nas.CreateContainer(arcanetest.ContainerSpec{
			Name: name, Network: "none", Restart: "always", Command: []string{"sh", "-c", "echo /data: permission denied; exit 1"},
			Labels: map[string]string{"com.docker.compose.project": name, "com.docker.compose.service": "app"},
		})
		if err != nil {
			return err
		}
		if err := m.await(ctx, "problem", name); err != nil {
			return err
		}
		if err := nas.RemoveContainer(name); err != nil {
			return err
		}
		if err := m.await(ctx, "recovery", name); err != nil {
			return err
		}
	}
	for i := range m.faults {
		if name := fmt.Sprint("job-", i); m.count("problem", name) != 1 || m.count("recovery", name) != 1 {
			return fmt.Errorf("the monitor told of %s more than once", name)
		}
	}
	return nil
}

func (m *meddler) await(ctx context.Context, kind, project string) error {
	ctx, cancel := context.WithTimeout(ctx, messagePatience)
	defer cancel()
	for m.count(kind, project) == 0 {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("the monitor sent no %s for %s: %w", kind, project, ctx.Err())
		}
	}
	return nil
}
