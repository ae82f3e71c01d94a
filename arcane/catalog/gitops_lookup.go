package catalog

import "context"

var listSyncsRoute = renamed("GET", "/gitops-syncs", "/gitops/syncs")

// A gitopsSync is Arcane's record of one GitOps sync.
type gitopsSync struct {
	ID           string `json:"id"`
	Name         string `json:"name"`
	RepositoryID string `json:"repositoryId"`
	Repository   struct {
		Name string `json:"name"`
	} `json:"repository"`
	Branch      string `json:"branch"`
	ComposePath string `json:"composePath"`
	// TargetType is "project", or "swarm_stack".
	TargetType string `json:"targetType"`
	// ProjectID is empty until a sync has made the project.
	ProjectID     string `json:"projectId"`
	ProjectName   string `json:"projectName"`
	AutoSync      bool   `json:"autoSync"`
	SyncInterval  int    `json:"syncInterval"`
	SyncDirectory bool   `json:"syncDirectory"`
	// LastStatus is success, failed, or empty before the first sync.
	LastStatus string `json:"lastSyncStatus"`
	LastError  string `json:"lastSyncError"`
	LastAt     string `json:"lastSyncAt"`
	LastCommit string `json:"lastSyncCommit"`
}

func (g gitopsSync) identity() (string, []string) { return g.ID, []string{g.Name} }

// allSyncs returns every GitOps sync of the session's environment.
func allSyncs(ctx context.Context, s *Session) ([]gitopsSync, error) {
	return getAll[gitopsSync](ctx, s.Arcane, listSyncsRoute.At(s.Env.ID))
}
