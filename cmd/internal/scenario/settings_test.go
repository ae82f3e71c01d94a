package scenario

import (
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/arcane/mask"
)

// dotEnvSecretsStayHidden puts secrets from .env where no name or shape gives them
// away. The client searches every result for them.
func dotEnvSecretsStayHidden(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	const file = `services:
  app:
    image: ` + arcanetest.Image + `
    command: [sh, -c, 'echo got ${ADMIN_PASSWORD}; sleep 9999']
    stop_grace_period: 1s
    labels: {dns.zone: '${CF_API_TOKEN}'}
    volumes: ['data:/data']
volumes: {data: {labels: {owner: '${CF_API_TOKEN}'}}}
networks: {default: {labels: {owner: '${CF_API_TOKEN}'}}}
`
	d.do(`project.create {"name":"labelled","composeContent":%s,"envContent":%s}`,
		file, "CF_API_TOKEN=CANARYlabel\nADMIN_PASSWORD=CANARY-admin\nWORKERS=1 # was CANARY-old\n").Want(t, "done")
	d.want("done", "project.up labelled")
	for _, call := range []string{
		"container.list", "container.get labelled-app-1", "project.list", "project.get labelled", "project.compose labelled",
		"volume.list", "volume.get labelled_data", "network.list", "network.get labelled_default",
	} {
		for _, params := range []string{`{}`, `{"full":true}`, `{"fields":["name","labels"]}`} {
			d.read(call + " " + params)
		}
	}
	d.read(`container.list {"project":"labelled","full":true}`, `"dns.zone":"`+mask.Placeholder)
	d.read("project.logs labelled", "got "+mask.Placeholder)
	d.read(`container.logs labelled-app-1 {"grep":"CANAR"}`, `"matches":0`)
	if audit := d.file("audit.jsonl"); strings.Contains(audit, "CANARY") || !strings.Contains(audit, "WORKERS=1") {
		t.Errorf("the audit log shows a secret, or hides a setting: %s", audit)
	}
	d.want("done", `project.destroy labelled {"removeVolumes":true,"confirm":true}`)
}

func convertedFileDeploys(t *testing.T, w *world) {
	d := w.serve(t, setup{})
	_, err := w.local.CreateVolume("earlier")
	check(t, err)
	check(t, w.local.WriteVolumeFile("earlier", "note", "kept"))
	check(t, w.local.CreateNetwork("lan"))
	convert := func(flags string) string {
		return d.do(`system.convert {"dockerRunCommand":%s}`, "docker run -d --name moved "+flags+" "+arcanetest.Image).Get("dockerCompose").Str
	}
	d.do(`project.create {"name":"converted","composeContent":%s}`, convert("--network lan -v earlier:/old -v fresh:/new -e DB_HOST=db")).Want(t, "done")
	d.want("done", "project.up converted")
	d.read("container.get moved", "earlier:/old", `"fresh:/new`, `"lan"`, "DB_HOST=db")
	d.want("done", `project.destroy converted {"removeVolumes":true,"confirm":true}`)
	note, _ := w.local.VolumeFile("earlier", "note")
	equal(t, "the volume that was there before", note, "kept")
	check(t, w.local.RemoveVolume("earlier"))
	d.want("done", `network.delete lan {"confirm":true}`)

	if file := convert("--network none"); !strings.Contains(file, "network_mode: none") || strings.Contains(file, "networks") {
		t.Errorf("a mode was taken for a network:\n%s", file)
	}
}
