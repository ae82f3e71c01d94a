package arcanetest

import (
	"fmt"
	"net/http"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

// updateCheck is what comparing a local image with its registry found. Nil means never checked.
type updateCheck struct {
	ref                      docker.Ref
	current, latest, failure string
	at                       time.Time
	settled                  bool
}

func (u *updateCheck) hasUpdate() bool {
	return u != nil && u.failure == "" && !u.settled && u.current != u.latest
}

// result is the reply to a check. A failed one says hasUpdate:false.
func (u *updateCheck) result() obj {
	result := obj{
		"hasUpdate": u.hasUpdate(), "updateType": "digest", "currentVersion": "", "checkTime": u.at, "responseTimeMs": 30,
		"authMethod": "anonymous", "authRegistry": u.ref.Domain,
	}.opt(obj{"currentDigest": u.current, "latestDigest": u.latest, "error": u.failure})
	if u.failure != "" {
		result["updateType"] = ""
	}
	return result
}

// info is the stored form that rows carry.
func (u *updateCheck) info() obj {
	if u == nil {
		return nil
	}
	return u.result().with(obj{
		"currentVersion": u.ref.Tag, "latestVersion": "", "currentDigest": u.current, "latestDigest": u.latest, "error": u.failure,
	})
}

func (c *call) check(name string) *updateCheck {
	ref, err := docker.ParseRef(name)
	u := &updateCheck{ref: ref, at: c.now}
	if err != nil {
		u.failure = "Invalid image reference format"
		return u
	}
	local, missing := c.host.Image(name)
	remote, err := c.images.Lookup(ref)
	switch {
	case err != nil:
		u.failure = fmt.Sprintf("distribution inspect failed for %s: %v", name, err)
	case missing != nil:
		u.failure = fmt.Sprintf("failed to get local digest: failed to inspect image: %v", missing)
	default:
		u.current, u.latest = local.Digest(ref.Repository), remote.Digest(ref.Repository)
	}
	if local != nil {
		c.host.checks[local.ID] = u
	}
	return u
}

// settle forgets a pending update. Updating a container and pulling a project do; pulling the image alone does not.
func (h *host) settle(image string) {
	ref, _ := docker.ParseRef(image)
	for _, check := range h.checks {
		check.settled = check.settled || check.ref == ref
	}
}

func (c *call) checkOne(name string) (any, error) {
	u := c.check(name)
	if u.failure != "" {
		return nil, fail(http.StatusInternalServerError, "Failed to check image update: failed to get remote digest: %s", u.failure)
	}
	return data(u.result())
}

func checkRef(c *call) (any, error) {
	if c.query.Get("imageRef") == "" {
		return nil, fail(http.StatusBadRequest, "imageRef query parameter is required")
	}
	return c.checkOne(c.query.Get("imageRef"))
}

func checkImage(c *call) (any, error) {
	i, err := c.host.Image(c.id)
	if err != nil || len(i.Tags) == 0 {
		return nil, failed("check image update: failed to get image reference",
			fmt.Errorf("image not found: no local image or running container found for %s", c.id))
	}
	return c.checkOne(i.Tags[0])
}

func (c *call) checkMany(names []string) (any, error) {
	results := obj{}
	for _, name := range names {
		results[name] = c.check(name).result()
	}
	return data(results)
}

func checkAll(c *call) (any, error) {
	var body struct {
		_ struct{} `also:"credentials"`
		_ struct{} `also:"imageRefs" from:"3.0"`
	}
	if c.dialect < V30 || c.r.ContentLength != 0 {
		if err := c.decode(&body); err != nil {
			return nil, err
		}
	}
	var names []string
	for _, i := range c.host.Images {
		names = append(names, i.Tags...)
	}
	return c.checkMany(names)
}

func checkBatch(c *call) (any, error) {
	var body struct {
		Refs []string `json:"imageRefs" need:"classic"`
		_    struct{} `also:"credentials"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return c.checkMany(body.Refs)
}

// updateSummary says 0 before any check.
func updateSummary(c *call) (any, error) {
	infos := rows(c.host.Images, func(i *docker.Image) obj { return c.host.checks[i.ID].info() })
	updates := count(infos, "hasUpdate", true)
	return data(obj{
		"totalImages": len(infos), "imagesWithUpdates": updates, "digestUpdates": updates, "errorsCount": count(infos, "updateType", ""),
	})
}

func (c *call) projectUpdates(p *project) obj {
	names := pulledImages(p.shown())
	var checked, failures int
	var outdated []string
	for _, name := range names {
		i, err := c.host.Image(name)
		if err != nil || c.host.checks[i.ID] == nil {
			continue
		}
		checked++
		if u := c.host.checks[i.ID]; u.hasUpdate() {
			outdated = append(outdated, name)
		} else if u.failure != "" {
			failures++
		}
	}
	status := "unknown"
	switch {
	case len(outdated) > 0:
		status = "has_update"
	case failures > 0:
		status = "error"
	case checked > 0 && checked == len(names):
		status = "up_to_date"
	}
	return obj{
		"status": status, "hasUpdate": len(outdated) > 0, "imageCount": len(names), "checkedImageCount": checked,
		"imagesWithUpdates": len(outdated), "errorCount": failures,
	}.opt(obj{"imageRefs": names, "updatedImageRefs": outdated})
}
