//go:build compat

package compat

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/auth/oauth/oauthtest"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

// shopID is the id of the project shop at every site. History is kept by id,
// and each simulator makes up its own.
const shopID = "5e1f0000-0000-4000-8000-000000000001"

// A site is one program with a home and a simulated Arcane.
type site struct {
	*testing.T
	program
	home, arcaneURL string
	sim             *arcanetest.Server
	// url is the daemon's, once it serves.
	url string
}

func newSite(t *testing.T, p program) *site {
	s := &site{T: t, program: p, home: t.TempDir(), sim: arcanetest.Start(t, arcanetest.V120)}
	arcane := oauthtest.NewBrowser(t)
	arcane.Header.Set("X-API-Key", arcanetest.Key)
	ownID := gjson.Get(arcane.Get(s.sim.URL+"/api/environments/0/projects").Body, `data.#(name=="shop").id`).Str
	target, err := url.Parse(s.sim.URL)
	must(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.URL.Path = strings.ReplaceAll(r.Out.URL.Path, shopID, ownID)
		},
		ModifyResponse: func(reply *http.Response) error {
			if reply.StatusCode == http.StatusSwitchingProtocols {
				return nil
			}
			defer reply.Body.Close()
			body, err := io.ReadAll(reply.Body)
			reply.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(ownID), []byte(shopID))))
			return err
		},
	})
	t.Cleanup(proxy.Close)
	s.arcaneURL = proxy.URL
	return s
}

func (s *site) write(name, text string) { writeFile(s.T, filepath.Join(s.home, name), text) }

func (s *site) command(args ...string) *exec.Cmd {
	command := exec.Command(s.binary, args...)
	command.Env = []string{"TZ=UTC", "RARCANE_HOME=" + s.home, "RARCANE_API_URL=" + s.arcaneURL, "RARCANE_MCP_PORT=0"}
	return command
}

func (s *site) run(args ...string) string {
	s.Helper()
	return strings.TrimSpace(run(s.T, s.command(args...)))
}

// serve starts the daemon, and returns the function that stops it cleanly.
func (s *site) serve() (stop func()) {
	output, log, err := os.Pipe()
	must(s.T, err)
	daemon := s.command("serve")
	daemon.Stderr = log
	must(s.T, daemon.Start())
	log.Close()
	stop = sync.OnceFunc(func() {
		_, _ = daemon.Process.Signal(syscall.SIGTERM), daemon.Wait() // It may have ended by itself.
		output.Close()
	})
	s.Cleanup(stop)
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); said = append(said, lines.Text()) {
		if line := gjson.Parse(lines.Text()); line.Get("msg").Str == "listening" {
			s.url = strings.TrimSuffix(line.Get("url").Str, "/mcp")
			go io.Copy(io.Discard, output) //nolint:errcheck // It only keeps the pipe from filling.
			return stop
		}
	}
	s.Fatalf("the daemon did not start:\n%s", strings.Join(said, "\n"))
	return nil
}

func (s *site) request(token, method, path, body string) oauthtest.Page {
	client := oauthtest.NewBrowser(s)
	client.Header.Set("Authorization", "Bearer "+token)
	return client.Send(method, s.url+path, "application/json", body)
}

// call makes a call, written as for policytest.Args, and follows it to its end.
func (s *site) call(token, call string) policytest.Result {
	reply := s.request(token, http.MethodPost, "/mcp",
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"arcane","arguments":`+policytest.Args(call)+`}}`)
	result := policytest.Result{Result: gjson.Parse(gjson.Get(reply.Body, "result.content.0.text").Str)}
	if !result.Exists() {
		s.Fatalf("%s: HTTP %d: %s", call, reply.Status, reply.Body)
	}
	if result.Outcome() == "running" && result.Get("job").Exists() {
		return s.call(token, "job.wait "+result.Get("job").Str)
	}
	return result
}
