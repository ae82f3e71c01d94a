package policy

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/arcane/mask"
)

// Bounds on a job's output.
const (
	maxOutputLines = 20
	maxLineWidth   = 300
)

// A job is a call's work, apart from whoever waits for it.
type job struct {
	about catalog.Job

	done   chan struct{} // closed once the next three are set
	result []byte
	err    error
	ended  time.Time

	mu     sync.Mutex
	output []string
	said   int           // lines so far, kept or not
	news   chan struct{} // closed at the next line
}

// runAsJob does the call's work in the background and waits for it, for a while.
// A write goes on whether or not its caller stays; a read ends with its caller,
// unless it has become a job.
func (r *request) runAsJob(ctx context.Context) ([]byte, error) {
	e := r.engine
	release := func() {}
	if r.writes() {
		var err error
		if release, err = e.jobs.reserve(r.who.Name); err != nil {
			return r.finish(nil, err)
		}
	}
	j := &job{done: make(chan struct{}), news: make(chan struct{})}
	r.job = j
	work, cancel := context.WithTimeout(e.jobs.lifetime, e.cfg.Timeout)
	go func() {
		defer release()
		defer cancel()
		j.result, j.err = r.complete(work)
		j.ended = time.Now()
		close(j.done)
	}()
	wait := max(e.cfg.Wait-r.call.Spent, e.cfg.Wait/10)
	if r.call.Patient {
		wait = 0
	}
	if j.await(ctx, wait, r.call.Progress) {
		return j.result, j.err
	}

	if !r.writes() {
		release, err := e.jobs.reserve(r.who.Name)
		if err == nil {
			context.AfterFunc(work, release)
		}
		if err != nil || ctx.Err() != nil {
			cancel()
			<-j.done
			return j.result, j.err
		}
	}
	j.about = catalog.Job{ID: newID("job"), Operation: r.op.Name, Name: r.in.ID, Started: r.start.UTC().Truncate(time.Second)}
	e.jobs.list(r.who.Name, j)
	return j.stillRunning(), nil
}

// complete does the work and finishes it. On the job's own goroutine, a panic in
// finishing would end the process. Its cause is not logged: the masker may be what broke.
func (r *request) complete(ctx context.Context) (result []byte, err error) {
	defer func() {
		if recover() != nil {
			r.engine.cfg.Log.Error("finishing a call panicked", zap.String("operation", r.op.Name), zap.Stack("stack"))
			result, err = nil, arcane.AsError(fmt.Errorf("%s failed inside rarcane; the daemon's log has the details", r.op.Name))
		}
	}()
	return r.finish(r.perform(ctx))
}

func (j *job) hasEnded() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// say adds to the output. It masks a text whole, before it is cut to size.
func (j *job) say(masker *mask.Masker, text string) {
	line := ansi.Truncate(masker.Text(ansi.Strip(text)), maxLineWidth, "…")
	j.mu.Lock()
	defer j.mu.Unlock()
	j.output = append(j.output[max(len(j.output)-maxOutputLines+1, 0):], line)
	j.said++
	close(j.news)
	j.news = make(chan struct{})
}

// since returns the kept lines after the first heard, how many have been said,
// and a channel that tells of the next.
func (j *job) since(heard int) ([]string, int, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.output[max(len(j.output)-(j.said-heard), 0):]), j.said, j.news
}

// await reports whether the job ended within the wait, where zero is no limit.
// Progress is passed on from here, so that a slow client never slows the work.
func (j *job) await(ctx context.Context, wait time.Duration, progress func(string)) bool {
	var timeout <-chan time.Time
	if wait > 0 {
		timer := time.NewTimer(wait)
		defer timer.Stop()
		timeout = timer.C
	}
	for heard := 0; ; {
		var news <-chan struct{}
		ended := j.hasEnded()
		if progress != nil {
			var lines []string
			lines, heard, news = j.since(heard)
			for _, line := range lines {
				progress(line)
			}
		}
		if ended {
			return true
		}
		select {
		case <-j.done:
		case <-news:
		case <-timeout:
			return false
		case <-ctx.Done():
			return j.hasEnded()
		}
	}
}

type jobReport struct {
	Status string   `json:"status,omitempty"`
	Job    string   `json:"job"`
	Output []string `json:"output,omitempty"`
	Hint   string   `json:"hint,omitempty"`
}

func (j *job) stillRunning() jsontext.Value {
	output, _, _ := j.since(0)
	return arcane.Encode(jobReport{"running", j.about.ID, output[max(len(output)-3, 0):], "The work goes on; do not repeat the call. Call job.wait id=" + j.about.ID})
}

func (r *request) Jobs() []catalog.Job {
	var all []catalog.Job
	for _, j := range r.engine.jobs.of(r.who.Name) {
		about := j.about
		switch {
		case !j.hasEnded():
			about.Status = "running"
		case j.err != nil:
			about.Status = "failed"
		default:
			about.Status = "done"
		}
		all = append(all, about)
	}
	return all
}

func (r *request) Wait(ctx context.Context, id string, timeout time.Duration) (jsontext.Value, error) {
	own := r.engine.jobs.of(r.who.Name)
	i := slices.IndexFunc(own, func(j *job) bool { return j.about.ID == id })
	if i < 0 {
		return nil, arcane.Errorf(arcane.NotFound, "you have no job %q", id).
			WithHint("Call job.list. Jobs are kept for an hour and not over a restart; read the state to learn how an older one ended.")
	}
	j := own[i]
	if limit := r.engine.cfg.Wait; timeout == 0 || limit > 0 && timeout > limit {
		timeout = limit
	}
	if !j.await(ctx, timeout, r.call.Progress) {
		return j.stillRunning(), nil
	}

	output, _, _ := j.since(0)
	if j.err != nil {
		r.unaudited = true // The job's own call has its entry.
		err := arcane.AsError(j.err).With("job", id)
		if len(output) > 0 {
			err = err.With("output", output)
		}
		return nil, err
	}
	return catalog.Merge(j.result, arcane.Encode(jobReport{Job: id, Output: output})), nil
}
