package catalog

import (
	"cmp"
	"context"

	"github.com/rarcane-go/rarcane/arcane"
)

var (
	syncStatusRoute = renamed("GET", "/gitops-syncs/{id}/status", "/gitops/syncs/{id}/status")
	syncFilesRoute  = renamed("GET", "/gitops-syncs/{id}/files?path={path}", "/gitops/syncs/{id}/files?path={path}")
)

func init() {
	blog := Example{ID: "blog"}
	confirmed := Example{ID: "blog", Params: `{"confirm":true}`}
	register(
		list(Operation{Name: "gitops.list", Summary: "List the syncs that keep projects equal to Git.", Env: Required, Route: listSyncsRoute}, listSyncs),
		write(Operation{
			Name: "gitops.create", Summary: "Make a project from Git and keep it in sync. It is not deployed until project.up.",
			Env: Required, Route: createSyncRoute, Implies: []string{"project.create"},
			Example: Example{Params: `{"name":"blog","repositoryId":"stacks","branch":"main","composePath":"compose.yaml"}`},
		}, createSync),
		read(Operation{Name: "gitops.get", Summary: "Show a sync.", Env: Required, ID: Required, Route: listSyncsRoute, Example: blog}, getSync),
		read(Operation{Name: "gitops.status", Summary: "Show how the last sync ended.", Env: Required, ID: Required, Route: syncStatusRoute, Example: blog}, syncStatus),
		list(Operation{Name: "gitops.browse", Summary: "List one folder of a sync's branch.", Env: Required, ID: Required, Route: syncFilesRoute, Example: blog}, browseSync),
		write(Operation{
			Name: "gitops.update", Summary: "Change a sync. What is left out stays.",
			Env: Required, ID: Required, Route: updateSyncRoute, Example: Example{ID: "blog", Params: `{"syncInterval":15}`},
		}, updateSync),
		write(Operation{
			Name: "gitops.sync", Summary: "Fetch from Git now. A running project whose files changed is redeployed.",
			Class: Destroy, Env: Required, ID: Required, Route: runSyncRoute, Implies: []string{"project.update"}, Example: confirmed,
		}, runSync),
		write(Operation{
			Name: "gitops.delete", Summary: "End a sync. Its project stays, and can be edited again.",
			Class: Destroy, Env: Required, ID: Required, Route: deleteSyncRoute, Example: confirmed,
		}, deleteSync),
	)
}

// lastSync is how a sync last ended.
type lastSync struct {
	Outcome string `json:"lastSync"`
	At      string `json:"lastSyncAt,omitempty"`
	Commit  string `json:"commit,omitempty"`
	Error   string `json:"error,omitempty"`
}

func (g gitopsSync) last() lastSync {
	return lastSync{cmp.Or(g.LastStatus, "never"), shortTime(g.LastAt), g.LastCommit[:min(len(g.LastCommit), 12)], g.LastError}
}

type syncRow struct {
	named
	Project    string `json:"project"`
	Repository string `json:"repository"`
	Branch     string `json:"branch"`
	AutoSync   bool   `json:"autoSync"`
	LastSync   string `json:"lastSync"`
}

func (r syncRow) key() string { return r.Name + " " + r.ID }

func (g gitopsSync) row() syncRow {
	return syncRow{named{g.Name, g.ID}, g.ProjectName, cmp.Or(g.Repository.Name, g.RepositoryID), g.Branch, g.AutoSync, g.last().Outcome}
}

type syncDetail struct {
	syncRow
	ComposePath string `json:"composePath"`
	Interval    int    `json:"syncInterval,omitzero"`
	Commit      string `json:"commit,omitempty"`
	Error       string `json:"error,omitempty"`
	Hint        string `json:"hint,omitempty"`
}

func (g gitopsSync) detail() syncDetail {
	return syncDetail{syncRow: g.row(), ComposePath: g.ComposePath, Interval: g.SyncInterval, Commit: g.last().Commit, Error: g.LastError}
}

func listSyncs(ctx context.Context, s *Session, _ string, _ noParams) ([]record[syncRow], error) {
	records, err := getRecords[gitopsSync](ctx, s, listSyncsRoute.At(s.Env.ID))
	return rowsOf(records, func(g gitopsSync) (syncRow, bool) { return g.row(), true }), err
}

func findSync(ctx context.Context, s *Session, ref string) (record[gitopsSync], error) {
	return pickRecord[gitopsSync](ctx, s, "gitops", ref, listSyncsRoute.At(s.Env.ID))
}

func getSync(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	found, err := findSync(ctx, s, ref)
	return detail{found.value.detail(), found.whole}, err
}

func syncStatus(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	sync, err := findSync(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	found, err := getRecord[gitopsSync](ctx, s, syncStatusRoute.At(s.Env.ID, sync.value.ID))
	return detail{struct {
		Name string `json:"name"`
		lastSync
	}{sync.value.Name, found.value.last()}, found.whole}, err
}

func browseSync(ctx context.Context, s *Session, ref string, p pathParams) ([]record[fileRow], error) {
	sync, err := findSync(ctx, s, ref)
	if err != nil {
		return nil, err
	}
	folder, err := arcane.Get[struct {
		Files []fileRow `json:"files"`
	}](ctx, s.Arcane, syncFilesRoute.At(s.Env.ID, sync.value.ID, p.Path[1:]))
	rows := make([]record[fileRow], len(folder.Files))
	for i, file := range folder.Files {
		rows[i].value = file
	}
	return rows, err
}
