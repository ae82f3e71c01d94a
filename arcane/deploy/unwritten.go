package deploy

import (
	"cmp"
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

// An unwrittenCheck stops a project, and reads from its database's files that nothing was written.
type unwrittenCheck struct {
	*Apply
	work *helper.Work
	// passed says that the history, and no longer the work, answers for the stopped services.
	passed bool
}

// RequireUnwritten has a rollback fail, with nothing changed, unless the database has taken no write since its migration.
func (a *Apply) RequireUnwritten() error {
	if a.Restores.Unwritten.Value == "" || a.Restores.Restores != 0 {
		return a.Session.Invalid("params.ifUnwritten needs an entry that upgraded PostgreSQL, and entry %d did not", a.Restores.Number)
	}
	a.unwritten = a.Restores.Unwritten
	if hasSwitched(a.Stack, *a.Restores) {
		check := &unwrittenCheck{Apply: a}
		a.Migration = Migration{Stops: a.RunningServices(), Begin: op.Step{Do: check.run, Tidy: check.end}}
	}
	return nil
}

func (u *unwrittenCheck) run(ctx context.Context, w *client.Writer) (err error) {
	if u.work, err = helper.Begin(ctx, u.Session, w, u.Operation, u.Name); err != nil {
		return err
	}
	if err := u.work.Stop(ctx, w, u.Migration.Stops); err != nil {
		return err
	}
	server, err := markedServer(ctx, u.Stack, u.unwritten)
	if err != nil {
		return err
	}
	now, err := server.FinalWriteMark(ctx, u.work.Probe(w))
	if err != nil {
		return err
	}
	if now != u.unwritten.Value {
		return client.Errorf(client.Conflict, "service %s may have taken writes since its upgrade, which going back would leave behind", u.unwritten.Service).
			Suggest("It stays on the new version. If the user can do without those rows, call again without params.ifUnwritten.", u.NextCall("project.check"))
	}
	err = u.work.Entrust(ctx, w, "", helper.ScratchPath{}, u.Migration.Stops)
	u.passed = err == nil
	return err
}

func (u *unwrittenCheck) end(ctx context.Context, w *client.Writer, failure error) (err error) {
	if u.work == nil {
		return nil
	}
	if u.passed {
		err = u.StartUndeployed(ctx, w, failure)
	}
	return cmp.Or(u.work.End(ctx, w), err)
}
