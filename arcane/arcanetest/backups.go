package arcanetest

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/shell"
)

var errNoRecord = errors.New("record not found")

// SetBackupVolume renames the volume that new backups go to, as ARCANE_BACKUP_VOLUME_NAME does.
func (s *Server) SetBackupVolume(name string) {
	defer s.lock()()
	s.backupVolume = name
}

// backup is a row in Arcane's database. It stays listed after its data in the backup volume is gone.
type backup struct {
	id, volume, trigger, status, failure string
	// rustic marks a snapshot, which 3.0 makes. Its file does not have the name of an archive.
	rustic bool
	size   int
	at     time.Time
}

func (b *backup) file() string {
	if b.rustic {
		return "/backups/" + b.id
	}
	return "/backups/" + b.id + ".tar.gz"
}

func (c *call) backupRow(b *backup) obj {
	row := obj{"id": b.id, "volumeName": b.volume, "size": b.size, "createdAt": b.at, "updatedAt": b.at}
	format := "archive"
	if b.rustic {
		format = "rustic"
	}
	return c.since(V30, row, obj{"status": b.status, "trigger": b.trigger, "destination": "local", "format": format}.opt(obj{"error": b.failure}))
}

func (h *host) backup(id string) (*backup, error) {
	if b := docker.Find(h.backups, func(b *backup) bool { return b.id == id }); b != nil {
		return b, nil
	}
	return nil, errNoRecord
}

// beside returns what Arcane's own helper sees: the backups in /backups, and the backup's volume in /volume.
func (c *call) beside(b *backup) shell.FS {
	return c.host.Mounted(docker.Mount{Source: c.backupVolume, Target: "/backups"}, docker.Mount{Source: b.volume, Target: "/volume"})
}

func (c *call) readBackup(b *backup) ([]shell.Member, error) {
	packed, ok := c.beside(b).Read(b.file())
	if !ok {
		return nil, fmt.Errorf("command exited with code 1: tar: can't open '%s': No such file or directory", b.file())
	}
	members, err := shell.Unpack(packed, true)
	if err != nil {
		return nil, fmt.Errorf("command exited with code 1: tar: %w", err)
	}
	return members, nil
}

func (c *call) newBackup(trigger string) *backup {
	id := fmt.Sprintf("%s-%d-%s", c.id, c.now.UnixNano(), docker.NewID()[:8])
	b := &backup{id: id, volume: c.id, trigger: trigger, status: "running", rustic: c.dialect == V30, at: c.now}
	// No two real backups have the same time, though a test's clock may stand still.
	if n := len(c.host.backups); n > 0 && !b.at.After(c.host.backups[n-1].at) {
		b.at = c.host.backups[n-1].at.Add(time.Microsecond)
	}
	return b
}

// store creates a volume that does not exist, and backs up its emptiness.
func (c *call) store(b *backup) error {
	if err := c.host.needHelperImage(); err != nil {
		return err
	}
	for _, name := range []string{b.volume, c.backupVolume} {
		if _, err := c.host.CreateVolume(docker.Volume{Name: name}); err != nil {
			return err
		}
	}
	packed, err := shell.Pack(c.beside(b), "/volume", []string{"."}, true)
	c.beside(b).Write(b.file(), packed)
	b.size, b.status = len(packed), "succeeded"
	return err
}

func (c *call) backUp(trigger string) (*backup, error) {
	b := c.newBackup(trigger)
	if err := c.store(b); err != nil {
		return nil, err
	}
	c.host.backups = append(c.host.backups, b)
	return b, nil
}

// createBackup in 3.0 answers 202 before anything is saved.
func createBackup(c *call) (any, error) {
	if c.dialect < V30 {
		b, err := c.backUp("manual")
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
	b := c.newBackup("manual")
	c.host.backups = append(c.host.backups, b)
	c.later(func() error {
		err := c.store(b)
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

// backupFiles lists an archive's root as an empty name, and leaves out its directories. For a snapshot it has no
// root, and lists directories with nothing to tell them from files.
func backupFiles(c *call) (any, error) {
	b, err := c.host.backup(c.id)
	if err != nil {
		return nil, err
	}
	members, err := c.readBackup(b)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, m := range members {
		name := strings.TrimSuffix(m.Name[len("./"):], "/")
		if isRoot := name == ""; !m.Dir || isRoot != b.rustic {
			names = append(names, name)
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
	c.beside(b).Remove(b.file())
	return c.message("Backup deleted successfully")
}

// restore makes a safety copy, as both kinds of restore do, and then hands the backup's members to put.
func (c *call) restore(eventType string, put func(b *backup, members []shell.Member) error) (any, error) {
	b, err := c.host.backup(c.args[1])
	if err != nil {
		return nil, err
	}
	if b.volume != c.id {
		return nil, errors.New("backup does not belong to volume")
	}
	safety, err := c.backUp("safety")
	if err != nil {
		return nil, fmt.Errorf("failed to create pre-restore backup: %w", err)
	}
	members, err := c.readBackup(b)
	if err != nil {
		return nil, fmt.Errorf("failed to restore files: %w", err)
	}
	if err := put(b, members); err != nil {
		return nil, err
	}
	c.event(eventType, c.id, c.id).with(obj{"metadata": obj{"backup_id": b.id, "pre_restore_backupId": safety.id}})
	return c.message("Restore initiated successfully")
}

// restoreVolume empties the volume, and for an archive then fails. Before 3.0 it refuses a volume that any
// container mounts.
func restoreVolume(c *call) (any, error) {
	if users := len(c.host.Mounting(c.id)); c.dialect < V30 && users > 0 {
		return nil, fmt.Errorf("volume is in use by %d container(s): restoring while containers are running may cause data corruption. "+
			"Stop the containers first or use selective file restore", users)
	}
	return c.restore("volume.backup.restore", c.replaceVolume)
}

func (c *call) replaceVolume(b *backup, members []shell.Member) error {
	files := c.beside(b)
	for _, name := range files.List("/volume") {
		files.Remove("/volume/" + name)
	}
	if !b.rustic {
		return errors.New("restore container exited with code 1 (volume may be partially wiped)")
	}
	return shell.Extract(files, "/volume", members)
}

// restoreFiles works on a volume in use. From a snapshot it deletes the newer files in each directory that it is
// asked for, and with selectAll in the whole volume. From an archive it deletes nothing, and takes paths as patterns.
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
	return c.restore("volume.backup.restore_files", func(b *backup, members []shell.Member) error {
		if body.SelectAll {
			return c.replaceVolume(b, members)
		}
		for _, given := range body.Paths {
			if err := c.restorePath(b, members, given); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *call) restorePath(b *backup, members []shell.Member, given string) error {
	name := strings.TrimPrefix(path.Clean(given), "/")
	if name == "" || name == "." || strings.HasPrefix(name, "..") {
		return fmt.Errorf("invalid path: %s", given)
	}
	found := slices.DeleteFunc(slices.Clone(members), func(m shell.Member) bool { return !strings.HasPrefix(m.Name+"/", "./"+name+"/") })
	if len(found) == 0 || !b.rustic && strings.Contains(name, "[") {
		return fmt.Errorf("failed to restore files: command exited with code 1: tar: ./%s: not found in archive", name)
	}
	if b.rustic {
		c.beside(b).Remove("/volume/" + name)
	}
	return shell.Extract(c.beside(b), "/volume", found)
}
