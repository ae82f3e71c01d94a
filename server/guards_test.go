package server_test

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/policytest"
	"github.com/rarcane-go/rarcane/server"
	"github.com/rarcane-go/rarcane/server/mcpapi/mcptest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const startCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"arcane","arguments":` +
	`{"action":"container","subaction":"start","envId":"default","id":"svc-04"}}}`

func start(t testing.TB, shape func(*server.Config)) *mcptest.Daemon {
	return mcptest.Start(t, mcptest.Options{Server: shape})
}

// request writes out one that would start a container if it got through.
func request(line string, headers ...string) string {
	if !slices.ContainsFunc(headers, func(h string) bool { return strings.HasPrefix(h, "Host:") }) {
		headers = append(headers, "Host: localhost")
	}
	return fmt.Sprintf("%s HTTP/1.1\r\n%s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", line, strings.Join(headers, "\r\n"), len(startCall), startCall)
}

// send puts bytes on the wire as they are, which no http.Client would.
func send(t *testing.T, d *mcptest.Daemon, request string) mcptest.Response {
	t.Helper()
	conn := policytest.Must(net.Dial("tcp", d.Addr))
	defer conn.Close()
	_, _ = io.WriteString(conn, request)
	method, _, _ := strings.Cut(request, " ")
	resp, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		t.Fatalf("%.200q: %v", request, err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return mcptest.Response{Status: resp.StatusCode, Header: resp.Header, Body: string(body)}
}

// wantRefused checks the reply, the one warning, and that Arcane heard nothing.
func wantRefused(t *testing.T, d *mcptest.Daemon, status int, setting, request string) mcptest.Response {
	t.Helper()
	d.Logs.TakeAll()
	d.Sim.ForgetRequests()
	got := send(t, d, request)
	want := `{"jsonrpc":"2.0","error":{"code":-32000,"message":"` + http.StatusText(status) + `"},"id":null}` + "\n"
	if got.Status != status || got.Body != want && !strings.HasPrefix(request, "HEAD") {
		t.Errorf("%.200q: %d %s, want %d", request, got.Status, got.Body, status)
	}
	if warnings := d.Logs.FilterLevelExact(zap.WarnLevel).All(); len(warnings) != 1 || warnings[0].ContextMap()["setting"] != setting || warnings[0].ContextMap()["peer"] == "" {
		t.Errorf("%.200q: want one warning that names %s, got %v", request, setting, warnings)
	}
	if challenge := got.Header.Get("WWW-Authenticate"); strings.HasPrefix(challenge, "Bearer ") != (status == 401) {
		t.Errorf("%.200q: challenge %q", request, challenge)
	}
	d.WantSilence(t)
	return got
}

func wantThrough(t *testing.T, d *mcptest.Daemon, request string) mcptest.Response {
	t.Helper()
	d.Sim.ForgetRequests()
	got := send(t, d, request)
	if got.Status != 200 || len(d.Sim.Writes()) != 1 {
		t.Errorf("%.200q: %d %s", request, got.Status, got.Body)
	}
	return got
}

const tokenSetting = "RARCANE_MCP_TOKEN_FILE"

var methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "PROPFIND", "get"}

func TestEveryRouteNeedsAToken(t *testing.T) {
	d := start(t, nil)
	paths := []string{"/", "/unknown", "/mcp/", "/debug/pprof/", "/.well-known/oauth-protected-resource", "/token"}
	_ = chi.Walk(d.Server.Handler.(chi.Routes), func(_, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		paths = append(paths, strings.ReplaceAll(route, "{id}", "ap-1"))
		return nil
	})
	if !slices.Contains(paths, "/approvals/ap-1/deny") {
		t.Fatalf("the walk missed routes: %v", paths)
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		for _, method := range methods {
			if line := method + " " + path; line != "GET /health" && line != "HEAD /health" {
				wantRefused(t, d, 401, tokenSetting, request(line))
			} else if got := send(t, d, request(line)); got.Status != 200 || method == "GET" && got.Body != `{"status":"ok"}` {
				t.Errorf("%s: %d %s", line, got.Status, got.Body)
			}
		}
	}
	d.WantSilence(t)
}

func TestNothingPassesForThePublicRoute(t *testing.T) {
	d := start(t, nil)
	for _, line := range []string{
		"GET /health/", "GET //health", "GET /%68ealth", "GET /health/../mcp", "GET /mcp/../health", "GET /./health", "GET /health;x", "GET /HEALTH",
		"GET /health%2F", "GET /health%00", "GET /health#x", "GET /health%3Fx", "GET /status?/health", "GET /status#/health", "POST /mcp?path=/health",
		"OPTIONS *", "CONNECT localhost:80", "GET http://localhost/status", "GET http://localhost",
	} {
		wantRefused(t, d, 401, tokenSetting, request(line))
	}
	for _, header := range []string{
		"X-Original-URL: /health", "X-Rewrite-URL: /health", "X-Forwarded-Uri: /health", "X-HTTP-Method-Override: HEAD", "X-Forwarded-For: 127.0.0.1",
		"Access-Control-Request-Method: POST", "Upgrade: websocket", "Mcp-Session-Id: x",
	} {
		for _, line := range []string{"POST /mcp", "POST /health", "OPTIONS /mcp"} {
			wantRefused(t, d, 401, tokenSetting, request(line, header))
		}
	}
}

func TestNoPathIsNormalised(t *testing.T) {
	d := start(t, nil)
	bearer := "Authorization: Bearer " + d.Token("ci", auth.Write)
	for _, line := range []string{"POST /mcp/", "POST //mcp", "POST /%6dcp", "POST /health/../mcp", "POST /MCP", "GET /status/"} {
		if got := send(t, d, request(line, bearer)); got.Status != 404 || got.Header.Get("Location") != "" {
			t.Errorf("%s: %d %v", line, got.Status, got.Header)
		}
	}
	if got := send(t, d, request("POST /mcp", bearer, "Connection: Upgrade", "Upgrade: h2c, WebSocket")); got.Status != 400 {
		t.Errorf("a WebSocket upgrade: %d", got.Status)
	}
	d.WantSilence(t)
}

func TestSource(t *testing.T) {
	const lan = "X-Forwarded-For: 192.0.2.7"
	open := func(proxies ...netip.Prefix) (*mcptest.Daemon, string) {
		d := start(t, func(c *server.Config) {
			c.AllowedClients, c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, proxies
		})
		return d, "Authorization: Bearer " + d.Token("ci", auth.Write)
	}
	d, bearer := open()
	for _, line := range []string{"POST /mcp", "GET /health"} {
		wantRefused(t, d, 403, "RARCANE_MCP_ALLOWED_CLIENTS", request(line, bearer, lan, "X-Real-IP: 192.0.2.7", "Host: foreign.example"))
	}

	d, bearer = open(netip.MustParsePrefix("127.0.0.1/32"))
	wantRefused(t, d, 403, "RARCANE_MCP_ALLOWED_CLIENTS", request("POST /mcp", bearer, lan, "X-Forwarded-For: 198.51.100.1"))
	wantRefused(t, d, 403, "RARCANE_MCP_TRUSTED_PROXIES", request("POST /mcp", bearer, "X-Forwarded-For: unknown", lan))
	wantThrough(t, d, request("POST /mcp", bearer, lan))
	if got := d.Audit()[0]; got.Peer != "192.0.2.7" || got.Caller != "token:ci" {
		t.Errorf("audited as %+v", got)
	}
}

func TestHost(t *testing.T) {
	for _, bind := range []string{"127.0.0.1", "0.0.0.0", "::", "192.0.2.1"} {
		d := start(t, func(c *server.Config) { c.Hosts = []string{bind, "Box.lan:443", "2001:db8::1"} })
		bearer := "Authorization: Bearer " + d.Token("ci", auth.Write)
		for _, host := range []string{"localhost", "LOCALHOST:9", "127.0.0.1:40110", "[::1]:1", "[::1]", "box.lan", "BOX.LAN:8443", "[2001:DB8:0::1]:80"} {
			wantThrough(t, d, request("POST /mcp", bearer, "Host: "+host))
		}
		for _, host := range []string{
			"", ":80", "foreign.example", "xbox.lan", "a.box.lan", "box.lan.foreign.example", "localhost.foreign.example", "127.0.0.1.foreign.example",
			"localhost:80.foreign.example", "0.0.0.0", "0.0.0.0:80", "[::]:80", "[::ffff:0.0.0.0]", "2130706433", "192.0.2.2",
		} {
			wantRefused(t, d, 403, "RARCANE_MCP_ALLOWED_HOSTS", request("POST /mcp", bearer, "Host: "+host, "Origin: http://"+host, "X-Forwarded-Host: localhost"))
			wantRefused(t, d, 403, "RARCANE_MCP_ALLOWED_HOSTS", request("GET /health", "Host: "+host))
		}
		wantRefused(t, d, 403, "RARCANE_MCP_ALLOWED_HOSTS", request("POST http://foreign.example/mcp", bearer))
	}
}

func TestOrigin(t *testing.T) {
	d := start(t, func(c *server.Config) { c.Origins = []string{"https://App.example:443/path", "http://localhost:6274"} })
	bearer, listed := "Authorization: Bearer "+d.Token("ci", auth.Write), "Origin: https://app.example"
	for _, origin := range []string{
		"null", "", "*", "http://app.example", "https://app.example:8443", "https://app.example/", "https://app.example.foreign.example", "https://xapp.example",
		"http://localhost", "http://localhost:6275", "https://app.example, https://app.example", "https://app.example\r\n" + listed, "https://app.example\r\nOrigin: null",
	} {
		for _, method := range methods {
			got := wantRefused(t, d, 403, "RARCANE_MCP_ALLOWED_ORIGINS", request(method+" /mcp", bearer, "Origin: "+origin, "Access-Control-Request-Method: POST"))
			if got.Header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%q got CORS", origin)
			}
		}
		wantRefused(t, d, 403, "RARCANE_MCP_ALLOWED_ORIGINS", request("GET /health", "Origin: "+origin))
	}

	preflight := send(t, d, request("OPTIONS /mcp", listed, "Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization"))
	if d.WantSilence(t); preflight.Status != 200 || !strings.EqualFold(preflight.Header.Get("Access-Control-Allow-Headers"), "authorization") {
		t.Errorf("preflight: %+v", preflight)
	}
	for _, got := range []mcptest.Response{
		preflight,
		wantRefused(t, d, 401, tokenSetting, request("POST /mcp", listed, "Access-Control-Request-Method: POST")),
		wantThrough(t, d, request("POST /mcp", bearer, listed)),
	} {
		if got.Header.Get("Access-Control-Allow-Origin") != "https://app.example" || got.Header.Get("Access-Control-Allow-Credentials") != "" {
			t.Errorf("CORS of a listed origin: %v", got.Header)
		}
	}
}

func TestTokens(t *testing.T) {
	d := start(t, nil)
	static := auth.NewToken()
	d.Tokens.SetStatic(static, auth.Write)
	named := d.Token("ci", auth.Write)
	for _, token := range []string{static.Reveal(), named} {
		bearer := "Authorization: Bearer " + token
		wantThrough(t, d, request("POST /mcp", bearer))
		wantThrough(t, d, request("POST /mcp", "authorization: bearer  "+token))
		wantRefused(t, d, 401, tokenSetting, request("POST /mcp?access_token="+token))
		for _, header := range []string{
			"Authorization: ", "Authorization: Bearer", "Authorization: " + token, "Authorization: Basic " + token, "X-API-Key: " + token, "Cookie: token=" + token,
			bearer[:len(bearer)-1], bearer + " x", bearer + ", Bearer " + token, bearer + "\r\n" + bearer, bearer + strings.Repeat("a", auth.MaxTokenLength),
		} {
			wantRefused(t, d, 401, tokenSetting, request("POST /mcp", header))
			if logged := fmt.Sprint(d.Logs.All()[0].ContextMap()); strings.Contains(logged, token[:20]) {
				t.Errorf("the token is logged: %s", logged)
			}
		}
	}

	if err := cmp.Or(d.TokenFile.Revoke("ci"), d.Tokens.Reload()); err != nil {
		t.Fatal(err)
	}
	wantRefused(t, d, 401, tokenSetting, request("POST /mcp", "Authorization: Bearer "+named))

	for tries := 0; d.Fetch("guess", "POST /mcp", startCall).Status != 429; tries++ {
		if tries > 100 {
			t.Fatal("guessing is not limited")
		}
	}
	d.WantSilence(t)
	wantThrough(t, d, request("POST /mcp", "Authorization: Bearer "+static.Reveal()))
}

func TestWithoutACredential(t *testing.T) {
	d := start(t, func(c *server.Config) { c.Credentials.Anonymous, c.Credentials.DirectOnly = auth.Read, true })
	d.Fetch("", "GET /status", "").Result().Want(t, "ok", `"caller":"anonymous"`, `"scopes":["rarcane:read"]`)
	for _, name := range []string{"X-Forwarded-For", "x-forwarded-proto", "Forwarded", "X-Real-IP", "Via", "CF-Connecting-IP"} {
		wantRefused(t, d, 403, tokenSetting, request("GET /status", name+": 127.0.0.1"))
	}
	d.Token("first", auth.Read)
	wantRefused(t, d, 401, tokenSetting, request("GET /status"))
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	d := start(t, nil)
	for _, framing := range []string{"Content-Length: 100", "Transfer-Encoding: chunked", "Content-Length: 100\r\nExpect: 100-continue"} {
		wantRefused(t, d, 401, tokenSetting, "POST /mcp HTTP/1.1\r\nHost: localhost\r\n"+framing+"\r\n\r\n")
	}
}

// FuzzGuards holds the guards to a second, cruder statement of the rules.
func FuzzGuards(f *testing.F) {
	const token = "0123456789012345678901234567890123456789012"
	d := start(f, func(c *server.Config) {
		c.Log, c.Hosts, c.Origins = zap.NewNop(), []string{"box.lan"}, []string{"https://app.example"}
		c.AllowedClients, c.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("192.0.2.7/32")}, []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}
	})
	d.Tokens.SetStatic(auth.NewSecret(token), auth.Approve)
	f.Add("GET /approvals", "box.lan:1", "Authorization: Bearer "+token, "192.0.2.7")
	f.Add("GET /health", "[::1]", "Origin: https://app.example", "1.1.1.1, 192.0.2.7:1, 10.0.0.1")
	f.Add("OPTIONS *", "localhost", "Origin: https://app.example\r\nAccess-Control-Request-Method: GET", "::ffff:192.0.2.7")
	f.Add("GET //%68ealth?", "127.0.0.1.", "Authorization: Bearer\r\nOrigin: null", "")
	knownHost := regexp.MustCompile(`(?i)^\[?(box\.lan|localhost|127(\.\d+){3}|[0:.]+1(%.*)?|[0:]+ffff:(127|7f).*)\]?(:\d+)?$`)
	knownClient := regexp.MustCompile(`(?i)192\.0\.2\.7\b|c000:0?207\b`)

	f.Fuzz(func(t *testing.T, line, host, headers, chain string) {
		r, err := http.ReadRequest(bufio.NewReader(strings.NewReader(request(line, "Host: "+host, "X-Forwarded-For: "+chain, headers))))
		if err != nil {
			return
		}
		r.RemoteAddr = "10.0.0.1:1"
		bearers, origins := r.Header.Values("Authorization"), r.Header.Values("Origin")
		hasToken := len(bearers) == 1 && strings.HasSuffix(bearers[0], " "+token)
		public := r.URL.Path == "/health" && r.URL.RawPath == "" && (r.Method == http.MethodGet || r.Method == http.MethodHead) || r.Method == http.MethodOptions && len(origins) == 1
		may := (hasToken || public) && knownHost.MatchString(r.Host) && knownClient.MatchString(fmt.Sprint(r.Header["X-Forwarded-For"])) &&
			(len(origins) == 0 || len(origins) == 1 && strings.EqualFold(origins[0], "https://app.example"))

		w := httptest.NewRecorder()
		if d.Server.ServeHTTP(w, r); !may && w.Code != 401 && w.Code != 403 && w.Code != 429 {
			t.Errorf("passed the guards with %d", w.Code)
		}
		d.WantSilence(t)
	})
}
