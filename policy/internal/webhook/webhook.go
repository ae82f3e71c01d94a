// Package webhook posts the notice that a change waits for approval.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const timeout = 10 * time.Second

// Post sends plain text, which ntfy shows as it is. Its error leaves out the
// address, since an ntfy topic's URL is its password.
func Post(ctx context.Context, address, text string) error {
	err := post(ctx, address, text)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func post(ctx context.Context, address, text string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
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
