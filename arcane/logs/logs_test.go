package logs_test

import (
	"fmt"
	"math"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/policytest"
)

var reader = auth.Principal{Name: "token:reader", Scopes: auth.Read}

// serveLog answers for every log with the same line again and again, and calls between after each batch of 50.
func serveLog(line string, lines int, between func(batch int)) arcanetest.Fault {
	return func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, nil)
			if err != nil {
				return
			}
			var frame []byte
			for batch := range lines / 50 {
				frame = frame[:0]
				for seq := batch*50 + 1; seq <= batch*50+50; seq++ {
					frame = fmt.Appendf(frame, `,{"seq":%d,"level":"stdout","timestamp":%q,"message":"%s"}`, seq, time.Unix(int64(seq), 0).UTC().Format(time.RFC3339), line)
				}
				frame[0], frame = '[', append(frame, ']')
				if conn.Write(r.Context(), websocket.MessageText, frame) != nil {
					return
				}
				between(batch)
			}
			conn.Close(websocket.StatusNormalClosure, "")
		})
	}
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

var longLine = "error " + strings.Repeat("lorem ipsum ", 16<<10/12)

func TestASearchDoesNotHoldTheLog(t *testing.T) {
	const lines = 2000 // 32 MiB
	rig := policytest.Start(t, policytest.Options{})
	// What the reader allocates during a collection counts as live, so a reading can only be too high. The least of the last ten stands.
	var grown atomic.Int64
	grown.Store(math.MaxInt64)
	before := liveHeap()
	rig.Sim.Intercept("container.logs", serveLog(longLine, lines, func(batch int) {
		if batch >= lines/50-10 {
			grown.Store(min(grown.Load(), liveHeap()-before))
		}
	}))
	got := rig.Do(reader, `container.logs chatty {"grep":"^error","tail":5000}`).Want(t, "ok", `"searched":2000`, `"matches":2000`, `"truncated"`)
	if last := got.Get("lines|@reverse|0").Str; !strings.HasPrefix(last, "1970-01-01T00:33:20Z error") || !strings.HasSuffix(last, "…") {
		t.Errorf("the last line is %.60q", last)
	}
	if grown.Load() > 10<<20 {
		t.Errorf("the search held %d MiB", grown.Load()>>20)
	}
}

func TestNoCutFallsInsideASecret(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{})
	// The secret of svc-01 straddles the column at which a line is cut.
	rig.Sim.Intercept("container.logs", serveLog(strings.Repeat("x", 1990)+" CANARY-token-01 and more", 50, func(int) {}))
	for _, call := range []string{"container.logs svc-01", `container.logs svc-01 {"grep":"and more"}`, "diagnose.container svc-01"} {
		if got := rig.Do(reader, call).Want(t, "ok", "xxx"); strings.Contains(got.Raw, "CANARY") {
			t.Errorf("%s shows a part of the secret", call)
		}
	}
}
