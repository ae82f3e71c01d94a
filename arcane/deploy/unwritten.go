package deploy

import (
	"context"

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
	if err != nil || value == "" {
		return err
	}
	a.record.Unwritten = project.WriteMark{Service: server.Container.Labels.Service, Value: value}
	return a.updateRecord("the new data")
}

// isUnwritten reports whether a project's database runs, and has taken no write since the mark.
func isUnwritten(ctx context.Context, st *project.Stack, probe helper.Probe, mark project.WriteMark) (bool, error) {
	running, err := inventory.Inspect(ctx, st.Session, op.Filter(st.Containers, func(c inventory.ContainerSummary) bool {
		return c.Labels.Service == mark.Service && c.State == "running" && !c.Labels.IsOneOff()
	}))
	servers := database.ServersAmong(running)
	if err != nil || len(servers) != 1 {
		return false, err
	}
	now, err := servers[0].WriteMark(ctx, probe)
	return now == mark.Value, err
}

// losslessWayBack returns the rollback of a migration that was cut short, or nil if rows would stay behind.
func losslessWayBack(ctx context.Context, st *project.Stack, w *client.Writer, entry project.HistoryEntry) (back *client.NextCall, err error) {
	err = helper.Do(ctx, st.Session, w, "system.recover", st.Name, func(k *helper.Work) error {
		unwritten, err := isUnwritten(ctx, st, k.Probe(w), entry.Unwritten)
		if unwritten {
			back = project.WayBack(st.Session, entry).With(map[string]any{"entry": entry.Number, "ifUnwritten": true})
		}
		return err
	})
	return back, err
}

// RequireUnwritten has a rollback fail, with nothing changed, unless the database has taken no write since its migration.
// The other services are stopped first, so that none writes after the look.
func (a *Apply) RequireUnwritten() error {
	mark := a.Restores.Unwritten
	if mark.Value == "" {
		return a.Session.Invalid("params.ifUnwritten needs an entry that upgraded PostgreSQL, and entry %d did not", a.Restores.Number)
	}
	clients := op.Filter(a.Containers, func(c inventory.ContainerSummary) bool {
		return c.IsActive() && c.Labels.Service != mark.Service && a.Current.Deploys(c.Labels.Service) && !c.Labels.IsOneOff()
	})
	var k *helper.Work
	look := func(ctx context.Context, w *client.Writer) (err error) {
		if k, err = helper.Begin(ctx, a.Session, w, a.Operation, a.Name); err != nil {
			return err
		}
		if err := k.Stop(ctx, w, clients); err != nil {
			return err
		}
		if unwritten, err := isUnwritten(ctx, a.Stack, k.Probe(w), mark); err != nil || unwritten {
			return err
		}
		return client.Errorf(client.Conflict, "service %s may have taken writes since its upgrade, which going back would leave behind", mark.Service).
			Suggest("It stays on the new version. If the user can do without those rows, call again without params.ifUnwritten.", a.NextCall("project.check"))
	}
	end := func(ctx context.Context, w *client.Writer, _ error) error {
		if k == nil {
			return nil
		}
		return k.End(ctx, w)
	}
	a.Migration = Migration{Stops: clients, Begin: op.Step{Do: look, Tidy: end}}
	return nil
}
