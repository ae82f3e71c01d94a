package monitor

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/rarcane-go/rarcane/arcane/journal"
)

const (
	// restartsEvery is how often one container's restarts reach the journal, which a crash loop would fill.
	restartsEvery = 10 * time.Minute
	// uptimeSlack allows for a list that is a little older than the request for it.
	uptimeSlack = 2 * time.Second
)

// A container is one row of an environment's inventory.
type container struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Project string `json:"project,omitempty"`
	Image   string `json:"image"`
	ImageID string `json:"imageId"`
	State   string `json:"state"`
	// Status is Docker's phrase, such as "Up 3 minutes".
	Status string `json:"status,omitempty"`
}

func (c container) isUp() bool {
	return c.State == "running" || c.State == "restarting" || c.State == "paused"
}

// A knownContainer is what is kept of a container between rounds. Nothing in it
// changes while the container is left alone.
type knownContainer struct {
	ID      string `json:"id"`
	Project string `json:"project,omitempty"`
	Image   string `json:"image"`
	ImageID string `json:"imageId"`
	// UpAt is a time at which it was up. It is zero while the container is down.
	UpAt         time.Time `json:"upAt,omitzero"`
	RestartNoted time.Time `json:"restartNoted,omitzero"`
}

// An inventory is one environment's containers, by name.
type inventory map[string]knownContainer

// compare returns the inventory for a list that was asked for at one time and
// had come by another, and how it differs from the one before. With none before,
// nothing is news.
func (before inventory) compare(env string, list []container, asked, now time.Time) (after inventory, changes []journal.Entry) {
	note := func(what, name, project, text string) {
		if before != nil {
			changes = append(changes, journal.Entry{Time: now, Env: env, Type: "container." + what, Project: project, Name: name, Text: text})
		}
	}
	after = inventory{}
	for _, c := range list {
		old, known := before[c.Name]
		next := knownContainer{ID: c.ID, Project: c.Project, Image: c.Image, ImageID: c.ImageID, RestartNoted: old.RestartNoted}
		if c.isUp() {
			next.UpAt = now
		}
		switch wasUp := !old.UpAt.IsZero(); {
		case !known:
			note("appeared", c.Name, c.Project, c.Image)
		case old.ImageID != c.ImageID && old.Image == c.Image:
			note("new_image", c.Name, c.Project, "another build of "+c.Image)
		case old.ImageID != c.ImageID:
			note("new_image", c.Name, c.Project, old.Image+" became "+c.Image)
		case old.ID != c.ID:
			note("recreated", c.Name, c.Project, "")
		case wasUp && !c.isUp():
			note("stopped", c.Name, c.Project, c.Status)
		case !wasUp && c.isUp():
			note("started", c.Name, c.Project, "")
		case wasUp && c.restartedAfter(old.UpAt, asked) && now.Sub(old.RestartNoted) >= restartsEvery:
			note("restarted", c.Name, c.Project, c.Status)
			next.RestartNoted = now
		default:
			next.UpAt = old.UpAt
		}
		after[c.Name] = next
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[name]; !stays {
			note("removed", name, before[name].Project, "")
		}
	}
	return after, changes
}

var uptimePhrase = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^Up (?:Less than a|About an?|(\d+)) (second|minute|hour|day)`)
})

// restartedAfter reports whether the container certainly started after a time.
// Arcane's list has no start time, only Docker's rounded phrase.
func (c container) restartedAfter(upAt, asked time.Time) bool {
	phrase := uptimePhrase().FindStringSubmatch(c.Status)
	if phrase == nil {
		return c.State == "restarting"
	}
	count, _ := strconv.Atoi(cmp.Or(phrase[1], "1"))
	unit := map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}[phrase[2]]
	longestUptime := time.Duration(count+1) * unit
	return asked.Add(-longestUptime - uptimeSlack).After(upAt)
}
