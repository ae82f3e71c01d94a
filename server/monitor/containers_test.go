package monitor

import (
	"strings"
	"testing"
	"time"

	"github.com/docker/go-units"
)

func TestChangesToAContainerAreNoted(t *testing.T) {
	web := container{Name: "web", ID: "1", Image: "web:1", ImageID: "a", State: "running", Status: "Up 3 days"}
	var known inventory
	now := time.Unix(1e9, 0)
	for i, step := range []struct {
		change func()
		want   string
	}{
		{func() {}, ""},
		{func() { web.Status = "Up 4 days (healthy)" }, ""},
		{func() { web.Status = "Up 20 seconds" }, "restarted web Up 20 seconds"},
		{func() { web.State, web.Status = "restarting", "Restarting (1) 2 seconds ago" }, ""}, // It was noted a minute ago.
		{func() { web.State, web.Status = "exited", "Exited (1) 2 seconds ago" }, "stopped web Exited (1) 2 seconds ago"},
		{func() { web.State, web.Status = "running", "Up 2 seconds" }, "started web"},
		{func() { now = now.Add(time.Hour) }, ""}, // Arcane 1 repeats its list, phrase and all.
		{func() { web.ID = "2" }, "recreated web"},
		{func() { web.ID, web.ImageID = "3", "b" }, "new_image web another build of web:1"},
		{func() { web.ID, web.ImageID, web.Image = "4", "c", "web:2" }, "new_image web web:1 became web:2"},
		{func() { web.Name = "site" }, "appeared site web:2, removed web"},
	} {
		step.change()
		now = now.Add(time.Minute)
		after, changes := known.compare("nas", []container{web}, now)
		var got []string
		for _, c := range changes {
			got = append(got, strings.TrimSpace(strings.TrimPrefix(c.Type, "container.")+" "+c.Name+" "+c.Text))
		}
		if known = after; strings.Join(got, ", ") != step.want {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestDockersRoundingIsNeverTakenForARestart(t *testing.T) {
	var before time.Duration
	for uptime := time.Duration(0); uptime < 1000*day; uptime += uptime/200 + 100*time.Millisecond {
		c := container{Status: "Up " + units.HumanDuration(uptime)}
		if c.uptime() < before {
			t.Fatalf("%q after %s", c.Status, uptime)
		}
		before = c.uptime()
	}
}
