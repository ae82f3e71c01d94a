package project

import (
	"context"
	"fmt"
	"time"

	"github.com/rarcane-go/rarcane/arcane/backup"
	"github.com/rarcane-go/rarcane/arcane/deploy"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
	"github.com/rarcane-go/rarcane/arcane/rehearsal"
)

type settleParams struct {
	Settle int `json:"settle" doc:"seconds for which every service must stay up" default:"10" min:"1" max:"600"`
}

func (p settleParams) duration() time.Duration { return time.Duration(p.Settle) * time.Second }

type applyParams struct {
	project.EditParams
	Pull          bool `json:"pull" doc:"pull the images first; alone, this updates the stack"`
	ForceRecreate bool `json:"forceRecreate" doc:"recreate containers that have not changed too"`
	Rehearse      bool `json:"rehearse" doc:"first try the change on an isolated copy of the data; if it fails there, the project is not touched"`
	backup.Care
	settleParams
}

func applyProject(ctx context.Context, s *op.Session, ref string, p applyParams) (*op.Change, error) {
	st, err := project.Open(ctx, s, ref, inventory.Networks, inventory.Images)
	if err != nil {
		return nil, err
	}
	after, err := st.Edited(ctx, "", &p.EditParams)
	if err != nil {
		return nil, err
	}
	a := &deploy.Apply{Stack: st, Operation: "project.apply", After: after, Pull: p.Pull, ForceRecreate: p.ForceRecreate, Settle: p.duration(), Protect: p.Protect}
	if p.Rehearse {
		a.Rehearsal = &rehearsal.Rehearsal{Stack: st, Operation: a.Operation, After: after, Settle: a.Settle, Pull: p.Pull}
	}
	return a.Prepare(ctx)
}

type historyRow struct {
	Entry     int             `json:"entry"`
	Time      string          `json:"time"`
	Operation string          `json:"operation"`
	Caller    string          `json:"caller"`
	Changed   []string        `json:"changed,omitempty"`
	Outcome   project.Outcome `json:"outcome"`
}

func (r historyRow) Key() string { return fmt.Sprintf("%09d", r.Entry) }

// listProjectHistory shows no files; the preview of project.rollback has the masked difference.
func listProjectHistory(ctx context.Context, s *op.Session, ref string, _ op.NoParams) ([]op.Record[historyRow], error) {
	listed, err := inventory.FindProject(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	entries, err := project.HistoryOf(s, listed.ID)
	rows := make([]op.Record[historyRow], len(entries))
	for i, e := range entries {
		rows[i].Value = historyRow{e.Number, e.Started.Format(time.RFC3339), e.Operation, e.Caller, e.Changed, e.Outcome}
		if e.Problem != nil {
			rows[i].Value.Time, s.Caveat = "", e.Problem.Error()
		}
	}
	return rows, err
}

type rollbackParams struct {
	Entry int `json:"entry" doc:"from project.history; by default the last change that still stands, or after a rollback the same one again" min:"0"`
	settleParams
	backup.Care
	Revision    string `json:"revision" doc:"from project.compose; refuse if the files have changed since"`
	IfUnwritten bool   `json:"ifUnwritten" doc:"past an upgrade of PostgreSQL: refuse if it has taken a write since; takes and restores no set"`
}

func rollbackProject(ctx context.Context, s *op.Session, ref string, p rollbackParams) (*op.Change, error) {
	st, err := project.Open(ctx, s, ref, inventory.Networks, inventory.Images)
	if err != nil {
		return nil, err
	}
	if err := st.CheckRevision(p.Revision); err != nil {
		return nil, err
	}
	a, err := deploy.Rollback(ctx, st, p.Entry)
	if err != nil {
		return nil, err
	}
	if a.Settle = p.duration(); p.IfUnwritten {
		if err := a.RequireUnwritten(); err != nil {
			return nil, err
		}
		p.Backup, p.RestoreData = new(false), new(false) // No data is overwritten, and a set would start what was stopped for the look.
	}
	return backup.Rollback(ctx, a, p.Care)
}
