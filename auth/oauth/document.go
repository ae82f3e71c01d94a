package oauth

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/rarcane-go/rarcane/auth/oauth/internal/store"
)

const (
	documentFresh    = 5 * time.Minute
	documentTimeout  = 5 * time.Second
	maxDocumentBytes = 16 << 10
)

// isDocument reports whether a client's id is the URL of its Client ID Metadata Document.
func isDocument(id string) bool { return strings.HasPrefix(id, "https://") }

// findClient returns a registered client, or the one that a document describes.
func (s *Server) findClient(r *http.Request, id string) (store.Client, error) {
	client, err := s.db.Read().Client(id)
	missing := errors.Is(err, store.ErrNotFound)
	switch {
	case isDocument(id) && (missing || err == nil && s.now().Sub(client.Updated) >= documentFresh):
		if client, err = s.fetchClient(r, id); err != nil {
			return client, err
		}
		return client, s.keep(client, r)
	case missing:
		f := refuse("invalid_client", "This app is not registered here, or no longer is.")
		f.hint = "Remove the server from the app and add it again."
		return client, f
	}
	return client, err
}

func (s *Server) fetchClient(r *http.Request, id string) (store.Client, error) {
	u, err := parseStrict(id)
	if err == nil && strings.Trim(u.Path, "/") == "" {
		err = errors.New("has no path")
	}
	if err != nil {
		return store.Client{}, refuse("invalid_client", "The client_id %v.", err)
	}
	var document struct {
		clientMetadata
		AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	}
	body, err := s.download(r, id)
	if err == nil {
		err = json.Unmarshal(body, &document)
	}
	switch {
	case err != nil:
		// The cause would tell a stranger about the network that we are in.
		f := refuse("invalid_client", "The app's description could not be read from %s.", id)
		f.hint, f.cause = "It must be JSON, on a public address. rarcane's log has the cause.", err
		return store.Client{}, f
	case document.ID != id:
		return store.Client{}, refuse("invalid_client", "The app's description is that of another client_id.")
	case document.AuthMethod != "" && document.AuthMethod != "none" && !slices.Contains(document.AuthMethods, "none"):
		return store.Client{}, refuse("invalid_client", "The app's description must allow the token_endpoint_auth_method none.")
	}
	return s.clientFrom(document.clientMetadata)
}

func (s *Server) download(r *http.Request, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "rarcane")
	response, err := s.documents.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDocumentBytes))
}

// newDocumentClient fetches URLs that strangers choose. It judges the address
// being dialled, which no DNS answer can change afterwards, and so uses no proxy.
func newDocumentClient() *http.Client {
	return &http.Client{
		Timeout:       documentTimeout,
		CheckRedirect: noRedirects,
		Transport: &http.Transport{
			DialContext:            (&net.Dialer{Timeout: documentTimeout, Control: dialOnlyPublic}).DialContext,
			TLSHandshakeTimeout:    documentTimeout,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxDocumentBytes,
		},
	}
}

var errNotPublic = errors.New("the address is not public")

func dialOnlyPublic(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || !isPublic(target.Addr()) {
		return errNotPublic
	}
	return nil
}

var (
	// globalIPv6 leaves out the mapped, NAT64, unique local and link-local ranges.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// special is what IANA's special-purpose registries add to netip's own tests.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"), // carrier NAT, and Tailscale
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), // Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4
		netip.MustParsePrefix("3fff::/20"),
	}
)

func isPublic(addr netip.Addr) bool {
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(addr) })
}
