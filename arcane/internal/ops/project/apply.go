package project

import (
	"context"
	"fmt"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/backup"
	"github.com/rarcane-go/rarcane/arcane/internal/deploy"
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
	Pull          bool `json:"pull" doc:"pull the images first; alone, this updates the stack"`
	ForceRecreate bool `json:"forceRecreate" doc:"recreate containers that have not changed too"`
	Backup        bool `json:"backup" doc:"back up the project's named volumes first"`
	settleParams
}

func applyProject(ctx context.Context, s *op.Session, ref string, p applyParams) (*op.Change, error) {
	st, err := stack.Open(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	after, err := st.Edited(ctx, "", &p.EditParams)
	if err != nil {
		return nil, err
	}
	a := &deploy.Apply{Stack: st, Operation: "project.apply", After: after, Pull: p.Pull, ForceRecreate: p.ForceRecreate, Settle: p.duration()}
	if p.Backup {
		a.First = backUpVolumes(st)
	}
	return a.Prepare(ctx)
}

// backUpVolumes returns the step that backs up each of a project's own named volumes.
func backUpVolumes(st *stack.Stack) *deploy.Step {
	s := st.Session
	step := &deploy.Step{BacksUp: st.LabelledVolumes(st.Host.Volumes), Effects: []op.Effect{op.BacksUpVolume.On()}}
	for _, declared := range st.Current.Model.Volumes {
		if st.VolumeNamed(declared.Name).ID != "" && !declared.External {
			step.BacksUp = op.Distinct(append(step.BacksUp, declared.Name))
		}
	}
	for _, name := range step.BacksUp {
		step.Requests = append(step.Requests, backup.CreateRoute.At(s.Env.ID, name))
	}
	step.Run = func(ctx context.Context, w *arcane.Writer) (ids []string, err error) {
		for _, name := range step.BacksUp {
			made, err := backup.Create(ctx, s, w, name)
			if err != nil {
				failure := arcane.AsError(err).WithHint("The project was not changed. Correct the cause, or leave params.backup out.")
				failure.Message = "volume " + name + " could not be backed up: " + failure.Message
				return ids, failure
			}
			ids = append(ids, made.ID)
		}
		return ids, nil
	}
	return step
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
		if e.Problem != nil {
			rows[i].Value.Time, s.Caveat = "", e.Problem.Error()
		}
	}
	return rows, err
}

type rollbackParams struct {
	Entry int `json:"entry" doc:"from project.history; by default the last change that still stands, or after a rollback the same one again" min:"0"`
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
	a, err := deploy.Rollback(ctx, st, p.Entry)
	if err != nil {
		return nil, err
	}
	a.Settle = p.duration()
	return a.Prepare(ctx)
}
