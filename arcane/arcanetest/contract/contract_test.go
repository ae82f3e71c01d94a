package contract_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/contract"
)

// spy collects the violations that would fail a test.
type spy struct {
	*testing.T
	violations []string
}

func (s *spy) Errorf(format string, args ...any) {
	s.violations = append(s.violations, fmt.Sprintf(format, args...))
}

type exchange struct {
	method, url, contentType, body string
	status                         int
	replyType, reply               string
}

func violations(t *testing.T, version string, e exchange) string {
	s := &spy{T: t}
	handler := contract.Enforce(s, func() string { return version })(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", e.replyType)
		w.WriteHeader(e.status)
		_, _ = w.Write([]byte(e.reply))
	}))
	r := httptest.NewRequest(e.method, e.url, strings.NewReader(e.body))
	r.Header.Set("Content-Type", e.contentType)
	handler.ServeHTTP(httptest.NewRecorder(), r)
	return strings.Join(s.violations, "\n")
}

func TestEachMistakeIsAViolation(t *testing.T) {
	const jsonType = "application/json"
	for version, root := range map[string]string{"1.20": "environments", "2.7": "environments", "2.8": "environments", "3.0": "agents"} {
		env := "/api/" + root + "/0"
		right := exchange{
			"POST", env + "/images/prune?dangling=true", jsonType, `{"mode":"dangling"}`,
			200, jsonType, `{"success":true,"data":{"imagesDeleted":[],"spaceReclaimed":0}}`,
		}
		for _, mistake := range []struct {
			name, want string
			commit     func(*exchange)
		}{
			{"none", "", func(*exchange) {}},
			{"route", "no such route", func(e *exchange) { e.url = env + "/image/prune" }},
			{"method", "no such route", func(e *exchange) { e.method = "PUT" }},
			{"query name", `no query parameter "page"`, func(e *exchange) { e.url += "&page=2" }},
			{"query type", "no boolean", func(e *exchange) { e.url += "ish" }},
			{"repeated query", "is repeated", func(e *exchange) { e.url += "&dangling=false" }},
			{"content type", "content type", func(e *exchange) { e.contentType = "text/plain" }},
			{"body field", "'confirm' not allowed", func(e *exchange) { e.body = `{"confirm":true}` }},
			{"body type", "want string", func(e *exchange) { e.body = `{"mode":1}` }},
			{"missing body", "body is required", func(e *exchange) { e.url, e.body = env+"/images/pull", "" }},
			{"missing field", "missing property 'imageName'", func(e *exchange) { e.url, e.body = env+"/images/pull", "{}" }},
			{"needless body", "takes no request body", func(e *exchange) { e.url = env + "/networks/prune" }},
			{"reply field", "missing property 'imagesDeleted'", func(e *exchange) { e.reply = `{"success":true,"data":{"spaceReclaimed":0}}` }},
			{"null in a reply", "got null", func(e *exchange) { e.reply = `{"success":true,"data":{"imagesDeleted":[],"spaceReclaimed":null}}` }},
			{"reply status", "never answers 202", func(e *exchange) { e.status = 202 }},
			{"error shape", "reply 500", func(e *exchange) { e.status = 500 }},
		} {
			t.Run(version+"/"+mistake.name, func(t *testing.T) {
				e := right
				mistake.commit(&e)
				if got := violations(t, version, e); !strings.Contains(got, mistake.want) || mistake.want == "" && got != "" {
					t.Errorf("violations: %q, want %q", got, mistake.want)
				}
			})
		}
	}
}

func TestLaterDialects(t *testing.T) {
	const formType = "multipart/form-data; boundary=b"
	part := func(disposition string) string {
		return "--b\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n{}\r\n"
	}
	for _, c := range []struct{ version, url, contentType, body, want string }{
		{"3.0", "/api/agents/0/containers/x", "", "", `"action" is required`},
		{"3.0", "/api/agents/0/containers/x?action=reboot", "", "", "not one of"},
		{"3.0", "/api/environments/0/containers/x/start", "", "", "no such route"},
		{"3.0", "/api/agents", "application/json", `{"apiUrl":"x"}`, "'apiUrl' not allowed"},
		{"3.0", "/api/agents/0/system/prune", "application/json", `{"images":{"all":true}}`, "'all' not allowed"},
		{"2.8", "/api/environments/0/projects", "application/json", `{}`, "content type"},
		{"2.8", "/api/environments/0/projects", formType, part(`name="project"`) + "--b--", "missing property 'manifest'"},
		{"3.0", "/api/agents/0/projects", formType, part(`name="project"; filename="p"`) + part(`name="manifest"`) + "--b--", "want string"},
	} {
		got := violations(t, c.version, exchange{"POST", c.url, c.contentType, c.body, 500, "application/problem+json", "{}"})
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %s: violations %q, want %q", c.version, c.url, got, c.want)
		}
	}
}

func TestAFolderWithoutDocumentsFails(t *testing.T) {
	t.Setenv("ARCANE_SPECS", t.TempDir())
	if got := violations(t, "1.20", exchange{method: "GET", url: "/api/health", status: 200}); !strings.Contains(got, "cannot read") {
		t.Errorf("violations: %q", got)
	}
}

// What the real server answered must pass, or the checker is stricter than the truth.
func TestRecordedRepliesPass(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(os.Getenv("ARCANE_SPECS"), "..", "recordings", "*.json"))
	if !contract.Available() || len(files) == 0 {
		t.Skip("there is no folder of recordings beside ARCANE_SPECS")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		at := gjson.ParseBytes(text).Get
		if strings.Contains(at("request.path").Str, "/ws/") || at("response.body.message").Str == "Not Found" {
			continue
		}
		query := url.Values{}
		for name, value := range at("request.query").Map() {
			query.Set(name, value.String())
		}
		got := violations(t, "1.20", exchange{
			method: at("request.method").Str, url: at("request.path").Str + "?" + query.Encode(),
			status: int(at("response.status").Int()), replyType: at("response.contentType").Str, reply: at("response.body|@ugly").Raw,
		})
		if strings.Contains(got, ": reply ") || strings.Contains(got, "never answers") || strings.Contains(got, "no such route") {
			t.Errorf("%s: %s", filepath.Base(file), got)
		}
	}
}
