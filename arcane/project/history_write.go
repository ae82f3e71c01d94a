package project

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/state"
	"github.com/rarcane-go/rarcane/auth/durable"
)

// An OpenEntry is the entry of a change that this process is making.
type OpenEntry struct {
	HistoryEntry
	folder  string
	earlier []HistoryEntry
	release func()
}

// Begin numbers an entry and has it on disk when it returns. The caller holds
// the project, and must Release the record.
func (h History) Begin(entry HistoryEntry) (*OpenEntry, error) {
	r, err := h.Resume(entry)
	r.Version, r.Number, r.Started = 1, 1, time.Now().UTC().Truncate(time.Second)
	if len(entry.Others) > 0 {
		r.Version = historyVersion
	}
	if err == nil {
		r.earlier, err = readFolder(r.folder, closedSuffix)
	}
	if len(r.earlier) > 0 {
		r.Number = r.earlier[len(r.earlier)-1].Number + 1
	}
	if err == nil {
		err = r.store(r.HistoryEntry)
	}
	if err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

// Resume takes up an unfinished entry, so that it can be ended. The caller holds the project, and must Release the record.
func (h History) Resume(entry HistoryEntry) (*OpenEntry, error) {
	folder := h.folder(entry.EnvID, entry.ProjectID)
	release, err := lockIn(folder).Claim(state.ForWriters)
	return &OpenEntry{HistoryEntry: entry, folder: folder, release: release}, err
}

// End records the outcome and drops the oldest entries, but not the one that a
// rollback went back to, nor one that cannot be read. A change that is Done
// leaves the project in a known state, and so supersedes unfinished ones.
func (r *OpenEntry) End(outcome Outcome) error {
	err := r.close(r.HistoryEntry, outcome)
	for i, e := range r.earlier {
		if e.Outcome == "" && outcome == Done {
			err = errors.Join(err, r.close(e, Superseded))
		} else if e.Outcome != "" && e.Outcome != Unreadable && e.Number != r.Restores && len(r.earlier)-i >= KeptEntries {
			// An entry is still named open if its process died in the middle of closing it.
			err = errors.Join(err, os.RemoveAll(r.path(e, closedSuffix)), os.RemoveAll(r.path(e, openSuffix)))
		}
	}
	return err
}

// Update stores what has been added to the entry since it began.
func (r *OpenEntry) Update() error { return r.store(r.HistoryEntry) }

// Discard removes the entry of a change that turned out to change nothing.
func (r *OpenEntry) Discard() error { return os.Remove(r.path(r.HistoryEntry, openSuffix)) }

// Release lets go of the entry, which is unfinished unless it has ended.
func (r *OpenEntry) Release() { r.release() }

func (r *OpenEntry) path(e HistoryEntry, suffix string) string {
	return filepath.Join(r.folder, strconv.Itoa(e.Number)+suffix)
}

func (r *OpenEntry) close(e HistoryEntry, outcome Outcome) error {
	e.Outcome = outcome
	if err := r.store(e); err != nil {
		return err
	}
	return durable.Rename(r.path(e, openSuffix), r.path(e, closedSuffix))
}

func (r *OpenEntry) store(e HistoryEntry) error {
	return state.Save(r.path(e, openSuffix), e, jsontext.WithIndent("  "))
}

// Remember puts the project as it is on disk, before the first write of a change to after.
// It completes entry, and the caller must Release the record.
func (st *Stack) Remember(entry HistoryEntry, after Blueprint) (*OpenEntry, error) {
	s := st.Session
	entry.EnvID, entry.EnvName, entry.ProjectID, entry.Project = s.Env.Place().Key(), s.Env.Name, st.ID, st.Name
	entry.Caller, entry.Before, entry.Others = s.Caller.Self().Caller, st.Current.Files, st.Replaced(after)
	record, err := HistoryIn(s.StateDir).Begin(entry)
	if err != nil {
		return nil, client.Errorf(client.WriteDisabled, "the project's present files cannot be saved, so nothing was changed: %v", err).
			WithHint("The operator should free disk space or correct rarcane's state folder; then call again.")
	}
	return record, nil
}

// ProcessesOf returns the present runs of containers, for an entry's Outdated.
func ProcessesOf(containers []inventory.Container) []Process {
	return op.Map(containers, func(c inventory.Container) Process { return Process{c.ID, c.State.StartedAt} })
}

// HistoryWarning words a failure to update the history, which does not undo the change.
func HistoryWarning(err error) string {
	if err == nil {
		return ""
	}
	return "The project's history could not be updated: " + err.Error()
}

// HistoryOf returns a project's entries, oldest first.
func HistoryOf(s *op.Session, projectID string) ([]HistoryEntry, error) {
	entries, err := HistoryIn(s.StateDir).List(s.Env.Place().Key(), projectID)
	if err != nil {
		return nil, client.Errorf(client.InternalError, "the project's history cannot be read: %v", err).WithHint("Tell the operator.")
	}
	return entries, nil
}

// WayBack is the call that undoes an entry. For a rollback that was cut short, it is the call that finishes it.
func WayBack(s *op.Session, e HistoryEntry) *client.NextCall {
	return s.NextCall("project.rollback", e.Project).With(struct {
		Entry       int  `json:"entry"`
		IfUnwritten bool `json:"ifUnwritten,omitzero"`
	}{cmp.Or(e.Restores, e.Number), e.Unwritten.Value != ""})
}

// PassOn makes a project's ended changes the history of its heir on another host, in place of any that the heir has.
// What they say of containers and anonymous volumes holds only on the first host, and is dropped.
func (h History) PassOn(from op.Environment, projectID string, to op.Environment, heirID string) error {
	entries, err := h.List(from.Place().Key(), projectID)
	if err != nil || len(entries) == 0 {
		return err
	}
	if err := h.Forget(to.Place().Key(), heirID); err != nil {
		return err
	}
	for _, e := range op.Filter(entries, func(e HistoryEntry) bool { return e.Outcome != Unreadable && e.Outcome != Unfinished }) {
		e.EnvID, e.EnvName, e.Env, e.ProjectID, e.Volumes, e.Outdated = to.Place().Key(), to.Name, to.Ref(), heirID, nil, nil
		if err := state.Save(filepath.Join(h.folder(e.EnvID, heirID), strconv.Itoa(e.Number)+closedSuffix), e); err != nil {
			return err
		}
	}
	return nil
}
