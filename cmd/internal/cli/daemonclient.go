package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
)

// A daemonClient calls a running daemon's plain HTTP routes.
type daemonClient struct {
	url       string
	token     auth.Secret
	transport *http.Transport
}

// daemonURL takes the daemon's URL, or that of one of its routes.
func daemonURL(text string) (string, error) {
	url, err := config.BaseURL(text)
	if err != nil {
		return "", usagef("--url %v", err)
	}
	return strings.TrimSuffix(strings.TrimSuffix(url, "/mcp"), "/health"), nil
}

// dialDaemon returns a client for the daemon at url, or else for the one that
// this machine's settings describe.
func (a *app) dialDaemon(url string) (*daemonClient, error) {
	d := &daemonClient{transport: &http.Transport{DisableKeepAlives: true}}
	var err error
	if url != "" {
		d.url, err = daemonURL(url)
		return d, err
	}
	s, err := config.Load(a.environ, config.Address)
	if err != nil {
		return nil, err
	}
	d.url = s.Listener.LocalURL()
	if file := s.Listener.CertFile; file != "" {
		d.transport.TLSClientConfig = &tls.Config{
			// The certificate is for the public name, not for loopback, so it is
			// compared with the daemon's own file instead.
			InsecureSkipVerify: true,
			VerifyConnection:   func(state tls.ConnectionState) error { return pinned(file, state.PeerCertificates[0]) },
		}
	}
	return d, nil
}

func pinned(file string, presented *x509.Certificate) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			if bytes.Equal(block.Bytes, presented.Raw) {
				return nil
			}
			break
		}
	}
	return errors.New("it does not present the certificate in " + file + "; reload it if that was renewed")
}

// request follows no redirect, so the token goes nowhere else.
func (d *daemonClient) request(ctx context.Context, method, path string) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, d.url+path, nil)
	if err != nil {
		return 0, nil, err
	}
	if d.token.IsSet() {
		req.Header.Set("Authorization", "Bearer "+d.token.Reveal())
	}
	resp, err := d.transport.RoundTrip(req)
	if err == nil {
		defer resp.Body.Close()
		body, err = io.ReadAll(io.LimitReader(resp.Body, 32<<20))
	}
	if err != nil {
		return 0, nil, arcane.Errorf(arcane.ConnectionFailed, "the daemon at %s does not answer: %v", d.url, err).
			WithHint("Start it with `rarcane serve`, or name it with --url.")
	}
	return resp.StatusCode, body, nil
}

func urlFlag(command *cobra.Command, url *string) {
	command.PersistentFlags().StringVar(url, "url", "", "the daemon's `URL` (default: the one in the settings)")
}

func tokenFlag(command *cobra.Command, file *string) {
	command.PersistentFlags().StringVar(file, "token-file", "", "a `FILE` with a token for the daemon, or - for stdin (default: $"+config.ClientTokenVariable+")")
}

// clientToken returns the token to present to the daemon, which may be absent.
func (a *app) clientToken(file string) (auth.Secret, error) {
	if file == "" {
		return auth.NewSecret(strings.TrimSpace(os.Getenv(config.ClientTokenVariable))), nil
	}
	return a.readSecret("--token-file", file)
}
