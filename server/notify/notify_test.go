package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane/mask"
	"github.com/rarcane-go/rarcane/auth"
)

const link = "https://rarcane.example/approve/ap-1"

// A service stands in for the other end, with no network between.
type service struct {
	// answer gives the status of the nth request. Zero is no answer at all.
	answer   func(n int) int
	requests []received
}

type received struct {
	*http.Request
	body string
	at   time.Time
}

func (s *service) RoundTrip(req *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(req.Body)
	s.requests = append(s.requests, received{req, string(body), time.Now()})
	reply := httptest.NewRecorder()
	if s.answer != nil {
		if reply.Code = s.answer(len(s.requests)); reply.Code == 0 {
			return nil, errors.New("connection refused")
		}
	}
	if reply.Code == http.StatusTooManyRequests {
		reply.Header().Set("Retry-After", "90")
	}
	reply.Header().Set("Location", "https://elsewhere.example/")
	return reply.Result(), nil
}

func (s *service) sender(t *testing.T, format string) *Sender {
	sender, err := NewSender(auth.NewSecret("https://notify.example/CANARY-topic?token=CANARY"), format, mask.New(nil, "CANARY-known").Text)
	if err != nil {
		t.Fatal(err)
	}
	sender.client.Transport = s
	return sender
}

func sent(t *testing.T, format string, m Message) received {
	t.Helper()
	var s service
	if err := s.sender(t, format).Send(t.Context(), m); err != nil {
		t.Fatal(err)
	}
	return s.requests[0]
}

func TestEachFormatHasItsServicesShape(t *testing.T) {
	m := Message{ID: "x", Kind: Approval, Time: time.Unix(0, 0).UTC(), Title: "Title", Text: "one\ntwo", Link: link, Env: "nas"}
	for format, want := range map[string]string{
		"ntfy":    "one\ntwo\nLINK",
		"gotify":  `{"title":"Title","message":"one\ntwo\nLINK","priority":8,"extras":{"client::notification":{"click":{"url":"LINK"}}}}`,
		"discord": `{"content":"` + "```" + `\nTitle\n\none\ntwo\n` + "```" + `\nLINK","allowed_mentions":{"parse":[]},"flags":4}`,
		"slack": `{"text":"Title","mrkdwn":false,"unfurl_links":false,"unfurl_media":false,"blocks":[{"type":"header","text":{"type":"plain_text","text":"Title"}},` +
			`{"type":"section","text":{"type":"plain_text","text":"one\ntwo"}},{"type":"section","text":{"type":"mrkdwn","text":"<LINK>"}}]}`,
		"apprise": `{"title":"Title","body":"one\ntwo\nLINK","type":"warning","format":"text"}`,
		"json":    `{"version":1,"id":"x","kind":"approval","time":"1970-01-01T00:00:00Z","title":"Title","text":"one\ntwo","link":"LINK","env":"nas"}`,
	} {
		if got := sent(t, format, m).body; got != strings.ReplaceAll(want, "LINK", link) {
			t.Errorf("%s got %s", format, got)
		}
	}
	if header := sent(t, "ntfy", m).Header; header.Get("Title") != "Title" || header.Get("Click") != link || header.Get("X-Priority") != "high" {
		t.Errorf("ntfy got the headers %v", header)
	}
	if query := sent(t, "discord", m).URL.RawQuery; query != "token=CANARY&wait=true" {
		t.Errorf("discord got the query %s", query)
	}
}

func TestALongMessageFitsAndKeepsItsLink(t *testing.T) {
	for _, filler := range []string{"x", "é", "🐳", "@"} {
		long := strings.Repeat(filler, 40000)
		m := Message{Kind: Problem, Title: long, Text: long, Link: link}
		for _, limit := range []struct {
			format, path string
			bytes        int
		}{
			{"ntfy", "", 4095}, {"discord", "content", 2000}, {"slack", "blocks.0.text.text", 150}, {"slack", "blocks.1.text.text", 3000},
			{"apprise", "title", 250}, {"apprise", "body", 32768}, {"gotify", "message", 8000}, {"json", "text", 8000},
		} {
			body := sent(t, limit.format, m).body
			text := body
			if limit.path != "" {
				text = gjson.Get(body, limit.path).Str
			}
			if len(text) > limit.bytes || len(text) < 100 || !utf8.ValidString(text) || !strings.Contains(body, link) {
				t.Errorf("%s %s has %d bytes of %s, and ends in %q", limit.format, limit.path, len(text), filler, body[len(body)-50:])
			}
		}
	}
}

func TestALogLineStaysTextAndKeepsNoSecret(t *testing.T) {
	const line = "@everyone <!channel> <@123> ```[tap](https://x.example)\x1b[31m\u202e\r\nClick: https://x.example CANARY\x1b[0m-known postgres://u:CANARY-pw@db/x \xff"
	m := Message{Kind: Problem, Title: line, Text: line, Project: line}
	for _, format := range Formats() {
		got := sent(t, format, m)
		title, _ := new(mime.WordDecoder).DecodeHeader(got.Header.Get("Title"))
		banned := []string{"CANARY", "\x1b", `\u001b`, "\u202e", "\r", `\r`, "\xff"}
		if slices.Contains([]string{"discord", "slack", "apprise"}, format) {
			banned = append(banned, "@everyone", "<!channel", "<@1")
		}
		for _, text := range banned {
			if strings.Contains(got.body+title, text) {
				t.Errorf("%s got %q in %q", format, text, got.body+title)
			}
		}
		if got.Header.Get("Click") != "" || strings.Contains(title, "\n") || format == "discord" && strings.Count(got.body, "`") != 6 {
			t.Errorf("%s got %v %s", format, got.Header, got.body)
		}
	}
	for _, title := range []string{"=?UTF-8?Q?a=0Ab?=", "café"} {
		if got, _ := new(mime.WordDecoder).DecodeHeader(sent(t, "ntfy", Message{Title: title}).Header.Get("Title")); got != title {
			t.Errorf("the title %q arrives as %q", title, got)
		}
	}
}

func TestAFailureIsNamedWithoutTheURL(t *testing.T) {
	for status, want := range map[int]string{0: "did not answer", 204: "sent nothing", 307: "redirects", 403: "/notify/KEY", 503: "busy or down"} {
		s := service{answer: func(int) int { return status }}
		err := s.sender(t, "apprise").Send(t.Context(), Message{Title: "a", Text: "b"})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "CANARY") || len(s.requests) != 1 {
			t.Errorf("status %d gave %v after %d requests", status, err, len(s.requests))
		}
	}
}

// runOutbox posts a message for each ID, lets the outbox run for a while, and counts the failed attempts.
func runOutbox(t *testing.T, s *service, dir string, length time.Duration, ids ...string) (failures int) {
	outbox, err := OpenOutbox(s.sender(t, "ntfy"), dir, zap.NewNop(), func() { failures++ })
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range ids {
		outbox.Post(Message{ID: id, Time: time.Now(), Title: id, Text: id})
	}
	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	var running sync.WaitGroup
	running.Go(func() { outbox.Run(ctx) })
	running.Wait()
	return failures
}

func (s *service) history(since time.Time) string {
	var attempts []string
	for _, r := range s.requests {
		attempts = append(attempts, fmt.Sprint(r.body, "@", r.at.Sub(since)))
	}
	return strings.Join(attempts, " ")
}

func TestTheOutboxBacksOffAndKeepsTheOrder(t *testing.T) {
	for name, c := range map[string]struct {
		statuses []int
		want     string
	}{
		"down":    {[]int{0, 500, 502}, "a@0s a@2s a@6s a@14s b@14s"},
		"limited": {[]int{429}, "a@0s a@1m30s b@1m30s"},
		"refused": {[]int{400, 400, 400}, "a@0s a@2s a@6s b@6s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			s := &service{answer: func(n int) int { return append(c.statuses, 200, 200)[n-1] }}
			if failures := runOutbox(t, s, t.TempDir(), time.Hour, "a", "b", "a"); s.history(start) != c.want || failures != len(c.statuses) {
				t.Errorf("%s: got %s with %d failures", name, s.history(start), failures)
			}
		})
	}
}

func TestARestartNeitherLosesNorRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		runOutbox(t, &service{answer: func(n int) int { return map[int]int{1: 200}[n] }}, dir, time.Minute, "a", "b")
		after, start := &service{}, time.Now()
		runOutbox(t, after, dir, time.Minute, "a", "b", "c")
		if got := after.history(start); got != "b@0s c@0s" {
			t.Errorf("after the restart: %s", got)
		}
	})
}

func TestWhatWaitsIsBoundedInNumberAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ids []string
		for i := range maxWaiting + 5 {
			ids = append(ids, fmt.Sprint(i))
		}
		dir, down, up := t.TempDir(), &service{answer: func(int) int { return 0 }}, &service{}
		runOutbox(t, down, dir, time.Second, ids...)
		time.Sleep(messageLife)
		runOutbox(t, up, dir, time.Minute)
		if down.requests[0].body != "5" || len(up.requests) != 0 {
			t.Errorf("the first attempt was %s, and %d stale messages were sent", down.requests[0].body, len(up.requests))
		}
	})
}
