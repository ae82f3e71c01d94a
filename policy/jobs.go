package policy

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
)

// Bounds on each caller's jobs.
const (
	maxRunningJobs = 32
	maxEndedJobs   = 100
	endedJobTTL    = time.Hour
)

// jobs tracks the writes under way, and the calls that callers can come back to.
type jobs struct {
	// lifetime ends when a drain runs out of time, and all work with it.
	lifetime context.Context
	cutOff   context.CancelCauseFunc
	work     sync.WaitGroup

	mu       sync.Mutex
	running  map[string]int
	listed   map[string][]*job // by owner, oldest first
	draining bool
}

func newJobs() *jobs {
	lifetime, cutOff := context.WithCancelCause(context.Background())
	return &jobs{lifetime: lifetime, cutOff: cutOff, running: map[string]int{}, listed: map[string][]*job{}}
}

func newID(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

// reserve counts one more piece of work for owner, until release is called.
func (js *jobs) reserve(owner string) (release func(), err error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	switch {
	case js.draining:
		return nil, arcane.Errorf(arcane.WriteDisabled, "rarcane is shutting down").WithHint("Nothing was changed. Call again once it is back.")
	case js.running[owner] >= maxRunningJobs:
		return nil, arcane.Errorf(arcane.RateLimited, "you have %d writes and jobs running", maxRunningJobs).WithHint("Nothing was changed. Use job.list and job.wait, then call again.")
	}
	js.running[owner]++
	js.work.Add(1)
	return func() {
		js.mu.Lock()
		defer js.mu.Unlock()
		js.running[owner]--
		js.work.Done()
	}, nil
}

func (js *jobs) count() (total int) {
	js.mu.Lock()
	defer js.mu.Unlock()
	for _, n := range js.running {
		total += n
	}
	return total
}

func (js *jobs) list(owner string, j *job) {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.listed[owner] = append(js.trimmed(owner), j)
}

// of returns owner's jobs, and no one else's.
func (js *jobs) of(owner string) []*job {
	js.mu.Lock()
	defer js.mu.Unlock()
	return slices.Clone(js.trimmed(owner))
}

func (js *jobs) trimmed(owner string) []*job {
	excess := len(js.listed[owner]) - js.running[owner] - maxEndedJobs
	js.listed[owner] = slices.DeleteFunc(js.listed[owner], func(j *job) bool {
		if !j.hasEnded() {
			return false
		}
		excess--
		return excess >= 0 || time.Since(j.ended) > endedJobTTL
	})
	return js.listed[owner]
}

func (js *jobs) drain(ctx context.Context) error {
	js.mu.Lock()
	js.draining = true
	js.mu.Unlock()
	stop := context.AfterFunc(ctx, func() { js.cutOff(errors.New("rarcane was stopped")) })
	cutShort := js.count()
	js.work.Wait()
	if !stop() && cutShort > 0 {
		return errors.New("writes were still running when time ran out; the audit log has them as outcome_unknown")
	}
	return nil
}
