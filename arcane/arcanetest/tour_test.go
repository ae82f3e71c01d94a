package arcanetest

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/contract"
)

// tour makes a request that succeeds to every HTTP route of the client's dialect.
func tour(c client) {
	d := c.sim.Dialect()
	pick := func(classic, v3 string) string {
		if d == V30 {
			return v3
		}
		return classic
	}
	each := func(arg string, ops ...string) {
		for _, op := range ops {
			c.ok(op, "", arg)
		}
	}
	each("", "health", "app-version", "version", "openapi", "environment.version", "system.docker-info")
	if pick("classic", "") != "" {
		each("", "settings.list")
	}

	env := c.ok("environment.create", pick(`{"name":"x","apiUrl":"http://127.0.0.1:3553","useApiKey":true}`, `{"name":"x"}`)).get("data.id")
	c.ok("environment.update", `{"name":"y"}`, env)
	each(env, "environment.get", "environment.delete")
	each(localID, "environment.test")

	image := c.container("svc-01").ImageID
	each(image, "image.scan", "image.scan-result", "image-update.check")
	time.Sleep(time.Second)
	each(image, "image.get", "image.scan-result", "image.scan-summary", "image.vulnerabilities")
	each("imageRef="+Image, "image-update.check-ref")
	c.ok("image-update.check-all", `{}`)
	c.ok("image-update.check-batch", `{"imageRefs":["`+Image+`","nope"]}`)
	c.ok("image.pull", `{"imageName":"`+Image+`"}`)
	if d != V30 {
		c.ok("image.build", `{"contextDir":"/dev/null","dockerfileInline":"FROM `+Image+`","tags":["`+Image+`"]}`)
	}
	each("", "vulnerability.list", "vulnerability.summary", "vulnerability.scanner-status", "image-update.summary")
	ignored := c.ok("vulnerability.ignore", `{"imageId":"`+image+`","vulnerabilityId":"CVE-2099-0001","pkgName":"busybox"}`).get("data.id")
	each("", "vulnerability.list-ignored")
	each(ignored, "vulnerability.unignore")

	solo := c.ok("container.create", `{"name":"solo","image":"`+Image+`","ports":{"80":"8081"},"volumes":["/a","/srv:/b:ro"]}`).get("data.id")
	if d > V120 {
		each(solo, "container.pause", "container.unpause", "container.kill", "container.start")
	}
	each(solo, "container.stop", "container.start", "container.restart", "container.update", "container.redeploy")
	for _, name := range []string{"solo", "shop-web-1", "worker-queue-1", "worker-probe-1", "svc-24"} {
		each(name, "container.get")
	}
	each("limit=-1", "container.list", "image.list", "system.ports", "environment.list")
	each("", "container.counts")
	c.ok("container.delete", "", "solo", "force=true")

	project := c.addProject("built", "build: {dockerfile_inline: 'FROM "+Image+"'}")
	c.ok("project.update", `{"composeContent":`+quote("services: {app: {build: {dockerfile_inline: 'FROM "+Image+"'}}}")+`}`, project)
	each(project, "project.runtime", "project.build", "project.pull", "project.up", "project.redeploy", "project.restart", "project.down")
	for _, id := range []string{project, c.projectID("shop"), c.projectID("worker")} {
		each(id, "project.get", "project.compose", "project.runtime", "project.updates")
	}
	tourProjectFiles(c, project)
	each("", "project.list", "project.counts")
	c.ok("project.destroy", `{"removeFiles":true,"removeVolumes":true}`, project)
	each("built-app", "image.delete")

	c.ok("network.create", `{"name":"lan","options":{}}`)
	each("shop_default", "network.get")
	each("lan", "network.get", "network.delete")
	c.ok("volume.create", `{"name":"scratch"}`)
	tourVolumeTransfer(c)
	each("scratch", "volume.delete")
	backup := c.ok("volume.create-backup", "", "shop_data").get("data.id")
	time.Sleep(time.Second)
	each("shop_data", "volume.get", "volume.usage", "volume.list-backups")
	c.ok("volume.restore-files", `{"paths":["shop.db"]}`, "shop_data", backup)
	equal(c.t, "a full restore of a mounted volume works", c.do("volume.restore", "", "shop_data", backup).status == 200, d == V30)
	each(backup, "volume.backup-files", "volume.delete-backup")
	if d < V28 {
		each("shop_data", "volume.browse")
		c.ok("volume.content", "", "shop_data", "path=/shop.db")
	} else {
		each("shop_data", "volume.workspace")
		c.ok("volume.file", "", "shop_data", "relativePath=shop.db")
	}

	registry := `{"url":"localhost:5000","username":"me","token":"t","description":"d","insecure":true,"enabled":true,` +
		`"registryType":"generic","awsAccessKeyId":"","awsSecretAccessKey":"","awsRegion":""`
	if d < V27 {
		each("", "variable.list-file")
	} else {
		each("", "variable.list")
		registry += `,"repositoryNames":[]`
		c.ok("image.tag", `{"repository":"plain","tag":"1"}`, image)
		each(c.ok("activity.list", "").get(`data.#(type=="project_deploy").id`), "activity.get")
	}
	id := c.ok("registry.create", registry+"}").get("data.id")
	c.ok("registry.update", registry+"}", id)
	each("", "registry.list")
	each(id, "registry.get", "registry.test", "registry.delete")

	repo, sync := c.addSync()
	c.ok("git-repository.update", `{"description":"x"}`, repo)
	c.ok("gitops.update", `{"syncInterval":30}`, sync)
	each("", "git-repository.list", "gitops.list", "project.list")
	each(sync, "gitops.get", "gitops.sync", "gitops.status", "gitops.browse", "gitops.delete")
	each(repo, "git-repository.get", "git-repository.test", "git-repository.files", "git-repository.delete")

	c.ok("system.convert", `{"dockerRunCommand":"docker run -d --name web -p 8081:80 nginx"}`)
	c.ok("system.prune", `{"images":{"mode":"dangling"},"volumes":{"mode":"all"}}`)
	each("", "volume.list", "volume.sizes", "network.list", "event.list", "image.prune", "network.prune", "volume.prune",
		"system.stop-all", "system.start-stopped", "system.start-all")

	// The second spelling of an operation that has two.
	for _, e := range slices.Backward(endpoints[d]) {
		if arg, ok := map[string]string{"event.list": localID, "image-update.check": image}[e.op]; ok && len(e.segments) > 3 {
			equal(c.t, e.path, c.send(e.method, c.url(e, arg), "", "").status, 200)
		}
	}
}

func tourVolumeTransfer(c client) {
	const part = "--x\r\nContent-Disposition: form-data; name="
	upload, download, query := "volume.upload", "volume.download", "path=/a"
	form := part + "file; filename=a\r\n\r\none\r\n--x--\r\n"
	if c.sim.Dialect() >= V28 {
		upload, download, query = "volume.write-workspace", "volume.download-file", "relativePath=a"
		manifest := `{"fileTreeRevision":"` + c.ok("volume.workspace", "", "scratch").get("data.fileTreeRevision") + `",` +
			`"fileChanges":[{"operation":"create_file","relativePath":"a","uploadIndex":0}]}`
		form = part + "manifest\r\n\r\n" + manifest + "\r\n" + strings.Replace(form, "name=file;", "name=files;", 1)
	}
	write := c.endpoint(upload)
	equal(c.t, "the upload's status", c.send(write.method, c.url(write, "scratch"), "multipart/form-data; boundary=x", form).status/100, 2)
	equal(c.t, "the download", c.do(download, "", "scratch", query).body, "one")
}

func tourProjectFiles(c client, project string) {
	if c.sim.Dialect() < V28 {
		c.ok("project.write-file", `{"relativePath":"conf/a","content":"one"}`, project)
		equal(c.t, "the listing", c.ok("project.files", "", project).get("data.directoryFiles.0.relativePath"), "conf/a")
		equal(c.t, "the file", c.ok("project.file", "", project, "relativePath=conf/a").get("data.content"), "one")
		return
	}
	manifest := `{"fileTreeRevision":"` + c.ok("project.workspace", "", project).get("data.fileTreeRevision") + `",` +
		`"fileChanges":[{"operation":"create_file","relativePath":"conf/a","uploadIndex":0}]}`
	form := "--x\r\nContent-Disposition: form-data; name=manifest\r\n\r\n" + manifest + "\r\n--x\r\nContent-Disposition: form-data; name=files; filename=a\r\n\r\none\r\n--x--\r\n"
	write := c.endpoint("project.write-workspace")
	for _, want := range []int{200, 409} { // The second time the tree has changed.
		equal(c.t, "the write's status", c.send(write.method, c.url(write, project), "multipart/form-data; boundary=x", form).status, want)
	}
	equal(c.t, "the file", c.ok("project.workspace-file", "", project, "relativePath=conf/a").get("data.content"), "one")
}

func (c client) addSync() (repository, sync string) {
	repository = c.ok("git-repository.create", `{"name":"stacks","url":"`+GitURL+`","authType":"none"}`).get("data.id")
	body := `{"name":"stack","repositoryId":"` + repository + `","branch":"main","composePath":"compose.yaml"}`
	return repository, c.ok("gitops.create", body).get("data.id")
}

func TestTourVisitsEveryRoute(t *testing.T) {
	inEachDialect(t, func(t *testing.T, c client) {
		tour(c)
		for _, e := range endpoints[c.sim.Dialect()] {
			if !e.socket && !slices.ContainsFunc(c.sim.Requests(e.op), func(r Request) bool { return r.Method == e.method }) {
				t.Errorf("the tour misses %s %s", e.method, e.op)
			}
		}
	})
}

func TestSeed(t *testing.T) {
	inEachDialect(t, func(t *testing.T, c client) {
		equal(t, "containers", c.get("container.list").get("pagination.totalItems"), "30")
		equal(t, "with hidden ones", c.get("container.list", "includeInternal=true").get("pagination.totalItems"), "32")
		equal(t, "volumes", len(c.docker().Volumes()), 26)
		equal(t, "queue", c.get("container.get", "worker-queue-1").get("data.state.[status,running,exitCode]"), `["restarting",true,3]`)
		equal(t, "probe", c.container("worker-probe-1").Health, "unhealthy")
		contains(t, c.docker().Logs("worker-queue-1"), "starting\nfatal - cannot open /config/queue.toml\n")
		contains(t, c.docker().Logs("shop-db-1"), "started with CANARY-dotenv\ncheckpoint done\n")
		contains(t, c.docker().Logs("chatty"), "3000\nERROR disk full\n1\n")
		contains(t, c.get("project.compose", c.projectID("shop")).get("data.services"), `"POSTGRES_PASSWORD":"CANARY-dotenv"`)
		c.env = c.get("environment.list").get(`data.#(name=="nas").id`)
		equal(t, "on nas", c.get("container.list").get("data.#.names.0"), `["nas-backup"]`)
	})
}

func TestEveryRouteKeepsToArcanesDocuments(t *testing.T) {
	for _, d := range Dialects() {
		t.Run(string(d), func(t *testing.T) {
			enforce := contract.Enforce(t, func() Dialect { return d })
			synctest.Test(t, func(t *testing.T) {
				c := newClient(t, d)
				c.sim.Intercept("*", enforce)
				tour(c)
			})
		})
	}
}
