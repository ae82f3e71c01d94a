package main

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

// patience only ends a test that has failed.
const patience = 30 * time.Second

func init() {
	maps.Copy(commands, map[string]func(*testscript.TestScript, bool, []string){
		"start": start, "see": see, "send": send, "signal": signal, "ended": ended,
		"notified": notified, "http": request, "mkcert": mkcert, "hold": hold, "release": release,
	})
}

// A process runs beside the script. Its stdout and stderr are one stream.
type process struct {
	*exec.Cmd
	input   io.Writer
	output  *os.File
	lines   *bufio.Reader
	systemd net.PacketConn
}

type scriptKey struct {
	ts   *testscript.TestScript
	name string
}

var perScript sync.Map

func stored[T any](ts *testscript.TestScript, name string) T {
	value, ok := perScript.Load(scriptKey{ts, name})
	if !ok {
		ts.Fatalf("there is no %s", name)
	}
	return value.(T)
}

func newProcess(ts *testscript.TestScript, name string, args []string) *process {
	binary, _, _ := strings.Cut(ts.Getenv("PATH"), string(filepath.ListSeparator))
	p := &process{Cmd: exec.Command(filepath.Join(binary, "rarcane"), args...)}
	ts.Check(ts.Exec("env"))
	p.Dir, p.Env = ts.MkAbs("."), strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")
	perScript.Store(scriptKey{ts, name}, p)
	return p
}

func (p *process) launch(ts *testscript.TestScript, ours, theirs *os.File) {
	p.Stdout, p.Stderr, p.output, p.lines = theirs, theirs, ours, bufio.NewReader(ours)
	ts.Check(p.Start())
	theirs.Close()
	ts.Defer(func() {
		_ = p.Process.Kill() // It has usually ended.
		_ = p.Wait()
		ours.Close()
	})
}

// start NAME ARGS... starts rarcane as systemd would. For the name "daemon" it
// waits until that is ready, and sets $URL and the port.
func start(ts *testscript.TestScript, _ bool, args []string) {
	p := newProcess(ts, args[0], args[1:])
	dir, err := os.MkdirTemp("", "notify") // The script's own path is too long for a socket.
	ts.Check(err)
	p.systemd, err = net.ListenPacket("unixgram", filepath.Join(dir, "s"))
	ts.Check(err)
	ts.Defer(func() { p.systemd.Close(); os.RemoveAll(dir) })
	p.Env = append(p.Env, "NOTIFY_SOCKET="+p.systemd.LocalAddr().String())
	p.input, err = p.StdinPipe()
	ts.Check(err)
	ours, theirs, err := os.Pipe()
	ts.Check(err)
	p.launch(ts, ours, theirs)
	if args[0] == "daemon" {
		address, err := url.Parse(p.await(ts, `"url":"(.+?)/mcp"`)[1])
		ts.Check(err)
		ts.Setenv("URL", address.String())
		ts.Setenv("RARCANE_MCP_PORT", address.Port())
		notified(ts, false, []string{"daemon", "READY=1"})
	}
}

// await reads until pattern matches, and makes what it read the script's stdout.
func (p *process) await(ts *testscript.TestScript, pattern string) []string {
	re := regexp.MustCompile(pattern)
	var seen strings.Builder
	defer func() { fmt.Fprint(ts.Stdout(), seen.String()) }()
	ts.Check(p.output.SetReadDeadline(time.Now().Add(patience)))
	for {
		b, err := p.lines.ReadByte()
		if err != nil {
			ts.Fatalf("no %s in the output (%v):\n%s", pattern, err, &seen)
		}
		if b != '\r' {
			seen.WriteByte(b)
		}
		if p.lines.Buffered() == 0 || b == '\n' {
			if match := re.FindStringSubmatch(seen.String()); match != nil {
				return match
			}
		}
	}
}

// see NAME PATTERN waits for the process to print something.
func see(ts *testscript.TestScript, _ bool, args []string) {
	stored[*process](ts, args[0]).await(ts, args[1])
}

// send NAME LINE types a line.
func send(ts *testscript.TestScript, _ bool, args []string) {
	_, err := fmt.Fprintln(stored[*process](ts, args[0]).input, args[1])
	ts.Check(err)
}

// signal NAME HUP|INT|TERM
func signal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]syscall.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	ts.Check(stored[*process](ts, args[0]).Process.Signal(signals[args[1]]))
}

// ended NAME CODE waits for the exit, and makes the unread output the script's stdout.
func ended(ts *testscript.TestScript, _ bool, args []string) {
	p := stored[*process](ts, args[0])
	ts.Check(p.output.SetReadDeadline(time.Now().Add(patience)))
	rest, err := io.ReadAll(p.lines)
	fmt.Fprint(ts.Stdout(), strings.ReplaceAll(string(rest), "\r\n", "\n"))
	if os.IsTimeout(err) {
		ts.Fatalf("it has not ended:\n%s", rest)
	}
	checkExit(ts, args[1], p.Wait())
}

// notified NAME TEXT waits for a message to systemd.
func notified(ts *testscript.TestScript, _ bool, args []string) {
	systemd := stored[*process](ts, args[0]).systemd
	ts.Check(systemd.SetReadDeadline(time.Now().Add(patience)))
	for message := make([]byte, 4096); ; {
		n, _, err := systemd.ReadFrom(message)
		ts.Check(err)
		if strings.Contains(string(message[:n]), args[1]) {
			return
		}
	}
}

// http STATUS PATH [TOKENFILE [ARGUMENTS]] gets a path of the daemon, or posts a tool call to it.
func request(ts *testscript.TestScript, _ bool, args []string) {
	args = append(args, "", "")
	method, body := http.MethodGet, ""
	if args[3] != "" {
		method, body = http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"arcane","arguments":`+args[3]+`}}`
	}
	req, err := http.NewRequest(method, ts.Getenv("URL")+args[1], strings.NewReader(body))
	ts.Check(err)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	if args[2] != "" {
		req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(ts.ReadFile(args[2])))
	}
	roots := x509.NewCertPool()
	if file := ts.Getenv("TRUST"); file != "" {
		roots.AppendCertsFromPEM([]byte(ts.ReadFile(file)))
	}
	resp, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "box.lan"}}).RoundTrip(req)
	ts.Check(err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	ts.Check(err)
	// A tool's result is JSON inside a string.
	fmt.Fprint(ts.Stdout(), strings.ReplaceAll(string(reply), `\"`, `"`))
	if match := regexp.MustCompile(`\\"(?:approval|job)\\":\\"([\w-]+)`).FindSubmatch(reply); match != nil {
		ts.Setenv("ID", string(match[1]))
	}
	if fmt.Sprint(resp.StatusCode) != args[0] {
		ts.Fatalf("status %d, want %s: %s", resp.StatusCode, args[0], reply)
	}
}

// mkcert NAME writes NAME.crt, for box.lan, and NAME.key.
func mkcert(ts *testscript.TestScript, _ bool, args []string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ts.Check(err)
	template := &x509.Certificate{DNSNames: []string{"box.lan"}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	ts.Check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}

type held struct{ arrived, released chan struct{} }

// hold OPERATION makes Arcane keep the next such request waiting. A bare hold
// waits until it has come.
func hold(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) == 0 {
		select {
		case <-stored[held](ts, "hold").arrived:
		case <-time.After(patience):
			ts.Fatalf("the request never came")
		}
		return
	}
	h := held{make(chan struct{}), make(chan struct{})}
	perScript.Store(scriptKey{ts, "hold"}, h)
	ts.Value("sim").(*arcanetest.Server).Intercept(args[0], arcanetest.Once(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			close(h.arrived)
			arcanetest.Hold(h.released)(next).ServeHTTP(w, r)
		})
	}))
}

func release(ts *testscript.TestScript, _ bool, _ []string) { close(stored[held](ts, "hold").released) }
