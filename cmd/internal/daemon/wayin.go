package daemon

import (
	"context"
	"fmt"
	"net/http"
	"strings"
)

// A WayIn is how a daemon identifies its callers.
type WayIn string

// The ways. A daemon in OAuth mode usually takes tokens too.
const (
	ByToken WayIn = "token"
	ByOAuth WayIn = "oauth"
	Open    WayIn = "open"
)

// AskWayIn knocks without a token, as a client would, and reads the way in from the answer.
func (d *Client) AskWayIn(ctx context.Context) (WayIn, error) {
	if err := d.Health(ctx); err != nil {
		return "", err
	}
	status, header, _, err := d.exchange(ctx, http.MethodGet, "/mcp")
	if err != nil {
		return "", err
	}
	switch {
	case status == http.StatusUnauthorized && strings.Contains(header.Get("WWW-Authenticate"), "resource_metadata="):
		return ByOAuth, nil
	case status == http.StatusUnauthorized:
		return ByToken, nil
	case status == http.StatusMethodNotAllowed: // The request has passed every guard.
		return Open, nil
	}
	return "", fmt.Errorf("%s/mcp answers HTTP %d", d.URL, status)
}
