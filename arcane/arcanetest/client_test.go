package arcanetest

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tidwall/gjson"
)

// client reaches a simulator by operation name, without a network, so that it works in a synctest bubble.
type client struct {
	t   *testing.T
	sim *Server
	env string
}

func newClient(t *testing.T, d Dialect) client { return client{t, New(d), localID} }

type reply struct {
	status int
	body   string
}

func (r reply) get(path string) string { return gjson.Get(r.body, path).String() }

func (r reply) lastLine() string {
	lines := strings.Split(strings.TrimSpace(r.body), "\n")
	return lines[len(lines)-1]
}

// url fills an endpoint's parameters from args. One more argument is the query.
func (c client) url(e endpoint, args ...string) string {
	if e.proxied {
		args = append([]string{c.env}, args...)
	}
	var parts []string
	for _, segment := range e.segments {
		if strings.HasPrefix(segment, "{") {
			segment, args = args[0], args[1:]
		}
		parts = append(parts, segment)
	}
	if e.action != "" {
		args = append(args, "action="+e.action)
	}
	return strings.Join(parts, "/") + "?" + strings.Join(args, "&")
}

func (c client) endpoint(op string) endpoint {
	c.t.Helper()
	for _, e := range endpoints[c.sim.Dialect()] {
		if e.op == op {
			return e
		}
	}
	c.t.Fatalf("%s has no %s", c.sim.Dialect(), op)
	return endpoint{}
}

func (c client) get(op string, args ...string) reply { return c.do(op, "", args...) }

func (c client) do(op, body string, args ...string) reply {
	c.t.Helper()
	e, kind := c.endpoint(op), "application/json"
	if op == "project.create" && c.sim.Dialect() >= V28 {
		var form bytes.Buffer
		w := multipart.NewWriter(&form)
		check(w.WriteField("project", body))
		check(w.WriteField("manifest", `{"fileChanges":[]}`))
		w.Close()
		body, kind = form.String(), w.FormDataContentType()
	}
	return c.send(e.method, c.url(e, args...), kind, body)
}

func (c client) send(method, url, contentType, body string) reply {
	r := httptest.NewRequest(method, url, strings.NewReader(body))
	r.Header.Set("X-API-Key", Key)
	if body != "" {
		r.Header.Set("Content-Type", contentType)
	}
	w := httptest.NewRecorder()
	c.sim.ServeHTTP(w, r)
	return reply{w.Code, w.Body.String()}
}

// ok is do for a step that must succeed.
func (c client) ok(op, body string, args ...string) reply {
	c.t.Helper()
	r := c.do(op, body, args...)
	if r.status >= 300 || gjson.Get(r.lastLine(), "error").Exists() {
		c.t.Fatalf("%s: %d %s", op, r.status, r.body)
	}
	return r
}

func (c client) projectID(name string) string {
	return c.get("project.list").get(`data.#(name=="` + name + `").id`)
}

// addProject creates a project with one service, app, that has the given extra lines.
func (c client) addProject(name string, lines ...string) string {
	c.t.Helper()
	return c.ok("project.create", `{"name":"`+name+`","composeContent":`+quote(compose(lines...))+`}`).get("data.id")
}

func compose(lines ...string) string {
	return "services:\n  app:\n    " + strings.Join(append([]string{"image: " + Image}, lines...), "\n    ") + "\n"
}

func quote(text string) string { return string(gjson.AppendJSONString(nil, text)) }

func (c client) docker() Docker { return c.sim.Docker(c.env) }

func (c client) container(name string) Container {
	c.t.Helper()
	k, ok := c.docker().Container(name)
	if !ok {
		c.t.Fatalf("no container %s among %v", name, c.docker().Containers())
	}
	return k
}

// fetch goes over loopback to a started server.
func (c client) fetch(op string, args ...string) (string, error) {
	e := c.endpoint(op)
	r, _ := http.NewRequestWithContext(c.t.Context(), e.method, c.sim.URL+c.url(e, args...), nil)
	r.Header.Set("X-API-Key", Key)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q is missing from %.600s", want, got)
	}
}

func inEachDialect(t *testing.T, test func(*testing.T, client)) {
	for _, d := range Dialects() {
		t.Run(string(d), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newClient(t, d)) })
		})
	}
}
