// Package backup finds and makes backups.
package backup

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

var ListRoute = op.OnHost("GET", "/volumes/{name}/backups")

var CreateRoute = op.OnHost("POST", "/volumes/{name}/backups")

// A Backup is Arcane's record of one backup. Only Arcane 3, which makes them in the background, gives a status.
type Backup struct {
	ID         string    `json:"id"`
	Size       int64     `json:"size"`
	Created    time.Time `json:"createdAt"`
	Status     string    `json:"status"`
	Error      string    `json:"error"`
	ActivityID string    `json:"activityId"`
}

func (b Backup) Identity() (string, []string) { return b.ID, nil }

func (b Backup) isUsable() bool { return b.Status == "" || b.Status == "succeeded" }

type Row struct {
	ID      string `json:"backupId"`
	Created string `json:"created"`
	Size    int64  `json:"size"`
	// Unusable is the status of a backup that has not succeeded.
	Unusable string `json:"unusable,omitempty"`
}

func (r Row) Key() string { return r.Created + r.ID }

func (b Backup) Row() Row {
	row := Row{ID: b.ID, Created: b.Created.UTC().Format(time.RFC3339), Size: b.Size}
	if !b.isUsable() {
		row.Unusable = strings.TrimSpace(b.Status + " " + b.Error)
	}
	return row
}

// OfVolume returns a volume's backups. They outlive it, so the volume need not exist if it has any.
func OfVolume(ctx context.Context, s *op.Session, ref string) (inventory.Volume, []op.Record[Backup], error) {
	v, missing := inventory.FindVolume(ctx, s, ref)
	if missing != nil && !arcane.Is(missing, arcane.NotFound) {
		return v, nil, missing
	}
	if missing != nil {
		v = inventory.Volume{Name: ref}
	}
	backups, err := op.GetRecords[Backup](ctx, s, ListRoute.At(s.Env.ID, v.Name))
	if err == nil && len(backups) == 0 {
		err = missing
	}
	return v, backups, err
}

type Params struct {
	BackupID string `json:"backupId" doc:"from volume.list-backups, or latest" required:"true" max:"300"`
}

// backupName is how Arcane names a backup after its volume.
var backupName = regexp.MustCompile(`^([\w.-]+)-\d{16,}-[0-9a-f]{8}$`)

func (p Params) Find(ctx context.Context, s *op.Session, ref string) (inventory.Volume, Backup, error) {
	if parts := backupName.FindStringSubmatch(p.BackupID); ref == "" && parts != nil {
		ref = parts[1]
	}
	if ref == "" {
		return inventory.Volume{}, Backup{}, arcane.Errorf(arcane.InvalidParams, "that backupId does not say which volume it is of").WithHint("Give the volume as id.")
	}
	v, records, err := OfVolume(ctx, s, ref)
	if err != nil {
		return v, Backup{}, err
	}
	var backups []Backup
	for _, r := range records {
		backups = append(backups, r.Value)
	}
	if usable := op.Filter(backups, Backup.isUsable); p.BackupID == "latest" && len(usable) > 0 {
		return v, slices.MaxFunc(usable, func(a, b Backup) int { return a.Created.Compare(b.Created) }), nil
	}
	b, err := op.Pick(op.KindBackup, p.BackupID, backups)
	if arcane.Is(err, arcane.NotFound) {
		err = arcane.AsError(err).Suggest("", s.NextCall("volume.list-backups", v.Name))
	}
	return v, b, err
}

// Create returns once the backup is whole.
func Create(ctx context.Context, s *op.Session, w *arcane.Writer, name string) (Backup, error) {
	w.Say("backing up " + name)
	b, err := op.SendFor[Backup](ctx, w, CreateRoute.At(s.Env.ID, name))
	if err != nil || b.isUsable() {
		return b, err
	}
	if _, err := w.Follow(ctx, s.Env.ID, b.ActivityID); err != nil {
		return b, err
	}
	_, b, err = Params{b.ID}.Find(ctx, s, name)
	if err == nil && !b.isUsable() {
		err = arcane.Failure("the backup is " + b.Row().Unusable)
	}
	return b, err
}
