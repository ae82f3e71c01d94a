package main

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	// watches matches the commands that would watch for ten seconds.
	watches = regexp.MustCompile(`rarcane \S+ (apply|restore|test-restore) `)
)

// guide HEADING runs the shell blocks of one section of docs/guides.md. Their
// images come from $REGISTRY, their notifications go to $ARCANE, and they watch for one second.
func guide(ts *testscript.TestScript, _ bool, args []string) {
	_, section, _ := strings.Cut(ts.ReadFile(filepath.Join(ts.Getenv("CHECKOUT"), "docs/guides.md")), "\n## "+args[0]+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var blocks []string
	for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, watches.ReplaceAllString(block[1], "$0--settle 1 "))
	}
	if blocks == nil {
		ts.Fatalf("the guides have no commands under %q", args[0])
	}
	local := strings.NewReplacer("image: ", "image: "+ts.Getenv("REGISTRY")+"/", "https://ntfy.sh", ts.Getenv("ARCANE"))
	ts.Check(ts.Exec("sh", "-ec", local.Replace(strings.Join(blocks, ""))))
}

// publish IMAGE... puts images in the simulator's registry, which it serves at $REGISTRY.
func publish(ts *testscript.TestScript, _ bool, args []string) {
	simulator := ts.Value("sim").(*arcanetest.Server)
	if ts.Getenv("REGISTRY") == "" {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.URL.Host = r.Host
			resp, _ := simulator.Registries().RoundTrip(r) // It never fails.
			defer resp.Body.Close()
			maps.Copy(w.Header(), resp.Header)
			w.WriteHeader(resp.StatusCode)
			_, _ = io.Copy(w, resp.Body)
		}))
		ts.Defer(site.Close)
		ts.Setenv("REGISTRY", site.Listener.Addr().String())
	}
	for _, image := range args {
		_, err := simulator.Docker("0").PushImage(ts.Getenv("REGISTRY") + "/" + image)
		ts.Check(err)
	}
}
