package cli

import (
	"fmt"
	"strings"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/cmd/internal/term"
)

// A check that could not be made is a warning, never a pass.
const (
	passed = "ok"
	warned = "warn"
	failed = "fail"
)

type check struct {
	Name    string `json:"name"`
	Status  string `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// A report is what doctor and setup found.
type report struct {
	OK     bool    `json:"ok"`
	Checks []check `json:"checks"`
	// code is the exit code of the first failure.
	code int
}

func (r *report) pass(name, format string, args ...any) {
	r.Checks = append(r.Checks, check{name, passed, fmt.Sprintf(format, args...), ""})
}

func (r *report) warn(name, message, fix string) {
	r.Checks = append(r.Checks, check{name, warned, message, fix})
}

func (r *report) fail(name, message, fix string) {
	r.Checks = append(r.Checks, check{name, failed, message, fix})
	if r.code == 0 {
		r.code = exitFailed
	}
}

// settings adds what loading them found, and reports whether they can be used.
func (r *report) settings(s *config.Settings, problems config.Problems) bool {
	if problems == nil {
		r.pass("settings", "read from the environment and %s", s.Home)
	} else {
		r.code = exitSettings
	}
	for _, p := range problems {
		r.fail("settings", p.Setting+": "+p.Message, p.Fix)
	}
	for _, p := range s.Warnings {
		r.warn("settings", p.Setting+": "+p.Message, p.Fix)
	}
	return problems == nil
}

func (a *app) conclude(r *report, s *config.Settings, asJSON bool) error {
	r.OK = r.code == 0
	masker := newMasker(s)
	for i := range r.Checks {
		r.Checks[i].Message = masker.Text(r.Checks[i].Message)
	}
	if asJSON {
		if err := a.out.JSON(arcane.Encode(r)); err != nil {
			return err
		}
		return exit(r.code)
	}
	styles := map[string]term.Style{passed: term.Green, warned: term.Yellow, failed: term.Red}
	for _, c := range r.Checks {
		const margin = 17
		a.out.Label(styles[c.Status], fmt.Sprintf("%-4s", c.Status), fmt.Sprintf("%-11s %s", c.Name, a.out.Wrap(c.Message, margin)))
		if c.Fix != "" {
			a.out.Say("%s%s", strings.Repeat(" ", margin), a.out.Wrap("fix: "+c.Fix, margin))
		}
	}
	return exit(r.code)
}
