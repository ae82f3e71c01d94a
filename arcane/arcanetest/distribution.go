package arcanetest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

// Registries returns a transport to the image registries from which the
// simulated engines pull. Whatever host a request names, it leaves no process.
func (s *Server) Registries() http.RoundTripper { return registryTransport{s} }

type registryTransport struct{ s *Server }

func (t registryTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	defer t.s.lock()()
	recorder := httptest.NewRecorder()
	if content, found := t.find(req, recorder.Header()); found {
		recorder.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = recorder.Write(content) // A recorder takes everything.
	} else {
		recorder.WriteHeader(http.StatusNotFound)
	}
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

// find answers the reading half of the OCI distribution API.
func (t registryTransport) find(req *http.Request, header http.Header) (content []byte, found bool) {
	path := req.URL.Host + strings.TrimPrefix(req.URL.Path, "/v2")
	if repository, ok := strings.CutSuffix(path, "/tags/list"); ok {
		ref, _ := docker.ParseRef(repository)
		tags := t.s.images.Tags(ref.Repository)
		content, _ = json.Marshal(obj{"tags": tags}) // Strings cannot fail.
		return content, tags != nil
	}
	if _, digest, ok := strings.Cut(path, "/blobs/"); ok {
		content = t.s.images.Blob(digest)
		return content, content != nil
	}
	ref, _ := docker.ParseRef(strings.NewReplacer("/manifests/sha256:", "@sha256:", "/manifests/", ":").Replace(path))
	image, err := t.s.images.Lookup(ref)
	if err != nil {
		return nil, req.URL.Path == "/v2/"
	}
	header.Set("Content-Type", docker.ManifestType)
	header.Set("Docker-Content-Digest", image.Digest(ref.Repository))
	return image.Manifest(), true
}
