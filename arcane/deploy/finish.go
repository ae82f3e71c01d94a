package deploy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/client"
	"github.com/rarcane-go/rarcane/arcane/inventory"
	"github.com/rarcane-go/rarcane/arcane/op"
	"github.com/rarcane-go/rarcane/arcane/project"
	"github.com/rarcane-go/rarcane/arcane/watch"
)

const (
	// quietTime is how long a project's containers must stay as they are before a change that was cut short is judged.
	quietTime = 10 * time.Second
	// arcanesPatience is a little over the time for which Arcane goes on with a deploy whose caller has left.
	arcanesPatience = 150 * time.Second
	// briefRun is how long a failed change may have run for its set to be put back unasked. Later, it may have taken in real data.
	briefRun = 5 * time.Minute
)

// Abandoned returns the applies that no process is at, and that say enough for Finish.
func Abandoned(stateDir string) ([]project.HistoryEntry, error) {
	entries, err := project.HistoryIn(stateDir).Unfinished()
	return op.Filter(entries, func(e project.HistoryEntry) bool { return e.Saves != "" }), err
}

// Finish ends an apply that was cut short, if the project works with its files as they are. If not, it returns the call that
// goes back, as it does for a migration whose own checks never ended, where that costs no row. With neither, a person has to decide. The caller holds the project.
func Finish(ctx context.Context, s *op.Session, w *client.Writer, entry project.HistoryEntry) (ended bool, back *client.NextCall, err error) {
	w.Say("waiting for " + entry.Project + " to settle")
	st, err := settled(ctx, s, entry.ProjectID)
	if client.Is(err, client.NotFound) {
		return true, nil, project.HistoryIn(s.StateDir).Forget(entry.EnvID, entry.ProjectID)
	}
	if err != nil {
		return false, nil, err
	}
	outcome := project.Done
	if project.RevisionOf(s, st.Current.Files) != entry.Saves {
		outcome = project.Undone
		if st.Current.Files != entry.Before {
			return false, nil, nil
		}
	}
	if entry.SetsPasswords { // Services may live on their open connections, whichever password the database has.
		return false, project.WayBack(s, entry), nil
	}
	deployed, err := isDeployed(ctx, st, entry)
	if err != nil {
		return false, nil, err
	}
	verdict := Failed
	if deployed {
		if verdict, _, err = Check(ctx, st, 0); err != nil {
			return false, nil, err
		}
	}
	if takeBack, err := isToBeTakenBack(ctx, st, w, entry, outcome, verdict); err != nil {
		return false, nil, err
	} else if takeBack {
		return false, project.WayBack(s, entry), nil
	}
	if verdict == Passed {
		record, err := project.HistoryIn(s.StateDir).Resume(entry)
		defer record.Release()
		if err == nil {
			err = record.End(outcome)
		}
		return err == nil, nil, err
	}
	ran := slices.ContainsFunc(entry.Services, func(service project.Service) bool { return service.Running })
	if !ran || entry.Restores != 0 || hasSwitched(st, entry) {
		return false, nil, nil
	}
	back, err = unaskedWayBack(ctx, st, entry, deployed)
	return false, back, err
}

// unaskedWayBack returns the rollback of a change that does not work, or nil where that could cost real data.
func unaskedWayBack(ctx context.Context, st *project.Stack, entry project.HistoryEntry, deployed bool) (*client.NextCall, error) {
	back := project.WayBack(st.Session, entry)
	if !entry.TakesDataBack && !entry.MovesData {
		return back, nil
	}
	made := op.Filter(st.Containers, func(c inventory.ContainerSummary) bool { return c.Created >= entry.Started.Unix() })
	if len(made) == 0 && len(st.Containers) >= len(entry.Services) { // Only the earlier version has written to the data.
		return back.With(map[string]any{"entry": entry.Number, "restoreData": false}), nil
	}
	seen, err := inventory.Inspect(ctx, st.Session, st.Containers)
	if err != nil {
		return nil, err
	}
	began, ended := entry.Started, time.Time{}
	if len(made) > 0 {
		began = time.Unix(slices.MinFunc(made, func(a, b inventory.ContainerSummary) int { return cmp.Compare(a.Created, b.Created) }).Created, 0)
	}
	var failed bool
	for _, c := range seen {
		failed = failed || failedByItself(c, st.Containers)
		finished := op.TimeOf(c.State.FinishedAt)
		if inventory.IsActive(c.State.Status) {
			finished = time.Now()
		}
		if finished.After(ended) {
			ended = finished
		}
	}
	if ended.Sub(began) > briefRun || deployed && !failed {
		return nil, nil
	}
	return back, nil
}

// failedByItself tells a container's own fault from a stop, which may have come after it had worked.
func failedByItself(c inventory.Container, listed []inventory.ContainerSummary) bool {
	const killed, terminated = 137, 143
	stopped := !inventory.IsActive(c.State.Status) && slices.Contains([]int{0, killed, terminated}, c.State.ExitCode)
	if stopped || c.State.Status == "paused" {
		return false
	}
	return watch.FaultOf(c) != "" || slices.ContainsFunc(listed, func(row inventory.ContainerSummary) bool { return row.ID == c.ID && c.IsUnsteady(row) })
}

// settled returns the project once no container has come or gone for quietTime, and none is about to start.
func settled(ctx context.Context, s *op.Session, projectID string) (st *project.Stack, err error) {
	var known []inventory.ContainerSummary
	changed := time.Now()
	retry(ctx, arcanesPatience, func() bool {
		if st, err = project.Open(ctx, s, projectID); err != nil {
			return true
		}
		same := slices.EqualFunc(known, st.Containers, func(a, b inventory.ContainerSummary) bool { return a.ID == b.ID })
		if !same || slices.ContainsFunc(st.Containers, func(c inventory.ContainerSummary) bool { return strings.Contains(c.Status, "health: starting") }) {
			known, changed = st.Containers, time.Now()
		}
		return time.Since(changed) >= quietTime
	})
	return st, err
}

// isDeployed reports whether the project's containers are made from its files, with the data that it had.
func isDeployed(ctx context.Context, st *project.Stack, entry project.HistoryEntry) (bool, error) {
	// A new container may not have been given the data of its anonymous volumes yet.
	now := anonymousVolumes(st.Containers)
	if slices.ContainsFunc(entry.Volumes, func(v project.AnonymousVolume) bool { return !slices.Contains(now, v) }) {
		return false, nil
	}
	undeployed, err := Undeployed(ctx, st, st.Containers)
	return len(undeployed) == 0, err
}
