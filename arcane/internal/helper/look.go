package helper

import (
	"context"

	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// Look runs a job for a preview, to learn what no route of Arcane's tells. It
// makes every mount read-only. The session must have a Look, the host must have
// the helper's image, and every path must exist, or more would be made than the helper.
func Look(ctx context.Context, s *op.Session, subject string, job Job) (lines []string, err error) {
	for i := range job.Mounts {
		job.Mounts[i].Write = false
	}
	err = Do(ctx, s, s.Look, "a preview", subject, func(k *Work) error {
		lines, err = k.Run(ctx, s.Look, job)
		return err
	})
	return lines, err
}
