package mcpapi_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/policytest"
	"github.com/rarcane-go/rarcane/server/mcpapi"
)

const handshake = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"x","version":"1"}}}` + "\n" +
	`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"

func callLine(id int, call string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"arcane","arguments":%s,"_meta":{"progressToken":1}}}`+"\n", id, policytest.Args(call))
}

func serveStdio(t *testing.T, rig *policytest.Rig, in io.Reader, out io.Writer) error {
	return mcpapi.ServeStdio(t.Context(), rig.Engine, mcpapi.Config{MaxBodyBytes: 1000}, rig.Config.Log, auth.Principal{Name: auth.Stdio, Scopes: auth.Write}, in, out)
}

// pipeThrough serves all of in, and returns the responses by id, where refusals
// have the id "null". It fails the test at a line that is not JSON-RPC.
func pipeThrough(t *testing.T, rig *policytest.Rig, in io.Reader) map[string][]gjson.Result {
	t.Helper()
	var out bytes.Buffer
	if err := serveStdio(t, rig, in, &out); err != nil {
		t.Error(err)
	}
	responses := map[string][]gjson.Result{}
	for line := range strings.Lines(out.String()) {
		message := gjson.Parse(line)
		if !gjson.Valid(line) || message.Get("jsonrpc").Str != "2.0" || !strings.HasSuffix(line, "}\n") {
			t.Fatalf("on stdout: %q", line)
		}
		if id := message.Get("id"); id.Exists() {
			responses[id.Raw] = append(responses[id.Raw], message)
		}
	}
	return responses
}

func wantOne(t *testing.T, responses []gjson.Result, outcome string) {
	t.Helper()
	if len(responses) != 1 {
		t.Fatalf("want one response, got %v", responses)
	}
	policytest.Result{Result: gjson.Parse(responses[0].Get("result.content.0.text").Str)}.Want(t, outcome)
}

func TestStdioAnswersAllThatWasPipedIn(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{})
	input := []string{"\ufeff", strings.ReplaceAll(handshake, "\n", "\r\n"), "\n", callLine(1, "project.pull shop"), callLine(2, "container.get nothing-here")}
	for id := 3; id <= 30; id++ {
		input = append(input, callLine(id, "container.list"))
	}
	responses := pipeThrough(t, rig, strings.NewReader(strings.TrimSuffix(strings.Join(input, ""), "\n")))
	wantOne(t, responses["1"], "done")
	wantOne(t, responses["2"], "not_found")
	for id := 3; id <= 30; id++ {
		wantOne(t, responses[fmt.Sprint(id)], "ok")
	}
}

func TestStdioOutlivesBadLines(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{})
	start := callLine(1, "container.start svc-04")
	input := handshake + "hello\n" + start[:50] + "\n" + "[" + strings.TrimSpace(start) + "]\n" + `{"id":1}` + "\n" +
		strings.Repeat(" ", 5000) + start + callLine(2, "help")
	responses := pipeThrough(t, rig, strings.NewReader(input))

	var codes []int64
	for _, refusal := range responses["null"] {
		codes = append(codes, refusal.Get("error.code").Int())
	}
	if want := []int64{-32700, -32700, -32600, -32600, -32000}; !slices.Equal(codes, want) {
		t.Errorf("refused with %v, want %v", codes, want)
	}
	wantOne(t, responses["2"], "ok")
	rig.WantSilence(t)
}

func TestStdioRefusesAnIDThatIsInUse(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{})
	_, release := rig.Hold("container.start")
	in, feed := io.Pipe()
	go func() {
		// A line has been dealt with by the time that the second after it is read.
		for _, text := range []string{handshake, callLine(1, "container.start svc-04"), callLine(1, "container.start svc-05"), callLine(2, "help"), "\n"} {
			_, _ = io.WriteString(feed, text)
		}
		release()
		feed.Close()
	}()
	responses := pipeThrough(t, rig, in)
	wantOne(t, responses["1"], "done")
	if len(responses["null"]) != 1 {
		t.Errorf("refusals: %v", responses["null"])
	}
	rig.WantWrites(t, 1)
}

func TestStdioEndsAfterACancelledCall(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{})
	arrived, _ := rig.Hold("container.list")
	in, feed := io.Pipe()
	go func() {
		_, _ = io.WriteString(feed, handshake+callLine(1, "container.list"))
		<-arrived
		_, _ = io.WriteString(feed, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`+"\n"+callLine(2, "help"))
		feed.Close()
	}()
	wantOne(t, pipeThrough(t, rig, in)["2"], "ok")
}

func TestStdioFinishesAWriteWhoseClientHasGone(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{})
	arrived, release := rig.Hold("container.start")
	replies, out := io.Pipe()
	go func() { _, _ = io.Copy(io.Discard, replies) }()
	go func() {
		<-arrived
		replies.Close()
		release()
	}()
	_ = serveStdio(t, rig, strings.NewReader(handshake+callLine(1, "container.start svc-04")), out) // It may report the broken pipe.
	if entries := rig.Audit(); len(entries) != 1 || entries[0].Outcome != "done" {
		t.Errorf("audited: %+v", entries)
	}
}
