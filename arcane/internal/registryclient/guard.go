package registryclient

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	maxReplyBytes = 16 << 20
	// A registry that limits us is left alone for as long as it asks, within these bounds.
	minQuiet, maxQuiet = time.Minute, time.Hour
)

// signInHosts names the registries that hand out their tokens on another host.
var signInHosts = map[string]string{"index.docker.io": "auth.docker.io", "registry.gitlab.com": "gitlab.com", "lscr.io": "ghcr.io"}

type rateLimitError struct{ until time.Time }

func (e rateLimitError) Error() string {
	return "the registry limits our requests; it is asked again from " + e.until.UTC().Format(time.RFC3339)
}

// A guard is the transport to one registry. It keeps to the registry's rate
// limit, bounds its replies, and lets no reply steer the password elsewhere.
type guard struct {
	client *Client
	host   string
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if until := g.client.limitedUntil(g.host); time.Now().Before(until) {
		return nil, rateLimitError{until}
	}
	if host := req.URL.Host; !strings.EqualFold(host, g.host) {
		if _, _, hasPassword := req.BasicAuth(); hasPassword && host != signInHosts[g.host] {
			return nil, fmt.Errorf("it wants our password sent to %s", host)
		}
		// A registry may send us to its token service or its download servers.
		if req.URL.Scheme != "https" {
			return nil, fmt.Errorf("it sends us to %s without TLS", host)
		}
	}
	resp, err := g.client.base.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		resp.Body.Close()
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32)
		until := time.Now().Add(min(max(time.Duration(seconds)*time.Second, minQuiet), maxQuiet))
		g.client.limit(g.host, until)
		return nil, rateLimitError{until}
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxReplyBytes)
	return resp, nil
}

func (c *Client) limitedUntil(host string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.quietUntil[host]
}

func (c *Client) limit(host string, until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.quietUntil[host] = until
}
