package policy

import (
	"context"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/policy/internal/webhook"
)

// announce tells the operator's webhook of a request for approval. The text holds no
// preview, and nothing that could approve. A failure is logged, and does not hold up the call.
func (e *Engine) announce(a Approval) {
	if !e.cfg.ApprovalWebhook.IsSet() {
		return
	}
	text := fmt.Sprintf("%s asks for %s.\nReview it with: rarcane approvals list (id %s)", a.Caller, strings.TrimSpace(a.Operation+" "+a.Target), a.ID)
	if a.URL != "" {
		text += "\n" + a.URL
	}
	e.jobs.Background(func(ctx context.Context) {
		if err := webhook.Post(ctx, e.cfg.ApprovalWebhook.Reveal(), text); err != nil {
			e.cfg.Log.Warn("the approval webhook failed", zap.String("approval", a.ID), zap.Error(err))
		}
	})
}
