package deploy

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/compose"
	"github.com/rarcane-go/rarcane/arcane/database"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

// A Migration brings data to new storage, which an apply's new files mount in place of the old. That data needs no restore to go back.
type Migration struct {
	// From is the old volume, or the old folder on the host.
	From string
	// Stops are the containers that Begin stops, and the deploy starts.
	Stops []inventory.ContainerSummary
	// Begin runs before the set is taken, Move before the files are saved, and Verify once the services have stayed up.
	Begin, Move, Verify op.Step
	// Work is opened by Begin, whose Tidy is EndMigration.
	Work *helper.Work
	// HandedOver says that the history, and no longer the work, answers for the stopped services.
	HandedOver bool
}

// RunningServices returns the containers that a migration has to stop.
func (a *Apply) RunningServices() []inventory.ContainerSummary { return a.runningAmong(a.Containers) }

func (a *Apply) runningAmong(own []inventory.ContainerSummary) []inventory.ContainerSummary {
	return op.Filter(own, func(c inventory.ContainerSummary) bool {
		return c.IsActive() && a.Current.Deploys(c.Labels.Service) && !c.Labels.IsOneOff()
	})
}

// EndMigration ends the work, and starts what it has stopped, unless a deploy has, or may yet.
func (a *Apply) EndMigration(ctx context.Context, w *client.Writer, failure error) (err error) {
	m := a.Migration
	if m.Work == nil {
		return nil
	}
	if m.HandedOver && !a.plan.deployed && !client.Is(failure, client.OutcomeUnknown) {
		for _, fault := range helper.Start(ctx, a.Session, w, a.Containers, m.Stops) {
			err = cmp.Or[error](err, fault.Cause)
		}
	}
	return cmp.Or(m.Work.End(ctx, w), err)
}

// olderData is what a rollback past a migration has to say.
const olderData = "its database goes back to the storage that it had then; rows that were written since stay behind in the present storage"

// UndoesMigration reports whether the apply is a rollback past a migration, or past the undoing of one.
func (a *Apply) UndoesMigration() bool { return a.undoesMigration }

// noteOlderData has such a rollback say so, and refuses one whose volume is gone.
func (a *Apply) noteOlderData(change *op.Change) error {
	if a.Restores == nil || a.changes.Names == nil {
		return nil
	}
	entries, err := project.HistoryOf(a.Session, a.ID)
	a.undoesMigration = slices.ContainsFunc(entries, func(e project.HistoryEntry) bool {
		return e.MovesData && e.Number >= a.Restores.Number && e.Outcome != project.Undone
	})
	if !a.undoesMigration {
		return err
	}
	change.Add(op.Verb{Says: "switches the database storage of", Noun: "project", Harm: op.Overwrites}.Named(a.Name).Noting(olderData))
	for _, source := range a.earlierStorage() {
		if !path.IsAbs(source) && a.VolumeNamed(source).ID == "" {
			return a.storageIsGone(source)
		}
	}
	return err
}

// earlierStorage returns the volumes and folders that a rollback gives back to the databases whose image it changes.
func (a *Apply) earlierStorage() (sources []string) {
	was, _ := compose.SettingsOf(a.Current.Source) // Invalid files mount nothing.
	is, _ := compose.SettingsOf(a.After.Source)
	for _, name := range a.After.Deployed() {
		if _, isServer := database.EngineOf(is[name].Image, is[name].Command); !isServer || is[name].Image == was[name].Image {
			continue
		}
		declared := op.Filter(a.sourcesOf(a.After, is[name].Storage), func(source string) bool {
			return source != "" && !slices.Contains(a.sourcesOf(a.Current, was[name].Storage), source)
		})
		sources = append(sources, declared...)
		for _, v := range a.Restores.Volumes {
			if kind, _ := inventory.DatabaseOf(is[name].Image); len(declared) == 0 && v.Service == name && helper.Within(v.Path, kind.DataFolder) {
				sources = append(sources, v.Name)
			}
		}
	}
	return sources
}

// sourcesOf returns Docker's name for each volume, and the host's path for each folder. An anonymous volume has neither.
func (a *Apply) sourcesOf(files project.Blueprint, storage []compose.Storage) []string {
	return op.Map(storage, func(s compose.Storage) string {
		switch {
		case !s.IsBind:
			return op.Find(files.Model.Volumes, func(v compose.Resource) bool { return v.Key == s.Source }).Name
		case path.IsAbs(s.Source):
			return a.OnHost(s.Source)
		}
		return path.Join(a.HostFolder(), s.Source)
	})
}

const firstEntryScript = `test -f "$1" && printf 'file\n' || find "$1" -mindepth 1 -maxdepth 1 2>/dev/null | head -n 1`

// checkEarlierStorage stops a rollback that would start a database on nothing.
func (a *Apply) checkEarlierStorage(ctx context.Context, w *client.Writer) error {
	if !a.undoesMigration {
		return nil
	}
	return helper.Do(ctx, a.Session, w, a.Operation, a.Name, func(k *helper.Work) error {
		for _, source := range a.earlierStorage() {
			mount, within := helper.Mount{Source: source, Target: "/storage"}, ""
			if path.IsAbs(source) { // Docker would make a folder that is missing.
				mount.Source, within = path.Dir(source), path.Base(source)
			}
			entries, err := k.Probe(w).Run(ctx, helper.Job{Script: firstEntryScript, Args: []string{path.Join(mount.Target, within)}, Mounts: []helper.Mount{mount}})
			if err != nil {
				return err
			}
			if len(entries) == 0 {
				return a.storageIsGone(source)
			}
		}
		return nil
	})
}

func (a *Apply) storageIsGone(source string) error {
	next := a.NextCall("project.backups")
	if a.Restores.BackupID != "" {
		next = a.NextCall("project.restore").With(map[string]string{"backupId": a.Restores.BackupID})
	}
	return client.Errorf(client.Conflict, "the earlier data in %s is gone, so the database would start empty", source).
		Suggest("Nothing was changed. A set from before the change has that data.", next)
}
