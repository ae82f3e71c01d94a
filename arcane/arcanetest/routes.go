package arcanetest

// A route is one operation. classic is its form in 1.20 and 2.x, under /api; v3 is its form in 3.0, where "="
// means the same and "" that it is gone. A path that starts with @ belongs to an environment, and is proxied to
// the agent of a remote one. "WS" is a GET that must upgrade.
type route struct {
	op, classic, v3 string
	handle          func(*call) (any, error)
}

// lifetimes limits the classic form of an operation to the dialects from the first, up to but without the second.
var lifetimes = map[string][2]Dialect{
	"volume.browse":           {V120, V28},
	"volume.workspace":        {V28, V30},
	"volume.content":          {V120, V28},
	"volume.file":             {V28, V30},
	"volume.download":         {V120, V28},
	"volume.upload":           {V120, V28},
	"volume.download-file":    {V28, V30},
	"volume.write-workspace":  {V28, V30},
	"project.files":           {V120, V28},
	"project.file":            {V120, V28},
	"project.write-file":      {V120, V28},
	"project.workspace":       {V28, V30},
	"project.workspace-file":  {V28, V30},
	"project.write-workspace": {V28, V30},
	"container.kill":          {V27, V30},
	"container.pause":         {V27, V30},
	"container.unpause":       {V27, V30},
	"image.tag":               {V27, V30},
	"variable.list-file":      {V120, V27},
	"variable.list":           {V27, V30},
	"activity.list":           {V27, V30},
	"activity.get":            {V27, V30},
}

// public operations need no key.
var public = []string{"health", "app-version", "version", "openapi"}

var routes []route

func init() {
	routes = []route{
		{"health", "GET /health", "=", health},
		{"app-version", "GET /app-version", "GET /app/version", appVersion},
		{"version", "GET /version", "=", versionCheck},
		{"openapi", "GET /openapi.json", "=", openAPI},

		{"environment.list", "GET /environments", "GET /agents", listEnvironments},
		{"environment.create", "POST /environments", "POST /agents", createEnvironment},
		{"environment.get", "GET /environments/{id}", "GET /agents/{id}", getEnvironment},
		{"environment.update", "PUT /environments/{id}", "PATCH /agents/{id}", updateEnvironment},
		{"environment.delete", "DELETE /environments/{id}", "DELETE /agents/{id}", deleteEnvironment},
		{"environment.test", "POST /environments/{id}/test", "POST /agents/{id}/test", testEnvironment},
		{"environment.version", "GET @/version", "=", environmentVersion},

		{"container.list", "GET @/containers", "=", listContainers},
		{"container.counts", "GET @/containers/counts", "=", countContainers},
		{"container.create", "POST @/containers", "=", createContainer},
		{"container.get", "GET @/containers/{containerId}", "=", getContainer},
		{"container.delete", "DELETE @/containers/{containerId}", "=", deleteContainer},
		{"container.start", "POST @/containers/{containerId}/start", "POST @/containers/{containerId}?action=start", startContainer},
		{"container.stop", "POST @/containers/{containerId}/stop", "POST @/containers/{containerId}?action=stop", stopContainer},
		{"container.restart", "POST @/containers/{containerId}/restart", "POST @/containers/{containerId}?action=restart", restartContainer},
		{"container.kill", "POST @/containers/{containerId}/kill", "POST @/containers/{containerId}?action=kill", killContainer},
		{"container.pause", "POST @/containers/{containerId}/pause", "POST @/containers/{containerId}?action=pause", pauseContainer},
		{"container.unpause", "POST @/containers/{containerId}/unpause", "POST @/containers/{containerId}?action=unpause", unpauseContainer},
		{"container.redeploy", "POST @/containers/{containerId}/redeploy", "=", redeployContainer},
		{"container.update", "POST @/containers/{containerId}/update", "=", updateContainer},
		{"container.logs", "WS @/ws/containers/{containerId}/logs", "=", containerLogs},
		{"container.stats", "WS @/ws/containers/{containerId}/stats", "=", containerStats},

		{"variable.list-file", "GET @/templates/variables", "", listVariables},
		{"variable.list", "GET /variables", "=", listVariables},

		{"project.list", "GET @/projects", "=", listProjects},
		{"project.counts", "GET @/projects/counts", "=", countProjects},
		{"project.create", "POST @/projects", "=", createProject},
		{"project.get", "GET @/projects/{projectId}", "=", getProject(0)},
		{"project.compose", "GET @/projects/{projectId}/compose", "=", getProject(withFiles | withServices)},
		{"project.runtime", "GET @/projects/{projectId}/runtime", "=", getProject(withRuntime)},
		{"project.updates", "GET @/projects/{projectId}/updates", "=", getProject(withServices | withUpdates)},
		{"project.update", "PUT @/projects/{projectId}", "PATCH @/projects/{projectId}", updateProject},
		{"project.files", "GET @/projects/{projectId}/files", "", listProjectFiles},
		{"project.file", "GET @/projects/{projectId}/file", "", getProjectFile},
		{"project.write-file", "PUT @/projects/{projectId}/includes", "", writeProjectFile},
		{"project.workspace", "GET @/projects/{projectId}/workspace", "=", getWorkspace},
		{"project.workspace-file", "GET @/projects/{projectId}/workspace/file", "=", getWorkspaceFile},
		{"project.write-workspace", "PUT @/projects/{projectId}/workspace", "PATCH @/projects/{projectId}/workspace", writeWorkspace},
		{"project.destroy", "DELETE @/projects/{projectId}/destroy", "DELETE @/projects/{projectId}", destroyProject},
		{"project.up", "POST @/projects/{projectId}/up", "POST @/projects/{projectId}/deploy?action=up", upProject},
		{"project.redeploy", "POST @/projects/{projectId}/redeploy", "POST @/projects/{projectId}/deploy?action=redeploy", redeployProject},
		{"project.pull", "POST @/projects/{projectId}/pull", "POST @/projects/{projectId}/deploy?action=pull", pullProject},
		{"project.down", "POST @/projects/{projectId}/down", "POST @/projects/{projectId}?action=down", downProject},
		{"project.restart", "POST @/projects/{projectId}/restart", "POST @/projects/{projectId}?action=restart", restartProject},
		{"project.build", "POST @/projects/{projectId}/build", "=", buildProject},
		{"project.logs", "WS @/ws/projects/{projectId}/logs", "=", projectLogs},

		{"image.list", "GET @/images", "=", listImages},
		{"image.get", "GET @/images/{imageId}", "=", getImage},
		{"image.delete", "DELETE @/images/{imageId}", "=", deleteImage},
		{"image.pull", "POST @/images/pull", "=", pullImage},
		{"image.build", "POST @/images/build", "", buildImage},
		{"image.prune", "POST @/images/prune", "=", pruneImages},
		{"image.tag", "POST @/images/{name}/tag", "=", tagImage},
		{"image.scan", "POST @/images/{imageId}/vulnerabilities/scan", "=", scanImage},
		{"image.scan-result", "GET @/images/{imageId}/vulnerabilities", "=", scanResult},
		{"image.scan-summary", "GET @/images/{imageId}/vulnerabilities/summary", "=", scanSummary},
		{"image.vulnerabilities", "GET @/images/{imageId}/vulnerabilities/list", "=", listImageVulnerabilities},

		{"image-update.check-ref", "GET @/image-updates/check", "GET @/images/updates/check", checkRef},
		{"image-update.check", "GET @/image-updates/check/{imageId}", "GET @/images/updates/check/{imageId}", checkImage},
		{"image-update.check", "POST @/image-updates/check/{imageId}", "POST @/images/updates/check/{imageId}", checkImage},
		{"image-update.check-all", "POST @/image-updates/check-all", "POST @/images/updates/check?action=all", checkAll},
		{"image-update.check-batch", "POST @/image-updates/check-batch", "POST @/images/updates/check?action=batch", checkBatch},
		{"image-update.summary", "GET @/image-updates/summary", "GET @/images/updates/summary", updateSummary},

		{"vulnerability.list", "GET @/vulnerabilities/all", "=", listVulnerabilities},
		{"vulnerability.summary", "GET @/vulnerabilities/summary", "=", vulnerabilitySummary},
		{"vulnerability.scanner-status", "GET @/vulnerabilities/scanner-status", "GET @/vulnerabilities/scanner", scannerStatus},
		{"vulnerability.list-ignored", "GET @/vulnerabilities/ignored", "=", listIgnored},
		{"vulnerability.ignore", "POST @/vulnerabilities/ignore", "POST @/vulnerabilities/ignored", ignoreVulnerability},
		{"vulnerability.unignore", "DELETE @/vulnerabilities/ignore/{ignoreId}", "DELETE @/vulnerabilities/ignored/{ignoreId}", unignoreVulnerability},

		{"network.list", "GET @/networks", "=", listNetworks},
		{"network.create", "POST @/networks", "=", createNetwork},
		{"network.prune", "POST @/networks/prune", "=", pruneNetworks},
		{"network.get", "GET @/networks/{networkId}", "=", getNetwork},
		{"network.delete", "DELETE @/networks/{networkId}", "=", deleteNetwork},

		{"volume.list", "GET @/volumes", "=", listVolumes},
		{"volume.sizes", "GET @/volumes/sizes", "=", volumeSizes},
		{"volume.create", "POST @/volumes", "=", createVolume},
		{"volume.prune", "POST @/volumes/prune", "=", pruneVolumes},
		{"volume.get", "GET @/volumes/{volumeName}", "=", getVolume},
		{"volume.usage", "GET @/volumes/{volumeName}/usage", "=", volumeUsage},
		{"volume.delete", "DELETE @/volumes/{volumeName}", "=", deleteVolume},
		{"volume.browse", "GET @/volumes/{volumeName}/browse", "", browseVolume},
		{"volume.workspace", "GET @/volumes/{volumeName}/workspace", "=", volumeWorkspace},
		{"volume.content", "GET @/volumes/{volumeName}/browse/content", "", volumeFileContent},
		{"volume.file", "GET @/volumes/{volumeName}/workspace/file", "=", volumeWorkspaceFile},
		{"volume.download", "GET @/volumes/{volumeName}/browse/download", "", downloadVolumeFile},
		{"volume.download-file", "GET @/volumes/{volumeName}/workspace/file/download", "=", downloadVolumeFile},
		{"volume.upload", "POST @/volumes/{volumeName}/browse/upload", "", uploadVolumeFile},
		{"volume.write-workspace", "PUT @/volumes/{volumeName}/workspace", "PATCH @/volumes/{volumeName}/workspace", writeVolumeWorkspace},
		{"volume.list-backups", "GET @/volumes/{volumeName}/backups", "=", listBackups},
		{"volume.create-backup", "POST @/volumes/{volumeName}/backups", "=", createBackup},
		{"volume.backup-files", "GET @/volumes/backups/{backupId}/files", "=", backupFiles},
		{"volume.delete-backup", "DELETE @/volumes/backups/{backupId}", "=", deleteBackup},
		{"volume.restore", "POST @/volumes/{volumeName}/backups/{backupId}/restore", "POST @/volumes/{volumeName}/backups/{backupId}?action=restore", restoreVolume},
		{"volume.restore-files", "POST @/volumes/{volumeName}/backups/{backupId}/restore-files", "POST @/volumes/{volumeName}/backups/{backupId}?action=restorefiles", restoreFiles},

		{"system.docker-info", "GET @/system/docker/info", "=", dockerInfo},
		{"settings.list", "GET @/settings", "", listSettings},
		{"system.prune", "POST @/system/prune", "=", pruneSystem},
		{"system.convert", "POST @/system/convert", "=", convert},
		{"system.start-all", "POST @/system/containers/start-all", "POST @/system/containers?action=startall", startAll},
		{"system.start-stopped", "POST @/system/containers/start-stopped", "POST @/system/containers?action=startstopped", startStopped},
		{"system.stop-all", "POST @/system/containers/stop-all", "POST @/system/containers?action=stopall", stopAll},
		{"system.ports", "GET @/ports", "=", listPorts},
		{"system.stats", "WS @/ws/system/stats", "=", hostStats},

		{"registry.list", "GET /container-registries", "GET /registries", listRegistries},
		{"registry.create", "POST /container-registries", "POST /registries", createRegistry},
		{"registry.get", "GET /container-registries/{id}", "GET /registries/{id}", getRegistry},
		{"registry.update", "PUT /container-registries/{id}", "PATCH /registries/{id}", updateRegistry},
		{"registry.delete", "DELETE /container-registries/{id}", "DELETE /registries/{id}", deleteRegistry},
		{"registry.test", "POST /container-registries/{id}/test", "POST /registries/{id}?action=test", testRegistry},

		{"git-repository.list", "GET /customize/git-repositories", "GET /gitops/repositories", listRepositories},
		{"git-repository.create", "POST /customize/git-repositories", "POST /gitops/repositories", createRepository},
		{"git-repository.get", "GET /customize/git-repositories/{id}", "GET /gitops/repositories/{id}", getRepository},
		{"git-repository.update", "PUT /customize/git-repositories/{id}", "PATCH /gitops/repositories/{id}", updateRepository},
		{"git-repository.delete", "DELETE /customize/git-repositories/{id}", "DELETE /gitops/repositories/{id}", deleteRepository},
		{"git-repository.test", "POST /customize/git-repositories/{id}/test", "POST /gitops/repositories/{id}?action=test", testRepository},
		{"git-repository.files", "GET /customize/git-repositories/{id}/files", "GET /gitops/repositories/{id}/files", repositoryFiles},

		{"gitops.list", "GET @/gitops-syncs", "GET @/gitops/syncs", listSyncs},
		{"gitops.create", "POST @/gitops-syncs", "POST @/gitops/syncs", createSync},
		{"gitops.get", "GET @/gitops-syncs/{syncId}", "GET @/gitops/syncs/{syncId}", getSync},
		{"gitops.update", "PUT @/gitops-syncs/{syncId}", "PATCH @/gitops/syncs/{syncId}", updateSync},
		{"gitops.delete", "DELETE @/gitops-syncs/{syncId}", "DELETE @/gitops/syncs/{syncId}", deleteSync},
		{"gitops.sync", "POST @/gitops-syncs/{syncId}/sync", "POST @/gitops/syncs/{syncId}?action=sync", runSync},
		{"gitops.status", "GET @/gitops-syncs/{syncId}/status", "GET @/gitops/syncs/{syncId}/status", syncStatus},
		{"gitops.browse", "GET @/gitops-syncs/{syncId}/files", "GET @/gitops/syncs/{syncId}/files", syncFiles},

		{"event.list", "GET /events", "=", listEvents},
		{"event.list", "GET /events/environment/{environmentId}", "GET /events/agent/{environmentId}", listEvents},
		{"activity.list", "GET @/activities", "=", listActivities},
		{"activity.get", "GET @/activities/{activityId}", "=", getActivity},
	}
	for _, d := range Dialects() {
		endpoints[d] = spell(d)
	}
}
