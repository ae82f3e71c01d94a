// Package lastdeploy remembers why a project's last deploy failed. Arcane 1
// tells that only to whoever deployed, and a failed deploy may leave no container
// whose state or log would show it.
package lastdeploy

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

const (
	version = 1
	suffix  = ".json"
	// maxBytes bounds the stored error. Compose puts the cause last, so its end is kept.
	maxBytes = 2000
	keptFor  = 30 * 24 * time.Hour
)

// A Failure is stored as deploys/PLACE/PROJECT.json in the state folder.
type Failure struct {
	Version int       `json:"version"`
	At      time.Time `json:"time"`
	// Error is masked.
	Error string `json:"error"`
}

func folder(s *op.Session) string {
	return filepath.Join(s.StateDir, "deploys", url.PathEscape(s.Env.Place().Key()))
}

// Record notes how a deploy of a project ended; a nil error forgets the last
// failure. The secrets are KEY=VALUE entries that the error may repeat. The note
// only helps a later diagnosis, so a failure to store it is not the deploy's.
func Record(s *op.Session, projectID string, outcome error, secrets ...string) {
	if s.StateDir == "" {
		return
	}
	file := filepath.Join(folder(s), url.PathEscape(projectID)+suffix)
	if outcome == nil {
		_ = os.Remove(file)
		return
	}
	// Any other code says that Compose did not run, or that nobody knows how it ended.
	failure := arcane.AsError(outcome)
	if failure.Code != arcane.UpstreamError && failure.Code != arcane.Conflict && failure.Code != arcane.NotFound && failure.Code != arcane.InvalidParams {
		return
	}
	text := s.Mask.WithEnv(secrets).Text(failure.Message)
	text = strings.ToValidUTF8(text[max(len(text)-maxBytes, 0):], "")
	if os.MkdirAll(folder(s), 0o700) == nil {
		_ = renameio.WriteFile(file, arcane.Encode(Failure{version, time.Now().UTC(), text}), 0o600, renameio.WithTempDir(folder(s)))
	}
}

// Failures returns the failures on record in the session's environment, by project id.
// It passes over a file that it cannot read, and removes one that is too old to matter.
func Failures(s *op.Session) map[string]Failure {
	failures := map[string]Failure{}
	if s.StateDir == "" {
		return failures
	}
	files, _ := os.ReadDir(folder(s))
	for _, file := range files {
		path := filepath.Join(folder(s), file.Name())
		id, ours := strings.CutSuffix(file.Name(), suffix)
		data, _ := os.ReadFile(path)
		var failure Failure
		switch {
		case !ours || json.Unmarshal(data, &failure) != nil || failure.Version != version:
		case time.Since(failure.At) > keptFor:
			_ = os.Remove(path)
		default:
			id, _ = url.PathUnescape(id)
			failures[id] = failure
		}
	}
	return failures
}
