package catalog

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
)

// Arcane's full restore has no route here: it empties the volume and then fails.
var (
	listBackupsRoute  = onHost("GET", "/volumes/{name}/backups")
	createBackupRoute = onHost("POST", "/volumes/{name}/backups")
	backupFilesRoute  = onHost("GET", "/volumes/backups/{id}/files")
	deleteBackupRoute = onHost("DELETE", "/volumes/backups/{id}")
	restoreFilesRoute = renamed("POST", "/volumes/{name}/backups/{id}/restore-files", "/volumes/{name}/backups/{id}?action=restorefiles")
)

// A backup is Arcane's record of one backup. Only Arcane 3, which makes them in the background, gives a status.
type backup struct {
	ID         string    `json:"id"`
	Size       int64     `json:"size"`
	Created    time.Time `json:"createdAt"`
	Status     string    `json:"status"`
	Error      string    `json:"error"`
	ActivityID string    `json:"activityId"`
}

func (b backup) identity() (string, []string) { return b.ID, nil }

func (b backup) isUsable() bool { return b.Status == "" || b.Status == "succeeded" }

type backupRow struct {
	ID      string `json:"backupId"`
	Created string `json:"created"`
	Size    int64  `json:"size"`
	// Unusable is the status of a backup that has not succeeded.
	Unusable string `json:"unusable,omitempty"`
}

func (r backupRow) key() string { return r.Created + r.ID }

func (b backup) row() backupRow {
	row := backupRow{ID: b.ID, Created: b.Created.UTC().Format(time.RFC3339), Size: b.Size}
	if !b.isUsable() {
		row.Unusable = strings.TrimSpace(b.Status + " " + b.Error)
	}
	return row
}

// backupsOf returns a volume's backups. They outlive it, so the volume need not exist if it has any.
func backupsOf(ctx context.Context, s *Session, ref string) (volume, []record[backup], error) {
	v, missing := findVolume(ctx, s, ref)
	if missing != nil && !arcane.Is(missing, arcane.NotFound) {
		return v, nil, missing
	}
	if missing != nil {
		v = volume{Name: ref}
	}
	backups, err := getRecords[backup](ctx, s, listBackupsRoute.At(s.Env.ID, v.Name))
	if err == nil && len(backups) == 0 {
		err = missing
	}
	return v, backups, err
}

func listBackups(ctx context.Context, s *Session, ref string, _ noParams) ([]record[backupRow], error) {
	_, backups, err := backupsOf(ctx, s, ref)
	return rowsOf(backups, func(b backup) (backupRow, bool) { return b.row(), true }), err
}

type backupParams struct {
	BackupID string `json:"backupId" doc:"from volume.list-backups, or latest" required:"true" max:"300"`
}

// backupName is how Arcane names a backup after its volume.
var backupName = regexp.MustCompile(`^([\w.-]+)-\d{16,}-[0-9a-f]{8}$`)

func (p backupParams) find(ctx context.Context, s *Session, ref string) (volume, backup, error) {
	if parts := backupName.FindStringSubmatch(p.BackupID); ref == "" && parts != nil {
		ref = parts[1]
	}
	if ref == "" {
		return volume{}, backup{}, arcane.Errorf(arcane.InvalidParams, "that backupId does not say which volume it is of").WithHint("Give the volume as id.")
	}
	v, records, err := backupsOf(ctx, s, ref)
	if err != nil {
		return v, backup{}, err
	}
	var backups []backup
	for _, r := range records {
		backups = append(backups, r.value)
	}
	if usable := keep(backups, backup.isUsable); p.BackupID == "latest" && len(usable) > 0 {
		return v, slices.MaxFunc(usable, func(a, b backup) int { return a.Created.Compare(b.Created) }), nil
	}
	b, err := pick("backup", p.BackupID, backups)
	if arcane.Is(err, arcane.NotFound) {
		err = arcane.AsError(err).WithHint("Call %s.", s.nextCall("volume.list-backups", v.Name))
	}
	return v, b, err
}

type backupOf struct {
	Name string `json:"name"`
	backupRow
}

func createBackup(ctx context.Context, s *Session, ref string, _ noParams) (*Change, error) {
	v, err := findVolume(ctx, s, ref) // Arcane would make a missing one, and back up its emptiness.
	change := single(v.target(s), createBackupRoute.At(s.Env.ID, v.Name), named{Name: v.Name}, s.nextCall("volume.list-backups", v.Name))
	change.Run = func(ctx context.Context, w *arcane.Writer) (any, error) {
		b, err := backUp(ctx, s, w, v.Name)
		return backupOf{v.Name, b.row()}, err
	}
	return change, err
}

// backUp returns once the backup is whole.
func backUp(ctx context.Context, s *Session, w *arcane.Writer, name string) (backup, error) {
	w.Say("backing up " + name)
	b, err := sendFor[backup](ctx, w, createBackupRoute.At(s.Env.ID, name))
	if err != nil || b.isUsable() {
		return b, err
	}
	if _, err := w.Follow(ctx, s.Env.ID, b.ActivityID); err != nil {
		return b, err
	}
	_, b, err = backupParams{b.ID}.find(ctx, s, name)
	if err == nil && !b.isUsable() {
		err = arcane.Failure("the backup is " + b.row().Unusable)
	}
	return b, err
}

func deleteBackup(ctx context.Context, s *Session, ref string, p backupParams) (*Change, error) {
	v, b, err := p.find(ctx, s, ref)
	change := single(v.target(s), deleteBackupRoute.At(s.Env.ID, b.ID), backupOf{v.Name, b.row()}, s.nextCall("volume.list-backups", v.Name))
	change.Targets = append(change.Targets, s.target("backup", b.ID, b.ID, ""))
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

func readArchive(ctx context.Context, s *Session, b backup) (archive, error) {
	names, err := arcane.Get[[]string](ctx, s.Arcane, backupFilesRoute.At(s.Env.ID, b.ID))
	folders := map[string]bool{"": true}
	for _, name := range names {
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	leaves := keep(names, func(name string) bool { return !folders[name] && !strings.HasSuffix(name, "/") })
	slices.Sort(leaves)
	return archive{leaves, slices.Contains(names, "")}, err // Only tar lists the root.
}

type backupFileRow struct {
	Name string `json:"name"`
}

func (r backupFileRow) key() string { return r.Name }

func listBackupFiles(ctx context.Context, s *Session, ref string, p backupParams) ([]record[backupFileRow], error) {
	_, b, err := p.find(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	contents, err := readArchive(ctx, s, b)
	rows := make([]record[backupFileRow], len(contents.leaves))
	for i, name := range contents.leaves {
		rows[i].value.Name = name
	}
	return rows, err
}

type restoreFilesParams struct {
	backupParams
	Paths []string `json:"paths" doc:"files or folders, from volume.backup-files" required:"true" min:"1" max:"1000"`
}

func (p *restoreFilesParams) check() error {
	for i, name := range p.Paths {
		if err := checkPath("paths", name); err != nil {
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

func restoreVolume(ctx context.Context, s *Session, ref string, p backupParams) (*Change, error) {
	return restoreFiles(ctx, s, ref, restoreFilesParams{backupParams: p})
}

// restoreFiles without paths restores all that the backup has.
func restoreFiles(ctx context.Context, s *Session, ref string, p restoreFilesParams) (*Change, error) {
	v, b, err := p.find(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := s.Caller.Hold(ctx, s.Env, v.Labels.Project); err != nil {
		return nil, err
	}
	containers, err := allContainers(ctx, s)
	if err != nil {
		return nil, err
	}
	users := mounting(containers, v.Name)
	if active := keep(users, containerSummary.isActive); len(active) > 0 {
		return nil, inUse("volume", v.Name, active).WithHint("Nothing was changed. Stop those containers, restore, then start them.")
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
	change := single(v.target(s), restoreFilesRoute.At(s.Env.ID, v.Name, b.ID).With(map[string][]string{"paths": paths}), out, s.nextCall("volume.browse", v.Name))
	change.Targets = append(change.Targets, s.target("backup", b.ID, b.ID, ""))
	for _, c := range users {
		change.Targets = append(change.Targets, c.target(s))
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
		return distinct(paths), a.leaves, nil
	}
	for _, wanted := range paths {
		under := keep(a.leaves, func(name string) bool { return name == wanted || strings.HasPrefix(name, wanted+"/") })
		if len(under) == 0 {
			return nil, nil, arcane.Errorf(arcane.NotFound, "the backup has no %q", wanted).WithHint("Call volume.backup-files to see what it has.")
		}
		leaves = append(leaves, under...)
	}
	return distinct(paths), distinct(leaves), nil
}
