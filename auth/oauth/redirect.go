package oauth

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const maxURLBytes = 512

var (
	// uriSyntax is RFC 3986's characters, less "#". A browser reads others,
	// such as a backslash, differently from net/url.
	uriSyntax  = regexp.MustCompile(`^[A-Za-z0-9._~:/?\[\]@!$&'()*+,;=%-]+$`)
	hostSyntax = regexp.MustCompile(`^([\w-]+(\.[\w-]+)*|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?$`)
)

// parseStrict reads a URI that a browser, and a person, would read the same way.
// Its errors finish a sentence about the URI.
func parseStrict(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case len(text) > maxURLBytes:
		return nil, errors.New("is over 512 bytes")
	case err != nil || !uriSyntax.MatchString(text) || u.Scheme == "" || u.Opaque != "" || u.User != nil:
		return nil, errors.New("must be an absolute URI in ASCII, with no user or fragment")
	case (isWeb(u) || u.Host != "") && !hostSyntax.MatchString(u.Host):
		return nil, errors.New("has no valid host")
	case slices.ContainsFunc(strings.Split(u.Path, "/"), func(segment string) bool { return segment == "." || segment == ".." }):
		return nil, errors.New("has a dot segment")
	}
	return u, nil
}

func isWeb(u *url.URL) bool { return u.Scheme == "http" || u.Scheme == "https" }

func isLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return isWeb(u) && (u.Hostname() == "localhost" || addr.IsLoopback())
}

func parseRedirect(text string) (*url.URL, error) {
	u, err := parseStrict(text)
	if err != nil {
		return nil, err
	}
	unsafe := slices.Contains([]string{"javascript", "vbscript", "data", "blob", "file", "ftp", "ws", "wss"}, u.Scheme)
	if unsafe || u.Scheme == "http" && !isLoopback(u) {
		return nil, errors.New("must be HTTPS, or HTTP on loopback")
	}
	return u, nil
}

// portless drops the port of a loopback URI, which a native client chooses
// anew each time (RFC 8252 section 7.3). All else must match to the letter.
func portless(text string) string {
	if u, err := url.Parse(text); err == nil && isLoopback(u) && u.Port() != "" {
		return strings.Replace(text, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
	}
	return text
}

// CheckRedirectPattern refuses an entry of Config.RedirectURIs that could match
// nothing, or another host. An entry is a redirect URI, and may end in "/*" for
// any path below. The error finishes a sentence about the entry.
func CheckRedirectPattern(pattern string) error {
	uri := pattern
	if strings.HasSuffix(pattern, "/*") {
		uri = strings.TrimSuffix(pattern, "*")
	}
	u, err := parseRedirect(uri)
	if strings.Contains(uri, "*") || err == nil && uri != pattern && u.Path == "" {
		return errors.New("may have a * only as the last segment of its path")
	}
	return err
}

// permits reports whether codes may go to a well-formed redirect URI. Any app
// can claim a private scheme such as cursor://, so the operator must list it.
func (s *Server) permits(text string, u *url.URL) bool {
	if len(s.cfg.RedirectURIs) == 0 {
		return isWeb(u)
	}
	return slices.ContainsFunc(s.cfg.RedirectURIs, func(pattern string) bool {
		prefix, open := strings.CutSuffix(portless(pattern), "*")
		return prefix == portless(text) || open && strings.HasPrefix(portless(text), prefix)
	})
}

// withParams adds to a redirect URI's query, and leaves its own as it is.
func withParams(uri string, params url.Values) string {
	if strings.Contains(uri, "?") {
		return uri + "&" + params.Encode()
	}
	return uri + "?" + params.Encode()
}
