package arcanetest

import (
	"slices"
	"strings"
)

const userID = "00000000-0000-4000-8000-000000000001"

// unnamed is what Arcane writes for a container's name in the events of a create, start, stop, restart or delete.
const unnamed = "name"

var pastTenses = map[string]string{"stop": "stopped", "create": "created", "delete": "deleted", "update": "updated"}

// event logs that something was done, such as "container.start".
func (c *call) event(kind, id, name string) obj {
	resource, verb, _ := strings.Cut(kind, ".")
	noun, done := strings.ToUpper(resource[:1])+resource[1:], verb+"ed"
	if irregular, ok := pastTenses[verb]; ok {
		done = irregular
	}
	event := obj{
		"id": newUUID(), "type": kind, "severity": "success",
		"title": noun + " " + done + ": " + name, "description": noun + " '" + name + "' has been " + done,
		"resourceType": resource, "resourceId": id, "resourceName": name, "userId": userID, "username": "arcane",
		"metadata": obj{"action": verb}, "timestamp": c.now, "createdAt": c.now, "updatedAt": c.now,
	}.opt(obj{"environmentId": c.envID})
	c.events = append(c.events, event)
	return event
}

func (c *call) errorEvent(resource, id, name string, err error) obj {
	event := c.event(resource+".error", id, name)
	return event.with(obj{
		"severity": "error", "title": strings.Fields(event["title"].(string))[0] + " error",
		"description": "Failed to perform operation on " + resource + ": " + err.Error(), "metadata": obj{"error": err.Error()},
	})
}

func listEvents(c *call) (any, error) {
	all := slices.DeleteFunc(slices.Clone(c.events), func(e obj) bool { return c.id != "" && e["environmentId"] != c.id })
	return c.page(all, listing{
		search: "title description resourceName username", filters: "severity type", sorts: "timestamp type severity title createdAt",
		database: true, lazyTotal: true,
	}), nil
}

// AddEvents logs n events of a type for the local environment, as late Arcane 2 does with Docker's own.
func (s *Server) AddEvents(kind string, n int) {
	defer s.lock()()
	c := &call{Server: s, target: target{envID: localID}}
	for range n {
		c.event(kind, "worker-queue-1", "worker-queue-1")
	}
}
