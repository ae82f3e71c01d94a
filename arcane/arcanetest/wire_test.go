package arcanetest

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
)

func started(t *testing.T, d Dialect) client { return client{t, Start(t, d), localID} }

// frames reads up to n frames, and fewer only if the connection ends.
func (c client) frames(n int, op string, args ...string) (frames []string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	options := &websocket.DialOptions{HTTPHeader: http.Header{"X-API-Key": {Key}}}
	conn, _, err := websocket.Dial(ctx, c.sim.URL+c.url(c.endpoint(op), args...), options) //nolint:bodyclose // Dial closes it.
	if err != nil {
		c.t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	for range n {
		_, frame, err := conn.Read(ctx)
		if err != nil {
			break
		}
		frames = append(frames, string(frame))
	}
	return frames
}

func TestLogSockets(t *testing.T) {
	for _, d := range Dialects() {
		c := started(t, d)
		const fatal = "fatal - cannot open /config/queue.toml"
		text := c.frames(4, "container.logs", "worker-queue-1", "follow=false&tail=4")
		equal(t, "stdout, then stderr", strings.Join(text, "|"), "starting|starting|[STDERR] "+fatal+"|[STDERR] "+fatal)
		equal(t, "frames before an overflow", len(c.frames(1000, "container.logs", "chatty", "follow=false&tail=1000")), 4)
		batches := c.frames(71, "container.logs", "chatty", "follow=false&tail=all&format=json&batched=true")
		equal(t, "last of 3,501 lines", gjson.Get(batches[70], "0.[seq,message]").Raw, `[3501,"500"]`)
		project := c.frames(2, "project.logs", c.projectID("worker"), "follow=false&tail=2&format=json")
		equal(t, "stderr of a project", gjson.Get(project[1], "[level,service,message]").Raw, `["stdout","queue-1","`+fatal+`"]`)
		equal(t, "unknown container", gjson.Get(c.frames(1, "container.logs", "nope", "format=json")[0], "[level,service]").Raw, `["error","arcane"]`)
		equal(t, "first stats sample", gjson.Get(c.frames(1, "container.stats", "svc-01")[0], "[precpu_stats.cpu_usage.total_usage,cpu_stats.online_cpus]").Raw, "[0,2]")

		check(c.docker().CreateContainer(ContainerSpec{Name: "ticker", Command: []string{"sh", "-c", "for n in 1 2; do sleep 0.05; echo $n; done; httpd"}}))
		equal(t, "followed", strings.Join(c.frames(2, "container.logs", "ticker"), ""), "12")
	}
}

func TestBrokenReplies(t *testing.T) {
	c := started(t, V120)
	id := c.addProject("demo")

	c.sim.Intercept("project.up", Once(Reply(200, "text/html", "<html>")))
	equal(t, "page", must(c.fetch("project.up", id)), "<html>")
	_, ran := c.docker().Container("demo-app-1")
	equal(t, "executed behind a page", ran, false)

	undo := c.sim.Intercept("project.up", CutAfter(1))
	body, err := c.fetch("project.up", id)
	equal(t, "cut", err != nil && strings.Count(body, "\n") == 1, true)
	equal(t, "executed behind a cut", c.container("demo-app-1").State, "running")
	undo()

	c.sim.Intercept("project.up", EndAfter(2))
	equal(t, "lines", strings.Count(must(c.fetch("project.up", id)), "\n"), 2)

	c.sim.Intercept("*", Redirect("/login"))
	equal(t, "redirect", c.get("health").status, 307)
}

func TestHeldWorkBlocksNothingElse(t *testing.T) {
	inEachDialect(t, func(t *testing.T, c client) {
		id, release := c.addProject("demo"), make(chan struct{})
		c.sim.Intercept("project.up", Hold(release))
		go c.get("project.up", id)
		synctest.Wait()
		equal(t, "while held", c.get("project.get", id).get("data.status"), "stopped")
		close(release)
		synctest.Wait()
		equal(t, "after release", c.get("project.get", id).get("data.status"), "running")

		c.sim.Intercept("health", Slow(time.Hour))
		start := time.Now()
		c.get("health")
		equal(t, "delay", time.Since(start), time.Hour)
	})
}

func TestStallExecutesNothing(t *testing.T) {
	c := started(t, V120)
	c.sim.Intercept("container.stop", Stall())
	c.sim.Intercept("container.stop", func(next http.Handler) http.Handler { c.sim.Close(); return next })
	_, err := c.fetch("container.stop", "svc-01")
	equal(t, "failed", err != nil, true)
	equal(t, "state", c.container("svc-01").State, "running")
}
