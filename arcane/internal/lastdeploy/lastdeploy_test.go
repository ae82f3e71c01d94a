package lastdeploy

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
	"github.com/rarcane-go/rarcane/arcane/mask"
)

func TestAFailureIsKeptUntilADeployWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &op.Session{StateDir: t.TempDir(), Mask: mask.New(nil), Env: op.Environment{ID: "0"}}
		want := func(in *op.Session, text string) {
			t.Helper()
			if got := Failures(in)["../p1"].Error; got != text {
				t.Errorf("got %q, want %q", got, text)
			}
		}
		const masked = "no volume " + mask.Placeholder
		Record(s, "../p1", arcane.Failure("no volume CANARY-pw"), "DB_PASSWORD=CANARY-pw")
		if err := os.WriteFile(filepath.Join(folder(s).Path, "damaged.json"), []byte("{"), 0o600); err != nil {
			t.Fatal(err)
		}
		want(s, masked)
		want(&op.Session{StateDir: s.StateDir, Env: op.Environment{ID: "0", Server: "other"}}, "")
		Record(s, "../p1", arcane.Errorf(arcane.OutcomeUnknown, "the stream broke"))
		want(s, masked)
		Record(s, "../p1", nil)
		want(s, "")
		Record(s, "../p1", arcane.Failure("again"))
		time.Sleep(keptFor + time.Second)
		want(s, "")
	})
}
