package arcanetest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

const projectsRoot = "/app/data/projects"

var errNoProject = errors.New("project not found")

// project is Arcane's record of a folder.
type project struct {
	id, name, folder     string
	files                docker.Files
	createdAt, updatedAt time.Time
	sync                 *gitSync

	server *Server
	// envLocked says that Arcane may not read the .env file.
	envLocked bool

	model      *types.Project // the last that loaded
	modelFrom  docker.Files
	modelRules docker.Rules
}

func (p *project) path() string { return projectsRoot + "/" + p.folder }

func (p *project) load() (*types.Project, error) {
	if p.model != nil && p.model.WorkingDir == p.path() && p.modelRules == p.server.loadRules() && maps.Equal(p.modelFrom, p.files) {
		return p.model, nil
	}
	model, err := docker.Load(p.name, p.path(), p.files, p.server.loadRules())
	if err == nil {
		p.model, p.modelFrom, p.modelRules = model, maps.Clone(p.files), p.server.loadRules()
	}
	return model, err
}

// validate is Arcane's check of files that it is about to save.
func (p *project) validate(files docker.Files) error {
	rules := p.server.loadRules()
	rules.StubsIncludes = true
	if _, err := docker.Load(p.name, p.path(), files, rules); err != nil {
		return fmt.Errorf("invalid compose file: %w", err)
	}
	return nil
}

// shown is what reads report: when the files are broken, what last loaded.
func (p *project) shown() *types.Project {
	if model, err := p.load(); err == nil {
		return model
	}
	return cmp.Or(p.model, &types.Project{Name: docker.ProjectName(p.name)})
}

func (h *host) project(id string) (*project, error) {
	if p := docker.Find(h.projects, func(p *project) bool { return p.id == id }); p != nil {
		return p, nil
	}
	return nil, errNoProject
}

func (c *call) projectOf(k *docker.Container) *project {
	return docker.Find(c.host.projects, func(p *project) bool { return p.shown().Name == k.Labels[docker.ProjectLabel] })
}

func (h *host) adopt(name, folder string) *project {
	p := &project{id: newUUID(), name: name, folder: folder, files: h.folders[folder], createdAt: h.Now, updatedAt: h.Now, server: h.server}
	h.projects = append(h.projects, p)
	return p
}

// discover gives every folder a project, which is how a destroyed one comes back under a new id.
func (h *host) discover() {
	for _, folder := range slices.Sorted(maps.Keys(h.folders)) {
		known := slices.ContainsFunc(h.projects, func(p *project) bool { return p.folder == folder })
		if _, ok := h.folders[folder][docker.ComposeFile]; ok && !known && folder != h.overlooked {
			h.adopt(folder, folder)
		}
	}
}

// runtime has a row for each container. With configs it also has one for each service that has no container.
func (c *call) runtime(p *project, configs bool) []obj {
	model := p.shown()
	all := rows(c.host.InProject(model.Name, ""), func(k *docker.Container) obj {
		var ports []string
		for _, port := range publishedPorts(k) {
			ports = append(ports, fmt.Sprintf("%d:%d/%s", port.Host, port.Container, port.Protocol))
		}
		row := obj{
			"name": k.Labels[docker.ServiceLabel], "image": c.containerRow(k)["image"], "status": k.State,
			"containerId": k.ID, "containerName": k.Name,
		}.opt(obj{"ports": ports})
		if k.State == docker.Running {
			row.opt(obj{"health": k.Health.Status})
		}
		return row
	})
	if !configs {
		return all
	}
	for _, name := range model.ServiceNames() {
		if count(all, "name", name) == 0 {
			all = append(all, obj{"name": name, "image": model.Services[name].Image, "status": "stopped"})
		}
	}
	for _, row := range all {
		row.opt(obj{"serviceConfig": model.Services[row["name"].(string)]})
	}
	return all
}

func projectStatus(services []obj) string {
	switch running := count(services, "status", docker.Running); {
	case running == 0:
		return "stopped"
	case running < len(services):
		return "partially running"
	}
	return "running"
}

func (c *call) projectRow(p *project, services []obj) obj {
	row := obj{
		"id": p.id, "name": p.name, "dirName": p.folder, "relativePath": p.folder, "path": p.path(), "isArchived": false,
		"status": projectStatus(services), "serviceCount": len(p.shown().Services), "runningCount": count(services, "status", docker.Running),
		"createdAt": p.createdAt.Format(time.RFC3339), "updatedAt": p.updatedAt.Format(time.RFC3339),
	}
	if p.sync != nil {
		row["gitOpsManagedBy"] = p.sync.id
		row.opt(obj{"gitOpsSyncMode": p.sync.mode})
	}
	return c.since(V28, row, obj{"tags": []obj{}})
}

func (c *call) projectRows() []obj {
	c.host.discover()
	return rows(c.host.projects, func(p *project) obj {
		services := c.runtime(p, false)
		return c.projectRow(p, services).opt(obj{"runtimeServices": services, "updateInfo": c.projectUpdates(p)})
	})
}

func listProjects(c *call) (any, error) {
	return c.page(c.projectRows(), listing{
		search: "name path status", filters: "status", sorts: "name status serviceCount path createdAt", database: true,
	}), nil
}

func countProjects(c *call) (any, error) {
	all := c.projectRows()
	stopped := count(all, "status", "stopped")
	return data(obj{"runningProjects": len(all) - stopped, "stoppedProjects": stopped, "totalProjects": len(all), "archivedProjects": 0})
}

// The parts of a project's details. All but withUpdates hold secrets, the services in interpolated form.
const (
	withFiles = 1 << iota
	withServices
	withRuntime
	withUpdates
)

func (c *call) projectDetails(p *project, parts int) obj {
	model, services := p.shown(), c.runtime(p, true)
	details := c.projectRow(p, services).with(obj{"composeFileName": docker.ComposeFile, "serviceCount": len(services)})
	idle := count(services, "status", docker.Created) + count(services, "status", docker.Restarting)
	if idle == len(services) {
		details["status"] = "unknown"
	}
	if parts&withFiles != 0 {
		details.opt(obj{"composeContent": p.files[docker.ComposeFile], "envContent": p.files[docker.EnvFile]})
		if p.envLocked {
			delete(details, "envContent")
			c.since(V30, details, obj{"configurationError": obj{"code": "env_file_unreadable", "path": p.path() + "/.env", "uid": 1000, "gid": 1000, "blocksOperations": true}})
		}
		if override := p.files[docker.OverrideFile]; override != "" && c.isAtLeast("2.4") {
			c.since(V27, details, obj{"overrideContent": override, "overrideFileName": docker.OverrideFile})
		}
	}
	if parts&withServices != 0 {
		var configs []types.ServiceConfig
		for _, name := range model.ServiceNames() {
			configs = append(configs, model.Services[name])
		}
		details.opt(obj{"services": configs})
	}
	if parts&withRuntime != 0 {
		details.opt(obj{"runtimeServices": services})
	}
	if parts&withUpdates != 0 {
		details["updateInfo"] = c.projectUpdates(p)
	}
	if p.sync != nil {
		details.opt(obj{"lastSyncCommit": p.sync.commit, "gitRepositoryURL": p.sync.repository.url})
	}
	return details.opt(obj{"hasBuildDirective": len(model.ServicesWithBuild()) > 0})
}

func getProject(parts int) func(*call) (any, error) {
	return func(c *call) (any, error) {
		p, err := c.host.project(c.id)
		if err != nil {
			return nil, fail(http.StatusNotFound, "Failed to get project details: %v", err)
		}
		return data(c.projectDetails(p, parts))
	}
}

// listVariables answers for an Arcane that has no global variables.
func listVariables(*call) (any, error) { return data([]obj{}) }
