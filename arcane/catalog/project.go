package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

func init() {
	shop := Example{ID: "shop"}
	confirmed := Example{ID: "shop", Params: `{"confirm":true}`}
	register(
		list(Operation{
			Name: "project.list", Summary: "List Compose projects.", Env: Required, Route: listProjectsRoute,
			Example: Example{Params: `{"status":"running"}`},
		}, listProjects),
		read(Operation{
			Name: "project.get", Summary: "Show a project and the state of each service.",
			Env: Required, ID: Required, Route: listProjectsRoute, Example: shop,
		}, getProject),
		read(Operation{
			Name: "project.compose", Summary: "Show a project's compose and .env files, masked, and their revision.",
			Env: Required, ID: Required, Route: projectFilesRoute, Example: shop,
			Rest: "Read a long file in parts: call again with params.file, then with params.offset set to next. Change it with params.edits or params.env.",
		}, showProjectFiles),
		read(Operation{
			Name: "project.logs", Summary: "Show or search the last log lines of a project's services, in time order.",
			Env: Required, ID: Required, Route: logsRoute, Implies: []string{"container.logs"}, Rest: restOfLogs,
			Example: Example{ID: "shop", Params: `{"service":"db","tail":20}`},
		}, projectLogs),
		write(Operation{
			Name: "project.create", Summary: "Save a new project's files. It is not deployed until project.up.", Env: Required, Route: createProjectRoute,
			Example: Example{Params: `{"name":"hello","composeContent":"services:\n  app:\n    image: localhost:5000/demo/busybox:1\n"}`},
		}, createProject),
		write(Operation{
			Name: "project.update", Summary: "Edit or rename a project, keeping hidden values. Nothing is deployed; project.apply does both.",
			Env: Required, ID: Required, Route: updateProjectRoute, Example: Example{ID: "shop", Params: `{"env":{"LOG_LEVEL":"debug"}}`},
		}, updateProject),
		write(Operation{
			Name: "project.up", Summary: "Deploy a project: start its services, and recreate those whose settings changed.",
			Env: Required, ID: Required, Route: deployProjectRoute("up"), Implies: []string{"container.create", "container.start"}, Example: shop,
		}, upProject),
		write(Operation{
			Name: "project.restart", Summary: "Restart a project's containers as they are, without applying edits.",
			Class: Destroy, Env: Required, ID: Required, Route: switchProjectRoute("restart"), Implies: []string{"container.restart"}, Example: confirmed,
		}, restartProject),
		write(Operation{
			Name: "project.down", Summary: "Stop and remove a project's containers and networks. Files and volumes stay.",
			Class: Destroy, Env: Required, ID: Required, Route: switchProjectRoute("down"), Implies: []string{"container.stop", "container.delete"}, Example: confirmed,
		}, downProject),
		write(Operation{
			Name: "project.pull", Summary: "Pull a project's images. Its containers go on running the old ones.",
			Env: Required, ID: Required, Route: deployProjectRoute("pull"), Implies: []string{"image.pull"}, Gentle: true, Example: shop,
		}, pullProject),
		write(Operation{
			Name: "project.destroy", Summary: "Take a project down and remove it from Arcane. Files and volumes stay unless asked.",
			Class: Destroy, Env: Required, ID: Required, Route: destroyProjectRoute, Implies: []string{"project.down"},
			Example: Example{ID: "worker", Params: `{"removeFiles":true,"dryRun":true}`},
		}, destroyProject),
		write(Operation{
			Name: "project.redeploy", Summary: "Pull a project's images and recreate what changed. project.apply with pull also checks and undoes.",
			Class: Destroy, Env: Required, ID: Required, Route: deployProjectRoute("redeploy"), Implies: []string{"project.up", "project.pull", "container.redeploy"}, Example: confirmed,
		}, redeployProject),
		write(Operation{
			Name: "project.build", Summary: "Build the images of a project's services that have a build section.",
			Env: Required, ID: Required, Route: buildProjectRoute, Example: shop,
		}, buildProject),
		write(Operation{
			Name: "project.apply", Summary: "Edit or pull a project, deploy it, watch it, and go back if it does not work.",
			Class: Destroy, Env: Required, ID: Required, Route: deployProjectRoute("up"), Implies: []string{"project.up", "container.redeploy"},
			Example: Example{ID: "shop", Params: `{"edits":[{"old":"Europe/Berlin","new":"Europe/Paris"}],"settle":2,"confirm":true}`},
		}, applyProject),
		list(Operation{
			Name: "project.history", Summary: "List a project's last changes, newest first. project.rollback goes back to before one.",
			Env: Required, ID: Required, Example: shop, descending: true,
		}, listProjectHistory),
		write(Operation{
			Name: "project.rollback", Summary: "Put a project back as it was before a change, with the checks of project.apply.",
			Class: Destroy, Env: Required, ID: Required, Route: deployProjectRoute("up"), Implies: []string{"project.apply"},
			Example: Example{ID: "shop", Params: `{"settle":2,"confirm":true}`},
		}, rollbackProject),
	)
}

type projectRow struct {
	Name      string `json:"name"`
	ID        string `json:"id"`
	Status    string `json:"status"`
	Running   int    `json:"running"`
	Services  int    `json:"services"`
	Unhealthy int    `json:"unhealthy,omitzero"`
	GitOps    bool   `json:"gitops,omitzero"`
	Archived  bool   `json:"archived,omitzero"`
	Update    bool   `json:"hasUpdate,omitzero"`
}

func (r projectRow) key() string { return r.Name + " " + r.ID }

func (p projectSummary) row() projectRow {
	row := projectRow{
		Name: p.Name, ID: p.ID, Status: p.Status, Running: p.RunningCount, Services: p.ServiceCount,
		GitOps: p.isManaged(), Archived: p.Archived, Update: p.UpdateInfo.HasUpdate,
	}
	for _, service := range p.Services {
		if service.State == "running" && service.Health == "unhealthy" {
			row.Unhealthy++
		}
	}
	return row
}

type listProjectsParams struct {
	Status string `json:"status" doc:"keep those with this status" enum:"running,partially running,stopped"`
}

func listProjects(ctx context.Context, s *Session, _ string, p listProjectsParams) ([]record[projectRow], error) {
	records, err := getRecords[projectSummary](ctx, s, listProjectsRoute.At(s.Env.ID))
	return rowsOf(records, func(project projectSummary) (projectRow, bool) {
		return project.row(), p.Status == "" || p.Status == project.Status
	}), err
}

type projectContainerRow struct {
	Name    string   `json:"name"`
	Service string   `json:"service"`
	State   string   `json:"state"`
	Health  string   `json:"health,omitempty"`
	Image   string   `json:"image"`
	Ports   []string `json:"ports,omitempty"`
}

func (p projectSummary) containerRows() []projectContainerRow {
	var rows []projectContainerRow
	for _, service := range p.Services {
		row := projectContainerRow{
			Name: cmp.Or(service.ContainerName, service.Name), Service: service.Name, State: service.State, Health: service.Health, Image: shortID(service.Image),
		}
		for _, port := range service.Ports {
			row.Ports = append(row.Ports, strings.TrimSuffix(port, "/tcp"))
		}
		row.Ports = distinct(row.Ports)
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b projectContainerRow) int { return strings.Compare(a.Name, b.Name) })
	return rows
}

type projectDetail struct {
	projectRow
	Path       string                `json:"path"`
	SyncID     string                `json:"syncId,omitempty"`
	Containers []projectContainerRow `json:"containers"`
}

func getProject(ctx context.Context, s *Session, ref string, _ noParams) (any, error) {
	found, err := pickRecord[projectSummary](ctx, s, "project", ref, listProjectsRoute.At(s.Env.ID))
	p := found.value
	return detail{projectDetail{p.row(), p.Path, p.SyncID, p.containerRows()}, found.whole}, err
}
