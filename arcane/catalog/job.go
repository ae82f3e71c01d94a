package catalog

import (
	"context"
	"time"
)

func init() {
	register(
		list(Operation{Name: "job.list", Summary: "List your own jobs, newest first.", Local: true, descending: true}, listJobs),
		read(Operation{
			Name: "job.wait", Summary: "Wait for a job, and get its outcome and last lines of output.",
			Local: true, ID: Required, Example: Example{ID: "job-k3x9w2ab"},
		}, waitForJob),
	)
}

// A Job is a call that outlasted the wait, or whose client left.
type Job struct {
	ID        string `json:"job"`
	Operation string `json:"operation"`
	Name      string `json:"name,omitempty"`
	// Status is running, done or failed.
	Status  string    `json:"status"`
	Started time.Time `json:"started"`
}

func (j Job) key() string { return j.Started.Format(time.RFC3339) + j.ID }

func listJobs(_ context.Context, s *Session, _ string, _ noParams) ([]record[Job], error) {
	var rows []record[Job]
	for _, job := range s.Caller.Jobs() {
		rows = append(rows, record[Job]{value: job})
	}
	return rows, nil
}

type waitParams struct {
	Timeout int `json:"timeout" doc:"seconds to wait, if less than the daemon's own wait" min:"1" max:"3600"`
}

func waitForJob(ctx context.Context, s *Session, id string, p waitParams) (any, error) {
	return s.Caller.Wait(ctx, id, time.Duration(p.Timeout)*time.Second)
}
