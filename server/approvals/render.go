package approvals

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docker/go-units"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/policy"
)

var (
	//go:embed pages/pages.html
	pagesHTML string
	//go:embed pages/style.css
	styleCSS string

	pages = sync.OnceValue(func() *template.Template {
		style := func() template.CSS { return template.CSS(styleCSS) }
		return template.Must(template.New("").Funcs(template.FuncMap{"style": style}).Parse(pagesHTML))
	})
	// contentPolicy allows our style and our forms. It allows no script, nothing from elsewhere, and no frame around us.
	contentPolicy = sync.OnceValue(func() string {
		sum := sha256.Sum256([]byte(styleCSS))
		return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
			"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	})
)

func (p *Page) render(w http.ResponseWriter, status int, name string, data any) {
	var page bytes.Buffer
	if err := pages().ExecuteTemplate(&page, name, data); err != nil {
		p.cfg.Log.Error("cannot render the approval page", zap.Error(err))
		http.Error(w, "The page cannot be shown; rarcane's log has the cause.", http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", contentPolicy())
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin") // Under no-referrer a browser would post with "Origin: null".
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // A browser that has left needs no answer.
}

// A frame is what stands around every page. Visitor and Seal are empty for a stranger.
type frame struct{ Title, Visitor, Seal string }

func (p *Page) notice(w http.ResponseWriter, status int, around frame, text string) {
	p.render(w, status, "notice", struct {
		frame
		Text string
	}{around, text})
}

type signInPage struct {
	frame
	// Next is the id of the request to show afterwards.
	Next, Problem         string
	TakesTokens           bool
	Provider, ProviderURL string
}

type listPage struct {
	frame
	Requests []heading
}

// A heading says in a line what a request is.
type heading struct{ Path, Operation, Target, Env, Caller, Asked string }

func headingOf(a policy.Approval) heading {
	// The caller may have given an id, which tells a person nothing.
	target := cmp.Or(gjson.GetBytes(a.Preview, "name").Str, a.Target, gjson.GetBytes(a.Preview, "title").Str)
	return heading{
		Path: pathOf(a.ID), Operation: a.Operation, Target: visible(target),
		Env: visible(a.Env), Caller: visible(a.Caller), Asked: roughly(time.Since(a.Requested)) + " ago",
	}
}

// roughly gives a length of time, since the page cannot know the phone's time zone.
func roughly(d time.Duration) string {
	if d < time.Minute {
		return "less than a minute"
	}
	return strings.ToLower(units.HumanDuration(d))
}

type requestPage struct {
	frame
	heading
	Summary, Left, Digest string
	Change                change
	Params                []fact
	// Outcome and Explanation are empty while the request waits.
	Status, Outcome, Explanation, Reason string
	// Own is set when the visitor is the one who asked.
	Own     bool
	Problem string
}

func requestPageOf(a policy.Approval, v visitor) requestPage {
	page := requestPage{
		frame: v.frame(a.Operation), heading: headingOf(a), Digest: a.Digest, Left: roughly(time.Until(a.Expires)),
		Change: changeOf(gjson.ParseBytes(a.Preview)), Params: factsOf(gjson.ParseBytes(a.Params)),
		Status: a.Status, Reason: visible(a.Reason), Own: a.Caller == v.Name,
	}
	page.Change.Facts = slices.DeleteFunc(page.Change.Facts, func(f fact) bool { return f.Label == "Name" && f.Lines[0] == page.Target })
	if op := catalog.Named(a.Operation); op != nil {
		page.Summary = op.Summary
	}
	by := visible(a.DecidedBy)
	switch a.Status {
	case policy.ApprovalPending:
	case policy.ApprovalApproved:
		page.Outcome, page.Explanation = "Approved", "By "+by+". The caller can now make this change, once."
	case policy.ApprovalUsed:
		page.Outcome, page.Explanation = "Approved", "By "+by+". The caller has gone ahead."
	case policy.ApprovalDenied:
		page.Outcome, page.Explanation = "Denied", "By "+by+". Nothing was changed."
	case policy.ApprovalSuperseded:
		page.Outcome, page.Explanation = "This request has changed", "It would now do something other than what is shown here. The new one is in the list."
	default:
		page.Outcome, page.Explanation = "Expired", "Nothing was changed. The caller can ask again."
	}
	return page
}
