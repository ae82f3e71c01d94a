package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/history"
)

// remember puts the project as it is on disk, before a change's first write.
func (st *stack) remember(operation string, changed []string, services []history.Service) (*history.Record, error) {
	s := st.session
	entry, err := history.In(s.StateDir).Begin(history.Entry{
		EnvID: s.Env.ID, EnvName: s.Env.Name, ProjectID: st.ID, Project: st.Name, Operation: operation, Caller: s.Caller.Self().Caller,
		Changed: changed, Before: st.now.Files, Services: services,
	})
	if err != nil {
		return nil, arcane.Errorf(arcane.WriteDisabled, "the project's present files cannot be saved, so nothing was changed: %v", err).
			WithHint("The operator should free disk space or correct rarcane's state folder; then call again.")
	}
	return entry, nil
}

func historyWarning(err error) string {
	if err == nil {
		return ""
	}
	return "The project's history could not be updated: " + err.Error()
}

type historyRow struct {
	Entry     int             `json:"entry"`
	Time      string          `json:"time"`
	Operation string          `json:"operation"`
	Caller    string          `json:"caller"`
	Changed   []string        `json:"changed,omitempty"`
	Outcome   history.Outcome `json:"outcome"`
}

func (r historyRow) key() string { return fmt.Sprintf("%09d", r.Entry) }

func projectHistory(s *Session, projectID string) ([]history.Entry, error) {
	entries, err := history.In(s.StateDir).List(s.Env.ID, projectID)
	if err != nil {
		return nil, arcane.Errorf(arcane.InternalError, "the project's history cannot be read: %v", err).WithHint("Tell the operator.")
	}
	return entries, nil
}

// listProjectHistory shows no files; the preview of project.rollback has the masked difference.
func listProjectHistory(ctx context.Context, s *Session, ref string, _ noParams) ([]record[historyRow], error) {
	project, err := findProject(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	entries, err := projectHistory(s, project.ID)
	rows := make([]record[historyRow], len(entries))
	for i, e := range entries {
		rows[i].value = historyRow{e.Number, e.Started.Format(time.RFC3339), e.Operation, e.Caller, e.Changed, e.Outcome}
	}
	return rows, err
}

// An unfinishedChange is one whose process died, or lost Arcane, before it knew the outcome.
type unfinishedChange struct {
	Env       string `json:"env"`
	Name      string `json:"name"`
	Operation string `json:"operation"`
	Started   string `json:"started"`
	Next      string `json:"next"`
}

// wayBack is the call that undoes an entry.
func wayBack(s *Session, e history.Entry) string {
	return fmt.Sprintf(`%s params={"entry":%d}`, s.nextCall("project.rollback", e.Project), e.Number)
}

// unfinishedChanges returns those in envs, but for projects that are known to be gone.
func unfinishedChanges(ctx context.Context, s *Session, envs []Environment) ([]unfinishedChange, error) {
	entries, err := history.In(s.StateDir).Unfinished()
	var changes []unfinishedChange
	for _, e := range entries {
		i := slices.IndexFunc(envs, func(env Environment) bool { return env.ID == e.EnvID })
		if i < 0 || s.Caller.Allow("project.history") != nil {
			continue
		}
		there := s.in(envs[i])
		asking, cancel := context.WithTimeout(ctx, patience)
		_, lookupErr := findProject(asking, there, e.ProjectID)
		cancel()
		if !arcane.Is(lookupErr, arcane.NotFound) {
			next := "To go back, call " + wayBack(there, e) + "; to keep the files as they are, call project.apply with no edits"
			changes = append(changes, unfinishedChange{there.Env.Ref(), e.Project, e.Operation, e.Started.Format(time.RFC3339), next})
		}
	}
	return changes, err
}

type rollbackParams struct {
	Entry int `json:"entry" doc:"from project.history; by default the last change that still stands" min:"0"`
	settleParams
	Revision string `json:"revision" doc:"from project.compose; refuse if the files have changed since"`
}

func rollbackProject(ctx context.Context, s *Session, ref string, p rollbackParams) (*Change, error) {
	st, err := openStack(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	if err := st.checkRevision(p.Revision); err != nil {
		return nil, err
	}
	entries, err := projectHistory(s, st.ID)
	if err != nil {
		return nil, err
	}
	entries = keep(entries, func(e history.Entry) bool { return e.Number == p.Entry || p.Entry == 0 && e.Outcome != history.Undone })
	if len(entries) == 0 {
		return nil, arcane.Errorf(arcane.NotFound, "project %s has no such change to go back from", st.Name).WithHint("Call %s.", st.next("project.history"))
	}
	entry := entries[len(entries)-1]
	hideDotEnv(s, entry.Before.Env)
	a := &application{stack: st, operation: "project.rollback", after: st.redraw(entry.Before), settle: p.duration(), revive: entry.Services}
	return a.prepare(ctx)
}
