package scenario

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

const (
	image      = arcanetest.Image
	repository = "localhost:5000/demo/"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}

// wantState asks the host itself. A container that does not exist is "gone".
func (w *world) wantState(t *testing.T, name, state string) arcanetest.Container {
	t.Helper()
	c, _ := w.local.Container(name)
	if got := cmp.Or(c.State, "gone"); got != state {
		t.Fatalf("Docker says that %s is %s, want %s", name, got, state)
	}
	return c
}

func wantListed(t *testing.T, all []string, name string, want bool) {
	t.Helper()
	if slices.Contains(all, name) != want {
		t.Fatalf("want %s listed: %v, in %v", name, want, all)
	}
}

// files returns a project's compose and .env files as they are on disk.
func (w *world) files(project string) (compose, env string) {
	compose, _ = w.local.ProjectFile(project, "compose.yaml")
	env, _ = w.local.ProjectFile(project, ".env")
	return compose, env
}

// service returns a compose file with the one service app, and these further lines in it.
func service(lines ...string) string {
	var text strings.Builder
	text.WriteString("services:\n  app:\n    image: " + image + "\n")
	for _, line := range lines {
		text.WriteString("    " + line + "\n")
	}
	return text.String()
}

func (d *daemon) create(name, compose string) {
	d.t.Helper()
	d.do(`project.create {"name":%s,"composeContent":%s,"confirm":true}`, name, compose).Want(d.t, "done")
}

func (d *daemon) deploy(name, compose string) {
	d.t.Helper()
	d.create(name, compose)
	d.want("done", "project.up "+name)
}

func (d *daemon) destroy(name string) {
	d.t.Helper()
	d.want("done", "project.destroy "+name+` {"removeFiles":true,"removeVolumes":true,"confirm":true}`)
}

// withholding returns the world behind a proxy that never passes a project's action on. It closes reached instead.
func (w *world) withholding(t *testing.T, action string, reached chan<- struct{}) *world {
	target, err := url.Parse(w.url)
	check(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) != action && r.URL.Query().Get("action") != action {
			forward.ServeHTTP(out, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice the client's end.
		close(reached)
		<-r.Context().Done()
	}))
	t.Cleanup(proxy.Close)
	behind := *w
	behind.url = proxy.URL
	return &behind
}
