package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/auth"
)

const attemptTimeout = 15 * time.Second

// A Sender posts messages to one URL. It is safe for concurrent use.
type Sender struct {
	url    auth.Secret
	format format
	mask   func(string) string
	client *http.Client
}

// NewSender returns a Sender for one of Formats. Mask hides the secrets in a text.
func NewSender(address auth.Secret, formatName string, mask func(string) string) (*Sender, error) {
	i := slices.IndexFunc(formats, func(f format) bool { return f.name == formatName })
	if i < 0 {
		return nil, fmt.Errorf("there is no notification format %q; use %s", formatName, strings.Join(Formats(), ", "))
	}
	// A redirect would take the message somewhere that the operator did not name.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &Sender{address, formats[i], mask, client}, nil
}

// Send makes one attempt. Its error never quotes the URL, which is a password.
func (s *Sender) Send(ctx context.Context, m Message) error { return s.post(ctx, m.cleaned(s.mask)) }

func (s *Sender) post(ctx context.Context, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.Reveal(), nil)
	if err != nil {
		return errors.New("the notification URL is malformed")
	}
	req.Close = true // Messages are too rare to keep a connection for.
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "rarcane")
	body := s.format.encode(m, req)
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))

	resp, err := s.client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return fmt.Errorf("the notification service did not answer: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 && resp.StatusCode != s.format.unsent {
		return nil
	}
	seconds, _ := strconv.ParseFloat(resp.Header.Get("Retry-After"), 32)
	return &statusError{resp.StatusCode, time.Duration(seconds * float64(time.Second)), s.format}
}

// A statusError is an answer other than success. The body is left out, since
// an error page may repeat the URL.
type statusError struct {
	status     int
	retryAfter time.Duration
	format     format
}

// temporary reports whether the same message may well be taken later.
func (e *statusError) temporary() bool {
	return e.status >= 500 || e.status == http.StatusTooManyRequests || e.status == http.StatusRequestTimeout
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("the notification service answered HTTP %d", e.status)
	switch {
	case e.temporary():
		return text + "; it is busy or down"
	case e.status/100 == 3:
		return text + "; redirects are not followed, so give the final URL"
	case e.status == e.format.unsent:
		text += ", which means that it sent nothing"
	}
	return fmt.Sprintf("%s; check the URL and its token (for the format %s: %s)", text, e.format.name, e.format.address)
}
