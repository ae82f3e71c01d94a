package policy

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/rarcane-go/rarcane/arcane"
)

func TestAQuestionExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, call := newQuestions(), sha256.Sum256(nil)
		early, late := q.sign(call), q.sign(call)
		if time.Sleep(questionTTL - time.Second); !q.spend(early, call) {
			t.Error("an answer in time was refused")
		}
		if time.Sleep(2 * time.Second); q.spend(late, call) {
			t.Error("a late answer was taken")
		}
		if newQuestions().spend(q.sign(call), call) {
			t.Error("a state outlived its process")
		}
	})
}

func TestJobsAreBoundedInNumberAndAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		js := newJobs()
		for range maxEndedJobs + 50 {
			j := &job{done: make(chan struct{}), ended: time.Now()}
			close(j.done)
			js.list("ci", j)
		}
		if n := len(js.of("ci")); n != maxEndedJobs {
			t.Errorf("%d ended jobs are kept", n)
		}
		if time.Sleep(endedJobTTL + time.Second); len(js.of("ci")) != 0 {
			t.Error("old jobs are kept")
		}
		for range maxRunningJobs {
			if _, err := js.reserve("ci"); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := js.reserve("ci"); !arcane.Is(err, arcane.RateLimited) {
			t.Errorf("one job too many got %v", err)
		}
		if _, err := js.reserve("other"); err != nil {
			t.Errorf("another caller got %v", err)
		}
	})
}

func TestJobOutputIsBounded(t *testing.T) {
	j := &job{news: make(chan struct{})}
	for i := range 1000 {
		j.say(nil, fmt.Sprint(i, strings.Repeat("x", 1000)))
	}
	if output, _, _ := j.since(0); len(output) != maxOutputLines || !strings.HasPrefix(output[maxOutputLines-1], "999x") || len(output[0]) > maxLineWidth+3 {
		t.Errorf("the output is %q", output)
	}
}

// Paging on from a cut list's next loses no row and repeats none.
func TestFitKeepsWholeRowsAndSaysWhereToGoOn(t *testing.T) {
	rows := rapid.SliceOfN(rapid.MapOfN(rapid.StringN(0, 8, 8), rapid.StringN(0, 30, 60), 0, 4), 1, 60)
	for seed := range 200 {
		items, limit, offset := rows.Example(seed), 2000+seed, seed%7
		whole := arcane.Encode(struct {
			Items any `json:"items"`
			Total int `json:"total"`
		}{items, offset + len(items)})
		got := fit(whole, limit, "go on", offset)
		kept := gjson.GetBytes(got, "items").Array()
		if !got.IsValid() || len(got) > limit || len(kept) == 0 {
			t.Fatalf("seed %d: %d bytes for a limit of %d: %s", seed, len(got), limit, got)
		}
		for i, row := range kept {
			if want := gjson.GetBytes(whole, fmt.Sprint("items.", i)).Raw; row.Raw != want {
				t.Fatalf("seed %d: row %d is %s, want %s", seed, i, row.Raw, want)
			}
		}
		if cut := len(kept) < len(items); cut != gjson.GetBytes(got, "truncated").Exists() || cut && int(gjson.GetBytes(got, "next").Int()) != offset+len(kept) {
			t.Fatalf("seed %d: %d of %d rows from %d: %s", seed, len(kept), len(items), offset, got)
		}
	}
}
