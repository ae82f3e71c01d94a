package arcanetest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

// activity is the record that Arcane 2 and 3 keep of a write. On 1.20 it is nil.
type activity struct {
	id, kind, resourceType, resourceID string
	status, failure                    string
	messages                           []obj
	metadata                           obj
	startedAt, endedAt                 time.Time
	background                         bool // it outlives its request
}

const otherActivity = "resource_action"

var activityKinds = map[string]string{
	"container.start": "container_start", "container.stop": "container_stop", "container.restart": "container_restart",
	"container.redeploy": "container_redeploy", "container.delete": "container_delete", "container.update": "auto_update",
	"project.up": "project_deploy", "project.redeploy": "project_redeploy", "project.pull": "project_pull",
	"project.build": "project_build", "project.down": "project_down", "project.restart": "project_restart",
	"project.destroy": "project_destroy", "project.create": otherActivity, "project.update": otherActivity,
	"image.pull": "image_pull", "image.scan": "vulnerability_scan", "system.prune": "system_prune",
	"network.delete": otherActivity, "volume.delete": otherActivity, "volume.create-backup": otherActivity,
	"volume.delete-backup": otherActivity, "volume.restore": otherActivity, "volume.restore-files": otherActivity,
}

func (c *call) beginActivity() {
	if kind, ok := activityKinds[c.op]; ok && c.dialect >= V27 {
		domain, _, _ := strings.Cut(c.op, ".")
		c.activity = &activity{id: newUUID(), kind: kind, resourceType: domain, resourceID: c.id, status: "running", startedAt: c.now}
		c.host.activities = append(c.host.activities, c.activity)
	}
}

func (a *activity) finish(now time.Time, err error) {
	if a == nil || a.background || a.status != "running" {
		return
	}
	a.status, a.endedAt = "success", now
	if err != nil {
		a.status, a.failure = "failed", err.Error()
	}
}

// tracked adds the id of the call's activity to a reply.
func (c *call) tracked(o obj) obj {
	if c.activity != nil {
		o["activityId"] = c.activity.id
	}
	return o
}

// later does work shortly after the reply. Only the activity tells how it ended.
func (c *call) later(work func() error) {
	a := cmp.Or(c.activity, &activity{})
	a.background = true
	c.tasks = append(c.tasks, task{c.now.Add(backgroundDelay), func() {
		a.background = false
		a.finish(c.now, work())
	}})
}

func (c *call) activityRow(a *activity) obj {
	return obj{
		"id": a.id, "environmentId": c.envID, "type": a.kind, "status": a.status, "resourceType": a.resourceType,
		"startedAt": a.startedAt, "createdAt": a.startedAt,
	}.opt(obj{"resourceId": a.resourceID, "error": a.failure, "latestMessage": a.failure, "endedAt": a.endedAt, "metadata": a.metadata})
}

func listActivities(c *call) (any, error) {
	all := rows(c.host.activities, c.activityRow)
	slices.Reverse(all)
	return c.page(all, listing{
		search: "type resourceId error", filters: "status type resourceType", sorts: "createdAt startedAt",
		database: true, lazyTotal: true,
	}), nil
}

func getActivity(c *call) (any, error) {
	a := docker.Find(c.host.activities, func(a *activity) bool { return a.id == c.id })
	if a == nil {
		return nil, fail(http.StatusNotFound, "activity not found")
	}
	return data(obj{"activity": c.activityRow(a), "messages": append([]obj{}, a.messages...)})
}

const streamType = "application/x-json-stream"

func (c *call) streams() bool {
	return slices.Contains([]string{"project.up", "project.pull", "project.build", "image.pull"}, c.op) ||
		c.op == "project.redeploy" && c.dialect >= V27
}

// stream answers 200 whatever the work does. first and success are the lines of 1.20, which may have none;
// later dialects have the same two for every stream.
func (c *call) stream(first, success obj, work func() error) (any, error) {
	c.contentType = streamType
	if c.dialect >= V27 {
		first, success = c.tracked(obj{"type": "activity"}), obj{"done": true}
	}
	if first != nil {
		c.send(first)
	}
	c.passGate()
	err := work()
	c.activity.finish(c.now, err)
	if err != nil {
		c.send(obj{"error": err.Error()})
	} else if success != nil {
		c.send(success)
	}
	c.unlocked(func() {})
	return nil, nil
}

// progress adds to the stream, if there is one: a frame on 1.20, and a line of text later.
func (c *call) progress(frame obj, line string) {
	switch {
	case c.contentType != streamType:
	case c.dialect == V120:
		c.send(frame)
	default:
		c.send(obj{"log": line})
		c.activity.messages = append(c.activity.messages,
			c.tracked(obj{"id": newUUID(), "level": "info", "message": line, "createdAt": c.now}))
	}
}
