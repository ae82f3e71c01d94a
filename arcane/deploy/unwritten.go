package deploy

import (
	"context"
	"slices"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/database"
	"github.com/rarcane-go/rarcane/arcane/helper"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
)

// Going back from a migration leaves behind what was written to the new storage.
// The history has the database's write mark, which tells whether that is anything.

// NoteUnwritten puts into the history how a server stands that has just filled the new storage.
func (a *Apply) NoteUnwritten(ctx context.Context, probe helper.Probe, server database.Server) error {
	value, err := server.WriteMark(ctx, probe)
	if err != nil {
		return err
	}
	a.record.Unwritten = project.WriteMark{Service: server.Container.Labels.Service, Value: value}
	return a.updateRecord("the new data")
}

func markedContainers(st *project.Stack, mark project.WriteMark) []inventory.ContainerSummary {
	return op.Filter(st.Containers, func(c inventory.ContainerSummary) bool {
		return c.Labels.Service == mark.Service && !c.Labels.IsOneOff()
	})
}

// hasSwitched reports whether the database that an entry migrated no longer has the image that it had then.
func hasSwitched(st *project.Stack, entry project.HistoryEntry) bool {
	was := op.Find(entry.Services, func(service project.Service) bool { return service.Name == entry.Unwritten.Service })
	return was.Name != "" && !slices.ContainsFunc(markedContainers(st, entry.Unwritten), func(c inventory.ContainerSummary) bool { return c.ImageID == was.ImageID })
}

// markedServer returns the zero value unless the service has one database.
func markedServer(ctx context.Context, st *project.Stack, mark project.WriteMark) (server database.Server, err error) {
	seen, err := inventory.Inspect(ctx, st.Session, markedContainers(st, mark))
	if servers := database.ServersAmong(seen); len(servers) == 1 {
		server = servers[0]
	}
	return server, err
}

// isToBeTakenBack reports whether a migration that was cut short, or the taking back of one, should end on the old storage.
func isToBeTakenBack(ctx context.Context, st *project.Stack, w *client.Writer, entry project.HistoryEntry, outcome project.Outcome, verdict Verdict) (bool, error) {
	switch {
	case entry.Unwritten.Value == "":
		return false, nil
	case entry.Restores != 0:
		return verdict != Passed, nil
	case outcome == project.Undone && verdict == Passed:
		return false, nil
	}
	written, err := isSeenWritten(ctx, st, w, entry)
	return !written, err
}

// isSeenWritten reports whether the new database runs and says that it has taken a write.
// It stops nothing, and so cannot be sure that there was none: the rollback makes sure.
func isSeenWritten(ctx context.Context, st *project.Stack, w *client.Writer, entry project.HistoryEntry) (written bool, err error) {
	if !hasSwitched(st, entry) {
		return false, nil
	}
	server, err := markedServer(ctx, st, entry.Unwritten)
	if err != nil || server.Container.State.Status != "running" {
		return false, err
	}
	err = helper.Do(ctx, st.Session, w, "system.recover", st.Name, func(k *helper.Work) error {
		now, silence := server.WriteMark(ctx, k.Probe(w))
		written = silence == nil && now != entry.Unwritten.Value
		return nil
	})
	return written, err
}

// Unverified returns the failure of a migration whose services have stayed up, but whose database could not be asked.
// Nothing is known to be wrong with it, so it goes back only if its files show that it has taken no write.
func (a *Apply) Unverified(ctx context.Context, w *client.Writer, cause error) error {
	if a.stopIfUnwritten(ctx, w) {
		return cause
	}
	return client.AsError(cause).With(staysDeployed, true).
		Suggest("The new version runs, but its last check could not be made. It stays, since it may have taken writes that going back would leave behind.", a.NextCall("project.check"))
}

// stopIfUnwritten leaves a migrated project stopped if it reports true. It does not stop one that is seen to be written.
func (a *Apply) stopIfUnwritten(ctx context.Context, w *client.Writer) bool {
	mark := a.record.Unwritten
	if mark.Value == "" {
		return false
	}
	server, err := a.RunningServer(ctx, w, mark.Service)
	if err != nil {
		return false
	}
	if now, err := server.WriteMark(ctx, a.Migration.Work.Probe(w)); err != nil || now != mark.Value {
		return false
	}
	all, err := inventory.AllContainers(ctx, a.Session)
	return err == nil && a.stopAtMark(ctx, w, a.runningAmong(a.plan.own(all)), server, mark) == nil
}

// RequireUnwritten has a rollback fail, with nothing changed, unless the database has taken no write since its migration.
func (a *Apply) RequireUnwritten() error {
	if a.Restores.Unwritten.Value == "" || a.Restores.Restores != 0 {
		return a.Session.Invalid("params.ifUnwritten needs an entry that upgraded PostgreSQL, and entry %d did not", a.Restores.Number)
	}
	a.unwritten = a.Restores.Unwritten
	if hasSwitched(a.Stack, *a.Restores) {
		a.Migration = Migration{Stops: a.RunningServices(), Begin: op.Step{Do: a.checkUnwritten, Tidy: a.EndMigration}}
	}
	return nil
}

func (a *Apply) checkUnwritten(ctx context.Context, w *client.Writer) (err error) {
	server, err := markedServer(ctx, a.Stack, a.unwritten)
	if err != nil {
		return err
	}
	if a.Migration.Work, err = helper.Begin(ctx, a.Session, w, a.Operation, a.Name); err != nil {
		return err
	}
	err = a.stopAtMark(ctx, w, a.Migration.Stops, server, a.unwritten)
	a.Migration.HandedOver = err == nil
	return err
}

// stopAtMark stops services, and reads from their database's files that nothing was written. If it fails, the work starts them again as it ends.
func (a *Apply) stopAtMark(ctx context.Context, w *client.Writer, services []inventory.ContainerSummary, server database.Server, mark project.WriteMark) error {
	work := a.Migration.Work
	if err := work.Stop(ctx, w, services); err != nil {
		return err
	}
	now, err := server.FinalWriteMark(ctx, work.Probe(w))
	if err != nil {
		return err
	}
	if now != mark.Value {
		return client.Errorf(client.Conflict, "service %s may have taken writes or settings since its upgrade, which going back would leave behind", mark.Service).
			Suggest("It stays on the new version. If the user can do without those, call again without params.ifUnwritten.", a.NextCall("project.check"))
	}
	return work.Entrust(ctx, w, "", helper.ScratchPath{}, services)
}
