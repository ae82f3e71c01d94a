package project

import (
	"context"
	"fmt"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/internal/stack"
)

type settleParams struct {
	Settle int `json:"settle" doc:"seconds for which every service must stay up" default:"10" min:"1" max:"600"`
}

func (p settleParams) duration() time.Duration { return time.Duration(p.Settle) * time.Second }

type applyParams struct {
	stack.EditParams
	Pull   bool `json:"pull" doc:"pull the images first; alone, this updates the stack"`
	Backup bool `json:"backup" doc:"back up the project's named volumes first"`
	settleParams
}

func applyProject(ctx context.Context, s *op.Session, ref string, p applyParams) (*op.Change, error) {
	st, err := stack.Open(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	files, err := st.Edited(&p.EditParams)
	if err != nil {
		return nil, err
	}
	a := &stack.Apply{Stack: st, Operation: "project.apply", After: st.WithFiles(files), Pull: p.Pull, Backup: p.Backup, WatchFor: p.duration()}
	return a.Prepare(ctx)
}

type historyRow struct {
	Entry     int             `json:"entry"`
	Time      string          `json:"time"`
	Operation string          `json:"operation"`
	Caller    string          `json:"caller"`
	Changed   []string        `json:"changed,omitempty"`
	Outcome   history.Outcome `json:"outcome"`
}

func (r historyRow) Key() string { return fmt.Sprintf("%09d", r.Entry) }

// listProjectHistory shows no files; the preview of project.rollback has the masked difference.
func listProjectHistory(ctx context.Context, s *op.Session, ref string, _ op.NoParams) ([]op.Record[historyRow], error) {
	project, err := inventory.FindProject(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	entries, err := stack.ProjectHistory(s, project.ID)
	rows := make([]op.Record[historyRow], len(entries))
	for i, e := range entries {
		rows[i].Value = historyRow{e.Number, e.Started.Format(time.RFC3339), e.Operation, e.Caller, e.Changed, e.Outcome}
	}
	return rows, err
}

type rollbackParams struct {
	Entry int `json:"entry" doc:"from project.history; by default the last change that still stands" min:"0"`
	settleParams
	Revision string `json:"revision" doc:"from project.compose; refuse if the files have changed since"`
}

func rollbackProject(ctx context.Context, s *op.Session, ref string, p rollbackParams) (*op.Change, error) {
	st, err := stack.Open(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.CheckRevision(p.Revision); err != nil {
		return nil, err
	}
	entries, err := stack.ProjectHistory(s, st.ID)
	if err != nil {
		return nil, err
	}
	entries = op.Filter(entries, func(e history.Entry) bool { return e.Number == p.Entry || p.Entry == 0 && e.Outcome != history.Undone })
	if len(entries) == 0 {
		return nil, arcane.Errorf(arcane.NotFound, "project %s has no such change to go back from", st.Name).Suggest("", st.NextCall("project.history"))
	}
	entry := entries[len(entries)-1]
	if entry.Problem != nil {
		return nil, arcane.Errorf(arcane.Conflict, "entry %d cannot be read: %v", entry.Number, entry.Problem).Suggest("Choose another entry.", st.NextCall("project.history"))
	}
	stack.HideDotEnv(s, entry.Before.Env)
	a := &stack.Apply{Stack: st, Operation: "project.rollback", After: st.WithFiles(entry.Before), WatchFor: p.duration(), OldImages: entry.Services}
	return a.Prepare(ctx)
}
