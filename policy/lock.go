package policy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
)

// lockPatience is how long a write waits for another on the same project.
const lockPatience = 15 * time.Second

// Hold locks a file, so that the daemon, stdio servers and the CLI all take
// turns, and a process that dies lets go.
func (r *request) Hold(ctx context.Context, env catalog.Environment, project string) error {
	if !r.writes() || project == "" {
		return nil
	}
	dir := filepath.Join(r.engine.cfg.StateDir, "locks")
	path := filepath.Join(dir, fmt.Sprintf("%.16x", sha256.Sum256([]byte(env.ID+"/"+strings.ToLower(project)))))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.locks[path] != nil {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(path)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return arcane.Errorf(arcane.Conflict, "another write to project %s is still running", project).
			WithHint("Nothing was changed. Wait for it to end (job.list shows your own), then call again.")
	}
	if err != nil {
		return arcane.Errorf(arcane.WriteDisabled, "cannot lock project %s: %v", project, err).
			WithHint("Nothing was changed. The operator should make rarcane's state folder writable; rarcane doctor says how.")
	}
	if r.locks == nil {
		r.locks = map[string]*flock.Flock{}
	}
	r.locks[path] = lock
	return nil
}

// holdTargets locks in one order, so that two bulk writes cannot block each other.
func (r *request) holdTargets(ctx context.Context) error {
	targets := r.targets()
	slices.SortFunc(targets, func(a, b catalog.Target) int { return strings.Compare(a.Project, b.Project) })
	for _, target := range targets {
		if err := r.Hold(ctx, target.Env, target.Project); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) unlock() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, lock := range r.locks {
		lock.Close()
	}
	r.locks = nil
}
