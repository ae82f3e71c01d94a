package lock

import (
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// keepUnused is how long the lock file of a container or a volume outlives its last use.
const keepUnused = 24 * time.Hour

// sweep removes old lock files of containers and volumes, whose names come and
// go. A project's file stays, since an older release would not notice its removal.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir) // What is missed now goes next time.
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == "" {
			continue
		}
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < keepUnused {
			continue
		}
		file := flock.New(filepath.Join(dir, entry.Name()))
		if free, _ := file.TryLock(); free && isStillThere(file) {
			os.Remove(file.Path())
		}
		file.Close()
	}
}

// isStillThere reports whether a file that has just been locked is the one at its
// path. If a sweep removed it first, the lock keeps nobody out.
func isStillThere(file *flock.Flock) bool {
	locked, err := file.Stat()
	if err != nil {
		return false
	}
	atPath, err := os.Stat(file.Path())
	return err == nil && os.SameFile(locked, atPath)
}
