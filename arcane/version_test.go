package arcane_test

import (
	"strings"
	"testing"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

func TestVersions(t *testing.T) {
	r := start(t, arcanetest.V120, arcane.Config{})
	for name, c := range map[string]struct {
		dialect arcane.Dialect
		warning string
	}{
		"v1.20.0":     {arcane.V1, ""},
		"1.100.2":     {arcane.V1, ""},
		"v2.0.0":      {arcane.V2, ""},
		"v2.7.9":      {arcane.V2, ""},
		"v2.8.0-rc.1": {arcane.V28, ""},
		"v2.10.0":     {arcane.V28, ""},
		"v3.0.1":      {arcane.V3, ""},
		"v3.1.1":      {arcane.V3, ""},
		"v3.2.0":      {arcane.V3, "newer"},
		"v10.0.0":     {arcane.V3, "newer"},
		"dev":         {arcane.V3, "development"},
		"v0.0.0-next": {arcane.V3, "development"},
		"1f3a9c2":     {arcane.V3, "development"},
	} {
		r.sim.SetVersion(name)
		got, err := r.Detect(t.Context())
		if err != nil || got.Name != name || got.Dialect != c.dialect || !strings.Contains(got.Warning, c.warning) || (got.Warning == "") != (c.warning == "") {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestTheKeyGoesOnlyToAnArcaneThatWeSpeak(t *testing.T) {
	for name, c := range map[string]struct {
		version string
		fault   arcanetest.Fault
		code    arcane.Code
		text    string
	}{
		"1.19":            {version: "v1.19.9", code: arcane.Unsupported, text: "1.20 or later"},
		"1.3":             {version: "v1.3.0", code: arcane.Unsupported, text: "too old"},
		"0.15":            {version: "0.15.1", code: arcane.Unsupported, text: "too old"},
		"a login page":    {fault: arcanetest.Reply(200, "text/html", "<html>"), code: arcane.UpstreamError, text: "RARCANE_API_URL"},
		"another service": {fault: arcanetest.Reply(200, "application/json", `{"version":"2.8.0"}`), code: arcane.UpstreamError, text: "does not answer as Arcane"},
		"nothing there":   {fault: arcanetest.Reply(404, "text/plain", ""), code: arcane.UpstreamError, text: "does not answer as Arcane"},
	} {
		r := start(t, arcanetest.V120, arcane.Config{})
		if r.sim.SetVersion(c.version); c.fault != nil {
			r.sim.Intercept("*", c.fault)
		}
		for op, way := range r.ways() {
			want(t, name+", "+op, way(), c.code, c.text)
		}
		for _, got := range r.sim.Requests() {
			if got.Header.Get("X-API-Key") != "" {
				t.Errorf("%s: the key went to %s", name, got.Path)
			}
		}
	}
}

func TestArcaneChangesVersionUnderTheClient(t *testing.T) {
	for _, from := range arcanetest.Dialects() {
		for _, to := range arcanetest.Dialects() {
			r := start(t, from, arcane.Config{})
			for op, way := range r.ways() {
				r.sim.SetDialect(from)
				_, err := r.Detect(t.Context())
				want(t, "before", err, "")
				r.sim.SetDialect(to)
				want(t, string(from+" to "+to)+": "+op, way(), "")
				if got := r.sim.Requests(op); len(got) != 1 {
					t.Errorf("%s to %s: %s ran %d times", from, to, op, len(got))
				}
			}
		}
	}
}

func TestWhatADialectCannotDo(t *testing.T) {
	r := start(t, arcanetest.V120, arcane.Config{})
	activities := arcane.Route{arcane.V2: "GET /environments/{env}/activities"}.At("0")
	_, err := r.Read(t.Context(), activities)
	want(t, "on 1.20", err, arcane.Unsupported, "2.7 can")
	r.sim.SetDialect(arcanetest.V27)
	_, err = r.Read(t.Context(), activities)
	want(t, "after an upgrade", err, "")
}
