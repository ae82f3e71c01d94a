package policy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"
)

const webhookTimeout = 10 * time.Second

// announce tells the operator's webhook of a request for approval, as plain text
// that ntfy shows as it is. The text holds no preview, and nothing that could
// approve. A failure is logged, and does not hold up the call.
func (e *Engine) announce(a Approval) {
	if !e.cfg.ApprovalWebhook.IsSet() {
		return
	}
	text := fmt.Sprintf("%s asks for %s.\nReview it with: rarcane approvals list (id %s)", a.Caller, strings.TrimSpace(a.Operation+" "+a.Target), a.ID)
	if a.URL != "" {
		text += "\n" + a.URL
	}
	e.jobs.Background(func(ctx context.Context) {
		if err := post(ctx, e.cfg.ApprovalWebhook.Reveal(), text); err != nil {
			if withURL, ok := errors.AsType[*url.Error](err); ok {
				err = withURL.Err // An ntfy topic's URL is its password.
			}
			e.cfg.Log.Warn("the approval webhook failed", zap.String("approval", a.ID), zap.Error(err))
		}
	})
}

func post(ctx context.Context, address, text string) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(text))
	if err != nil {
		return err
	}
	req.Close = true
	req.Header.Set("Content-Type", "text/plain; charset=utf-8")
	req.Header.Set("Title", "rarcane: approval needed")
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered HTTP %d", resp.StatusCode)
	}
	return nil
}
