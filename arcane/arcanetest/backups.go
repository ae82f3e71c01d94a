package arcanetest

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

var errNoRecord = errors.New("record not found")

// backup is a row in Arcane's database. It stays listed after its archive in the backup volume is gone.
type backup struct {
	id, volume, trigger, status, failure string
	files                                docker.Files
	at                                   time.Time
}

func (b *backup) archive() string { return b.id + ".tar.gz" }

func (c *call) backupRow(b *backup) obj {
	row := obj{"id": b.id, "volumeName": b.volume, "size": 83 + b.files.Size(), "createdAt": b.at, "updatedAt": b.at}
	return c.since(V30, row, obj{"status": b.status, "trigger": b.trigger, "destination": "local"}.opt(obj{"error": b.failure}))
}

func (h *host) backup(id string) (*backup, error) {
	if b := docker.Find(h.backups, func(b *backup) bool { return b.id == id }); b != nil {
		return b, nil
	}
	return nil, errNoRecord
}

func (h *host) readArchive(b *backup) (docker.Files, error) {
	if store, err := h.Volume(backupVolume); err == nil && store.Files[b.archive()] != "" {
		return b.files, nil
	}
	return nil, fmt.Errorf("command exited with code 1: tar: can't open '/backups/%s': No such file or directory", b.archive())
}

func (h *host) newBackup(volume, trigger string) *backup {
	id := fmt.Sprintf("%s-%d-%s", volume, h.Now.UnixNano(), docker.NewID()[:8])
	return &backup{id: id, volume: volume, trigger: trigger, status: "running", at: h.Now}
}

// archive creates a volume that does not exist, and backs up its emptiness.
func (h *host) archive(b *backup) error {
	if err := h.needHelperImage(); err != nil {
		return err
	}
	v, err := h.CreateVolume(docker.Volume{Name: b.volume})
	if err != nil {
		return err
	}
	store, err := h.CreateVolume(docker.Volume{Name: backupVolume})
	if err != nil {
		return err
	}
	b.files, b.status, store.Files[b.archive()] = maps.Clone(v.Files), "succeeded", "archive"
	return nil
}

func (h *host) backUp(volume, trigger string) (*backup, error) {
	b := h.newBackup(volume, trigger)
	if err := h.archive(b); err != nil {
		return nil, err
	}
	h.backups = append(h.backups, b)
	return b, nil
}

// createBackup in 3.0 answers 202 before anything is saved.
func createBackup(c *call) (any, error) {
	if c.dialect < V30 {
		b, err := c.host.backUp(c.id, "manual")
		if err != nil {
			return nil, err
		}
		return data(c.tracked(c.backupRow(b)))
	}
	var body struct {
		_ struct{} `also:"destination policyId s3DestinationId"`
	}
	if err := c.decodeOptional(&body); err != nil {
		return nil, err
	}
	b := c.host.newBackup(c.id, "manual")
	c.host.backups = append(c.host.backups, b)
	c.later(func() error {
		err := c.host.archive(b)
		if err != nil {
			b.status, b.failure = "failed", err.Error()
		}
		return err
	})
	c.status = http.StatusAccepted
	return data(c.tracked(c.backupRow(b)))
}

func listBackups(c *call) (any, error) {
	all := rows(docker.Filter(c.host.backups, func(b *backup) bool { return b.volume == c.id }), c.backupRow)
	slices.Reverse(all)
	return c.page(all, listing{search: "id", sorts: "createdAt id size", lazyTotal: true}), nil
}

// backupFiles starts with the empty name of the root, and leaves out directories. 3.0 has no root, and lists
// directories with nothing to tell them from files.
func backupFiles(c *call) (any, error) {
	b, err := c.host.backup(c.id)
	if err != nil {
		return nil, err
	}
	files, err := c.host.readArchive(b)
	if err != nil {
		return nil, err
	}
	var names []string
	if c.dialect < V30 {
		names = append(names, "")
	}
	for _, e := range files.Walk() {
		if !e.Dir || c.dialect == V30 {
			names = append(names, e.Path)
		}
	}
	return data(names)
}

func deleteBackup(c *call) (any, error) {
	b, err := c.host.backup(c.id)
	if err != nil {
		return nil, err
	}
	c.host.backups = remove(c.host.backups, b)
	if store, err := c.host.Volume(backupVolume); err == nil {
		delete(store.Files, b.archive())
	}
	return c.message("Backup deleted successfully")
}

// beginRestore backs the volume up first, as both kinds of restore do.
func (c *call) beginRestore(mustBeUnused bool) (saved, live docker.Files, err error) {
	b, err := c.host.backup(c.args[1])
	if err != nil {
		return nil, nil, err
	}
	if b.volume != c.id {
		return nil, nil, errors.New("backup does not belong to volume")
	}
	if users := len(c.host.Mounting(c.id)); mustBeUnused && users > 0 {
		return nil, nil, fmt.Errorf("volume is in use by %d container(s): restoring while containers are running may cause data corruption. "+
			"Stop the containers first or use selective file restore", users)
	}
	if _, err := c.host.backUp(c.id, "safety"); err != nil {
		return nil, nil, fmt.Errorf("failed to create pre-restore backup: %w", err)
	}
	if saved, err = c.host.readArchive(b); err != nil {
		return nil, nil, fmt.Errorf("failed to restore files: %w", err)
	}
	v, err := c.host.Volume(c.id)
	if err != nil {
		return nil, nil, err
	}
	return saved, v.Files, nil
}

// restoreVolume empties the volume, and before 3.0 then fails.
func restoreVolume(c *call) (any, error) {
	saved, live, err := c.beginRestore(true)
	if err != nil {
		return nil, err
	}
	clear(live)
	if c.dialect < V30 {
		return nil, errors.New("restore container exited with code 1 (volume may be partially wiped)")
	}
	maps.Copy(live, saved)
	return c.message("Restore initiated successfully")
}

// restoreFiles works on a volume in use. 3.0 deletes the newer files in each directory that it is asked for, and
// with selectAll in the whole volume; earlier dialects delete nothing.
func restoreFiles(c *call) (any, error) {
	var body struct {
		Paths     []string `json:"paths" need:"classic"`
		SelectAll bool     `json:"selectAll" from:"3.0"`
		_         struct{} `also:"search" from:"3.0"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if len(body.Paths) == 0 && !body.SelectAll {
		return nil, fail(http.StatusBadRequest, "paths are required")
	}
	saved, live, err := c.beginRestore(false)
	if err != nil {
		return nil, err
	}
	if body.SelectAll {
		clear(live)
		maps.Copy(live, saved)
	}
	for _, given := range body.Paths {
		name := strings.TrimPrefix(path.Clean(given), "/")
		if name == "" || name == "." || strings.HasPrefix(name, "..") {
			return nil, fmt.Errorf("invalid path: %s", given)
		}
		found := saved.Under(name)
		if len(found) == 0 {
			return nil, fmt.Errorf("failed to restore files: command exited with code 1: tar: ./%s: not found in archive", name)
		}
		if c.dialect == V30 {
			live.Remove(name)
		}
		maps.Copy(live, found)
	}
	return c.message("Restore initiated successfully")
}
