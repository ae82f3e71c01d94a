package catalog

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/compose-spec/compose-go/v2/loader"
)

var listProjectsRoute = onHost("GET", "/projects?archived=all")

// A projectSummary is a row of Arcane's project list, which alone among its
// project routes has each service's state without the files.
type projectSummary struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Path string `json:"path"`
	// Status is running, partially running, stopped or unknown.
	Status       string `json:"status"`
	ServiceCount int    `json:"serviceCount"`
	RunningCount int    `json:"runningCount"`
	Archived     bool   `json:"isArchived"`
	// SyncID is the GitOps sync that manages the project, if one does.
	SyncID string `json:"gitOpsManagedBy"`
	// SyncMode is "backup" where the sync only copies the project to Git.
	SyncMode string `json:"gitOpsSyncMode"`
	// Services has an entry for each container that exists.
	Services   []projectService `json:"runtimeServices"`
	UpdateInfo struct {
		HasUpdate bool `json:"hasUpdate"`
	} `json:"updateInfo"`
}

type projectService struct {
	Name          string   `json:"name"`
	Image         string   `json:"image"`
	State         string   `json:"status"`
	Health        string   `json:"health"`
	ContainerID   string   `json:"containerId"`
	ContainerName string   `json:"containerName"`
	Ports         []string `json:"ports"`
}

func (p projectSummary) identity() (string, []string) {
	return p.ID, slices.Compact([]string{p.Name, composeName(p.Name)})
}

// composeName returns the name that Arcane hands to Compose for a project, and
// so the one in its containers' labels.
func composeName(name string) string { return cmp.Or(loader.NormalizeProjectName(name), name) }

// owns reports whether a container belongs to the project.
func (p projectSummary) owns(c containerSummary) bool {
	return c.Labels.Project == composeName(p.Name) ||
		slices.ContainsFunc(p.Services, func(service projectService) bool { return service.ContainerID == c.ID })
}

// allProjects returns every project, archived ones too.
func allProjects(ctx context.Context, s *Session) ([]projectSummary, error) {
	return getAll[projectSummary](ctx, s.Arcane, listProjectsRoute.At(s.Env.ID))
}

// findProject returns the project that ref names. Arcane's routes take only ids.
func findProject(ctx context.Context, s *Session, ref string) (projectSummary, error) {
	return find[projectSummary](ctx, s, "project", ref, listProjectsRoute.At(s.Env.ID))
}

// projectContainers returns a project's containers by name.
func projectContainers(ctx context.Context, s *Session, p projectSummary) ([]containerSummary, error) {
	all, err := allContainers(ctx, s)
	return slices.DeleteFunc(all, func(c containerSummary) bool { return !p.owns(c) }), err
}

// projectsFolder returns where Arcane keeps its projects, or "" while it has none.
func projectsFolder(projects []projectSummary) (folder string) {
	for _, p := range projects {
		if above := path.Dir(p.Path); path.IsAbs(above) && (folder == "" || len(above) < len(folder)) {
			folder = above
		}
	}
	return folder
}
