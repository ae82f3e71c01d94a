// Package lastdeploy remembers why a project's last deploy failed. Arcane 1
// tells that only to whoever deployed, and a failed deploy may leave no container
// whose state or log would show it.
package lastdeploy

import (
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/statedir"
)

const (
	// maxBytes bounds the stored error. Compose puts the cause last, so its end is kept.
	maxBytes = 2000
	keptFor  = 30 * 24 * time.Hour
)

// A Failure is one project's last deploy.
type Failure struct {
	ProjectID string    `json:"projectId"`
	At        time.Time `json:"time"`
	// Error is masked.
	Error string `json:"error"`
}

func folder(s *op.Session) statedir.Folder[Failure] {
	return statedir.Folder[Failure]{Path: filepath.Join(s.StateDir, "deploys", url.PathEscape(s.Env.Place().Key())), Version: 1, NoSync: true}
}

// Record notes how a deploy of a project ended; a nil error forgets the last
// failure. The secrets are KEY=VALUE entries that the error may repeat. The note
// only helps a later diagnosis, so a failure to store it is not the deploy's.
func Record(s *op.Session, projectID string, outcome error, secrets ...string) {
	if s.StateDir == "" {
		return
	}
	if outcome == nil {
		folder(s).Remove(statedir.IDOf(projectID))
		return
	}
	// Any other code says that Compose did not run, or that nobody knows how it ended.
	failure := arcane.AsError(outcome)
	if failure.Code != arcane.UpstreamError && failure.Code != arcane.Conflict && failure.Code != arcane.NotFound && failure.Code != arcane.InvalidParams {
		return
	}
	text := s.Mask.WithEnv(secrets).Text(failure.Message)
	text = strings.ToValidUTF8(text[max(len(text)-maxBytes, 0):], "")
	_ = folder(s).Write(statedir.IDOf(projectID), Failure{projectID, time.Now().UTC(), text})
}

// Failures returns the failures on record in the session's environment, by project id.
// It passes over a file that it cannot read, and removes one that is too old to matter.
func Failures(s *op.Session) map[string]Failure {
	failures := map[string]Failure{}
	if s.StateDir == "" {
		return failures
	}
	ids, _ := folder(s).IDs()
	for _, id := range ids {
		switch failure, err := folder(s).Read(id); {
		case err != nil:
		case time.Since(failure.At) > keptFor:
			folder(s).Remove(id)
		default:
			failures[failure.ProjectID] = failure
		}
	}
	return failures
}
