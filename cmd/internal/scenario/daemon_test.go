package scenario

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

// A setup says how a daemon differs from one whose static token may write.
type setup struct {
	rules string
	env   []string
	// home is that of an earlier daemon.
	home string
	// bare sets nothing but Arcane's URL and key.
	bare bool
}

// A daemon is a running rarcane serve, and a client that holds its static token.
type daemon struct {
	*client
	home, url string
	environ   []string
	kill      func()
}

const declaredSecrets = `
[secrets.agent]
file = "agent"
hosts = ["127.0.0.1"]
[secrets.registry]
file = "registry"
hosts = ["localhost:5000"]
`

var listening = regexp.MustCompile(`"url":"(http://[^"]+/mcp)"`)

// serve starts the binary. When the test ends, neither its log nor its audit log may hold a secret.
func (w *world) serve(t *testing.T, s setup) *daemon {
	t.Helper()
	d := &daemon{home: s.home}
	if d.home == "" {
		d.home = t.TempDir()
	}
	d.environ = []string{"RARCANE_HOME=" + d.home, "RARCANE_MCP_PORT=0", "RARCANE_API_URL=" + w.url, "RARCANE_API_KEY=" + w.key}
	token := ""
	if !s.bare {
		token = rand.Text() + rand.Text()
		d.environ = append(d.environ, "RARCANE_MCP_TOKEN="+token, "RARCANE_MCP_TOKEN_SCOPES=write", "RARCANE_MCP_RATE_LIMIT=0", "RARCANE_LOG=debug")
		for name, content := range map[string]string{
			"config.toml": declaredSecrets, "policy.toml": s.rules, "agent": "CANARY-agent-token\n", "registry": "CANARY-registry-token\n",
		} {
			check(t, os.WriteFile(filepath.Join(d.home, name), []byte(content), 0o600))
		}
	}
	d.environ = append(d.environ, s.env...)

	log, err := os.Create(filepath.Join(d.home, "daemon.log"))
	check(t, err)
	defer log.Close()
	cmd := exec.Command(binary, "serve")
	cmd.Env, cmd.Stdout, cmd.Stderr = d.environ, log, log
	check(t, cmd.Start())
	d.kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(func() {
		d.kill()
		for _, name := range []string{"daemon.log", "audit.jsonl"} {
			if text := d.file(name); strings.Contains(text, "CANARY") || strings.Contains(text, w.key) {
				t.Errorf("%s holds a secret:\n%s", name, text)
			}
		}
	})
	await(t, "the daemon listens", func() bool { return listening.MatchString(d.file("daemon.log")) })
	d.url = listening.FindStringSubmatch(d.file("daemon.log"))[1]
	d.client = w.connect(t, d.url, token)
	return d
}

func (d *daemon) file(name string) string {
	data, _ := os.ReadFile(filepath.Join(d.home, name))
	return string(data)
}

// as returns a client with a new named token.
func (d *daemon) as(name, scopes string) *client {
	d.t.Helper()
	cmd := exec.Command(binary, "token", "create", name, "--scopes", scopes)
	cmd.Env = d.environ
	out, err := cmd.Output()
	check(d.t, err)
	token := strings.TrimSpace(string(out))
	await(d.t, "the daemon takes the token", func() bool {
		resp, err := bearer(token).Get(strings.TrimSuffix(d.url, "mcp") + "metrics")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return d.world.connect(d.t, d.url, token)
}

func bearer(token string) *http.Client {
	if token == "" {
		return http.DefaultClient
	}
	return oauth2.NewClient(context.Background(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}))
}

// A client is the SDK's own.
type client struct {
	t       *testing.T
	world   *world
	token   string
	session *mcp.ClientSession
}

func (w *world) connect(t *testing.T, url, token string) *client {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "scenario"}, nil).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: bearer(token), MaxRetries: -1}, nil)
	check(t, err)
	t.Cleanup(func() { session.Close() })
	return &client{t, w, token, session}
}

// send makes one call, written as for policytest.Args, and fails the test if
// the result shows a secret that was not asked for.
func (c *client) send(call string) policytest.Result {
	c.t.Helper()
	args := policytest.Args(call)
	reply, err := c.session.CallTool(c.t.Context(), &mcp.CallToolParams{Name: "arcane", Arguments: rawJSON(args)})
	check(c.t, err)
	text := reply.Content[0].(*mcp.TextContent).Text
	result := policytest.Result{Result: gjson.Parse(text)}
	if failed := result.Get("kind").Exists(); failed != reply.IsError || !gjson.Valid(text) || len(text) > 24_000 {
		c.t.Fatalf("%s: isError is %v for these %d bytes: %.1000s", call, reply.IsError, len(text), text)
	}
	if at := strings.Index(text, "CANARY"); at >= 0 && !gjson.Get(args, "params.reveal").Bool() || strings.Contains(text, c.world.key) {
		c.t.Errorf("%s shows a secret: %.400s", call, text[max(at-200, 0):])
	}
	if os.Getenv("SCENARIO_TRACE") != "" {
		c.t.Logf("%s\n=> %.1500s", call, text)
	}
	c.note(args, result)
	return result
}

type rawJSON string

func (r rawJSON) MarshalJSON() ([]byte, error) { return []byte(r), nil }

func (c *client) note(args string, result policytest.Result) {
	if op, err := policytest.Call(args).Operation(); err == nil && (result.Outcome() == "done" || op.Class == catalog.Read && !result.Get("kind").Exists()) {
		c.world.worked.Store(op.Name, true)
	}
}

// do makes a call and follows it to its end. Each of values goes into a %s of the call, as JSON.
func (c *client) do(call string, values ...any) policytest.Result {
	c.t.Helper()
	if len(values) > 0 {
		for i, value := range values {
			values[i] = arcane.Encode(value)
		}
		call = fmt.Sprintf(call, values...)
	}
	result := c.send(call)
	for result.Outcome() == "running" && result.Get("job").Exists() {
		result = c.send("job.wait " + result.Get("job").Str)
		c.note(policytest.Args(call), result)
	}
	return result
}

// read wants a read to succeed with each of texts in its result.
func (c *client) read(call string, texts ...string) policytest.Result {
	c.t.Helper()
	result := c.do(call)
	if result.Get("kind").Exists() {
		c.t.Fatalf("%s: %s", call, result.Raw)
	}
	return result.Want(c.t, result.Outcome(), texts...)
}

// want wants a call to have an outcome, with each of texts in its result.
func (c *client) want(outcome, call string, texts ...string) policytest.Result {
	c.t.Helper()
	return c.do(call).Want(c.t, outcome, texts...)
}
