package mcpapi_test

import (
	"bufio"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/policytest"
	"github.com/rarcane-go/rarcane/server/mcpapi/mcptest"
)

const listChanged = "notifications/tools/list_changed"

func TestStdioFollowsThePolicyFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rig := policytest.Start(t, policytest.Options{Sim: arcanetest.StartInMemory(t, arcanetest.V120)})
		c := mcptest.Stdio(t, rig, stdioWriter, mcptest.Legacy, mcptest.CannotAsk)
		c.Do("container.start svc-04").Want(t, "done")

		rig.WriteRules("[callers.stdio]\ndeny = ['container.start']")
		c.Do("container.start svc-05").Want(t, "forbidden")
		time.Sleep(time.Second)
		if c.Request("ping", ""); len(c.Heard) != 1 || c.Heard[0].Get("method").Str != listChanged {
			t.Errorf("the client heard %v", c.Heard)
		}

		rig.WriteRules("[callers.stdio")
		c.Do("container.start svc-05").Want(t, "forbidden")
		if err := os.Remove(rig.Config.PolicyFile); err != nil {
			t.Fatal(err)
		}
		c.Do("container.start svc-05").Want(t, "forbidden")
		if logged := rig.Logs.FilterMessageSnippet("cannot reload").Len(); logged != 1 {
			t.Errorf("the broken file was logged %d times", logged)
		}
	})
}

func TestAChangedListIsAnnouncedOverHTTP(t *testing.T) {
	d := mcptest.Start(t, mcptest.Options{})
	token := d.Token("ci", auth.Write)
	open := func(c *mcptest.Client, route, message string) *bufio.Reader {
		reply := policytest.Must(d.Open(t.Context(), token, route, message, c.Headers(message)...)) //nolint:bodyclose // The cleanup does.
		t.Cleanup(func() { reply.Body.Close() })
		if reply.StatusCode != http.StatusOK {
			t.Fatalf("%s: HTTP %d", route, reply.StatusCode)
		}
		return bufio.NewReader(reply.Body)
	}
	hear := func(stream *bufio.Reader, method string) {
		for !strings.Contains(policytest.Must(stream.ReadString('\n')), method) { //nolint:revive // Reading is the work.
		}
	}
	modern := d.Connect(t, token, mcptest.Modern, mcptest.CannotAsk)
	subscription := open(modern, "POST /mcp?tools=split", modern.Message("subscriptions/listen", `"notifications":{"toolsListChanged":true}`))
	hear(subscription, "acknowledged")
	session := open(d.Connect(t, token, mcptest.Legacy, mcptest.CannotAsk), "GET /mcp", "")

	d.Server.AnnounceTools()
	hear(subscription, listChanged)
	hear(session, listChanged)
	// Neither stream may hold up a shutdown: the subscription gets its result.
	go d.Stop() //nolint:errcheck // The cleanup waits for it.
	hear(subscription, `"result"`)
}
