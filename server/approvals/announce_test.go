package approvals_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/policy/policytest"
	"github.com/rarcane-go/rarcane/server/approvals"
	"github.com/rarcane-go/rarcane/server/notify"
)

func TestEachRequestIsAnnouncedOnceOverARestart(t *testing.T) {
	rig := policytest.Start(t, policytest.Options{Rules: `require_approval = ["container.stop"]`})
	if err := rig.Engine.ServeApprovalsAt("https://rarcane.example"); err != nil {
		t.Fatal(err)
	}
	links := make(chan string, 10)
	service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { links <- r.Header.Get("Click") }))
	defer service.Close()
	sender := policytest.Must(notify.NewSender(auth.NewSecret(service.URL), "ntfy", func(text string) string { return text }))

	for _, name := range []string{"svc-01", "svc-02"} {
		want := rig.Do(agent, "container.stop "+name).Want(t, "approval_required").Get("details.url").Str
		outbox := policytest.Must(notify.OpenOutbox(sender, rig.Config.StateDir, zap.NewNop(), func() { t.Error("an attempt failed") }))
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { outbox.Run(ctx) })
		running.Go(func() { approvals.Announce(ctx, rig.Engine, outbox, zap.NewNop()) })
		got := <-links
		stop()
		if running.Wait(); got != want || len(links) > 0 {
			t.Fatalf("want %s alone, got %s and %d more", want, got, len(links))
		}
	}
}
