package oauth

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
)

const documentURL = "https://publisher.example/client.json"

// publish makes the server's fetches end at a handler, with nothing dialled.
func (r *rig) publish(handler http.HandlerFunc) {
	r.client, r.server().documents.Transport = documentURL, offline(handler)
}

func document(id, uri, more string) string {
	return fmt.Sprintf(`{"client_id":%q,"client_name":"Published app","redirect_uris":[%q]%s}`, id, uri, more)
}

func TestAClientWithADocument(t *testing.T) {
	r := newRig(t)
	var mu sync.Mutex
	fetches, uri := 0, appURI
	r.publish(func(w http.ResponseWriter, _ *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		fetches++
		_, _ = io.WriteString(w, document(documentURL, uri, `,"token_endpoint_auth_method":"private_key_jwt","token_endpoint_auth_methods_supported":["none"]`))
	})
	r.wantPage(r.Get(r.link()), 200, "Name given by publisher.example")
	held := r.signIn(admin)
	mu.Lock()
	if uri = appURI + "/moved"; fetches != 1 {
		t.Errorf("one sign-in took %d fetches", fetches)
	}
	mu.Unlock()

	r.advance(documentFresh)
	r.wantPage(r.Get(r.link()), 400, "not one that the app registered")
	r.wantScopes(r.tokens(r.refresh(held.Refresh)).Access, readWrite)
}

func TestDocumentsThatAreRefused(t *testing.T) {
	r := newRig(t)
	const unread = "could not be read"
	for _, c := range []struct {
		status     int
		body, says string
	}{
		{404, document(documentURL, appURI, ""), unread},
		{302, document(documentURL, appURI, ""), unread},
		{200, "<html>", unread},
		{200, document(documentURL, appURI, strings.Repeat(" ", maxDocumentBytes)), unread},
		{200, document("https://other.example/client.json", appURI, ""), "another client_id"},
		{200, document(documentURL, appURI, `,"token_endpoint_auth_method":"client_secret_basic"`), "must allow"},
		{200, document(documentURL, "http://app.example/cb", ""), "must be HTTPS"},
	} {
		r.publish(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.String() != documentURL {
				t.Errorf("%s was fetched", req.URL)
			}
			w.Header().Set("Location", "https://publisher.example/moved.json")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		r.wantPage(r.Get(r.link()), 400, c.says)
	}
	for _, id := range []string{"https://publisher.example", "https://publisher.example/", "https://a@publisher.example/c", documentURL + "#a", "https://publisher.example/a/../c"} {
		r.wantPage(r.Get(r.link("client_id", id)), 400, "The client_id")
	}
	r.wantPage(r.Get(r.link("client_id", "http://publisher.example/client.json")), 400, "not registered")
}

// The filter is called as a function. None of these addresses is dialled.
func TestOnlyPublicAddressesMayBeDialled(t *testing.T) {
	for want, addresses := range map[error]string{
		nil: "1.1.1.1 100.128.0.1 172.32.0.1 2606:4700::1111",
		errNotPublic: `127.0.0.1 127.8.8.8 ::1 0.0.0.0 0.1.2.3 :: 10.0.0.1 172.16.0.1 192.168.1.1 fd00::1 100.64.0.1 169.254.169.254 fe80::1 fe80::1%eth0
			::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:1.1.1.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::a00:1 2002:a00:1:: 2001::1 2606:4700::1111%eth0
			fec0::1 224.0.0.1 ff02::1 255.255.255.255 240.0.0.1 192.0.0.170 198.18.0.1 192.0.2.1 2001:db8::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if err := dialOnlyPublic("tcp", netip.AddrPortFrom(netip.MustParseAddr(address), 443).String(), nil); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", address, err, want)
			}
		}
	}
}

func TestTheFetchGoesThroughTheFilter(t *testing.T) {
	r := newRig(t)
	own := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a loopback server was reached") }))
	defer own.Close()
	p := r.Get(r.link("client_id", own.URL+"/client.json"))
	r.wantPage(p, 400, "could not be read")
	if cause := errNotPublic.Error(); !strings.Contains(r.logged(), cause) || strings.Contains(p.Body, cause) {
		t.Errorf("the cause belongs in the log alone:\n%s\n%s", r.logged(), p.Text())
	}
}
