package volume

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/backup"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// Arcane's full restore has no route here: it empties the volume and then fails.
var (
	backupFilesRoute  = op.OnHost("GET", "/volumes/backups/{id}/files")
	deleteBackupRoute = op.OnHost("DELETE", "/volumes/backups/{id}")
	restoreFilesRoute = op.RenamedOnHost("POST", "/volumes/{name}/backups/{id}/restore-files", "/volumes/{name}/backups/{id}?action=restorefiles")
)

func listBackups(ctx context.Context, s *op.Session, ref string, _ op.NoParams) ([]op.Record[backup.Row], error) {
	_, backups, err := backup.OfVolume(ctx, s, ref)
	return op.RowsOf(backups, func(b backup.Backup) (backup.Row, bool) { return b.Row(), true }), err
}

type backupOf struct {
	Name string `json:"name"`
	backup.Row
}

func createBackup(ctx context.Context, s *op.Session, ref string, _ op.NoParams) (*op.Change, error) {
	v, err := inventory.FindVolume(ctx, s, ref) // Arcane would make a missing one, and back up its emptiness.
	change := op.OneRequest(v.Target(s), backup.CreateRoute.At(s.Env.ID, v.Name), op.NameAndID{Name: v.Name}, s.NextCall("volume.list-backups", v.Name))
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		b, err := backup.Create(ctx, s, w, v.Name)
		return backupOf{v.Name, b.Row()}, err
	}
	return change, err
}

func deleteBackup(ctx context.Context, s *op.Session, ref string, p backup.Params) (*op.Change, error) {
	v, b, err := p.Find(ctx, s, ref)
	change := op.OneRequest(v.Target(s), deleteBackupRoute.At(s.Env.ID, b.ID), backupOf{v.Name, b.Row()}, s.NextCall("volume.list-backups", v.Name))
	change.Targets = append(change.Targets, s.Target(op.KindBackup, b.ID, b.ID, ""))
	return change, err
}

// An archive is the contents of a backup.
type archive struct {
	// leaves are the files and links, sorted.
	leaves []string
	// isTar marks a backup that Arcane unpacks with tar, which deletes nothing. Its
	// later kind of backup deletes the newer files in any folder that is restored.
	isTar bool
}

func readArchive(ctx context.Context, s *op.Session, b backup.Backup) (archive, error) {
	names, err := arcane.Get[[]string](ctx, s.Arcane, backupFilesRoute.At(s.Env.ID, b.ID))
	folders := map[string]bool{"": true}
	for _, name := range names {
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	leaves := op.Filter(names, func(name string) bool { return !folders[name] && !strings.HasSuffix(name, "/") })
	slices.Sort(leaves)
	return archive{leaves, slices.Contains(names, "")}, err // Only tar lists the root.
}

type backupFileRow struct {
	Name string `json:"name"`
}

func (r backupFileRow) Key() string { return r.Name }

func listBackupFiles(ctx context.Context, s *op.Session, ref string, p backup.Params) ([]op.Record[backupFileRow], error) {
	_, b, err := p.Find(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	contents, err := readArchive(ctx, s, b)
	rows := make([]op.Record[backupFileRow], len(contents.leaves))
	for i, name := range contents.leaves {
		rows[i].Value.Name = name
	}
	return rows, err
}

type restoreFilesParams struct {
	backup.Params
	Paths []string `json:"paths" doc:"files or folders, from volume.backup-files" required:"true" min:"1" max:"1000"`
}

func (p *restoreFilesParams) Check() error {
	for i, name := range p.Paths {
		if err := op.CheckPath("paths", name); err != nil {
			return err
		}
		if p.Paths[i] = path.Clean("/" + name)[1:]; p.Paths[i] == "" {
			return errors.New("params.paths cannot hold the root; volume.restore puts back every file")
		}
	}
	return nil
}

type restoredVolume struct {
	Name     string   `json:"name"`
	BackupID string   `json:"backupId"`
	Files    int      `json:"files"`
	Paths    []string `json:"paths"`
	Note     string   `json:"note"`
}

func restoreVolume(ctx context.Context, s *op.Session, ref string, p backup.Params) (*op.Change, error) {
	return restoreFiles(ctx, s, ref, restoreFilesParams{Params: p})
}

// restoreFiles without paths restores all that the backup has.
func restoreFiles(ctx context.Context, s *op.Session, ref string, p restoreFilesParams) (*op.Change, error) {
	v, b, err := p.Find(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := s.Caller.Hold(ctx, s.Env, v.Labels.Project); err != nil {
		return nil, err
	}
	containers, err := inventory.AllContainers(ctx, s)
	if err != nil {
		return nil, err
	}
	users := inventory.ContainersMounting(containers, v.Name)
	if active := op.Filter(users, inventory.ContainerSummary.IsActive); len(active) > 0 {
		return nil, inventory.InUseError("volume", v.Name, active).WithHint("Nothing was changed. Stop those containers, restore, then start them.")
	}
	contents, err := readArchive(ctx, s, b)
	if err != nil {
		return nil, err
	}
	paths, leaves, err := contents.choose(p.Paths)
	if err != nil {
		return nil, err
	}
	out := restoredVolume{
		Name: v.Name, BackupID: b.ID, Files: len(leaves), Paths: paths[:min(len(paths), 20)],
		Note: "Files newer than the backup stay; those in it are overwritten. Arcane first backs the volume up as it is.",
	}
	if !contents.isTar {
		paths = leaves
	}
	change := op.OneRequest(v.Target(s), restoreFilesRoute.At(s.Env.ID, v.Name, b.ID).With(map[string][]string{"paths": paths}), out, s.NextCall("volume.browse", v.Name))
	change.Targets = append(change.Targets, s.Target(op.KindBackup, b.ID, b.ID, ""))
	for _, c := range users {
		change.Targets = append(change.Targets, c.Target(s))
	}
	return change, nil
}

// choose returns the paths and the leaves under them. With no paths it takes
// the top-level entries, which bring their folders' owners and modes along.
func (a archive) choose(paths []string) (chosen, leaves []string, err error) {
	if len(a.leaves) == 0 {
		return nil, nil, arcane.Errorf(arcane.Conflict, "the backup holds no file").WithHint("Choose another from volume.list-backups.")
	}
	if paths == nil {
		for _, name := range a.leaves {
			top, _, _ := strings.Cut(name, "/")
			paths = append(paths, top)
		}
		return op.Distinct(paths), a.leaves, nil
	}
	for _, wanted := range paths {
		under := op.Filter(a.leaves, func(name string) bool { return name == wanted || strings.HasPrefix(name, wanted+"/") })
		if len(under) == 0 {
			return nil, nil, arcane.Errorf(arcane.NotFound, "the backup has no %q", wanted).WithHint("Call volume.backup-files to see what it has.")
		}
		leaves = append(leaves, under...)
	}
	return op.Distinct(paths), op.Distinct(leaves), nil
}
