package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// document is an OpenAPI 3.1 document. Its schemas are compiled when they are first needed.
type document struct {
	Paths map[string]map[string]operation

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

type operation struct {
	Parameters  []parameter
	RequestBody *payload
	Responses   map[string]payload

	doc     *document
	pointer string // to this operation
}

type parameter struct {
	Name, In string
	Required bool
	Explode  bool
	Schema   struct {
		Type any
		Enum []string
	}
}

type payload struct {
	Required bool
	Content  map[string]struct{} // by media type
}

const documentURL = "urn:arcane"

var documents sync.Map // folder and version to a func() (*document, error)

func findOperation(folder, version string, r *http.Request) (operation, error) {
	load, _ := documents.LoadOrStore([2]string{folder, version}, sync.OnceValues(func() (*document, error) { return read(folder, version) }))
	doc, err := load.(func() (*document, error))()
	if err != nil {
		return operation{}, fmt.Errorf("cannot read the documents in ARCANE_SPECS: %w", err)
	}
	return doc.find(strings.ToLower(r.Method), r.URL.EscapedPath())
}

func read(folder, version string) (*document, error) {
	var text []byte
	var err error
	if version == "3.0" {
		text, err = assemble(filepath.Join(folder, "routes-3.0.1.json"), filepath.Join(folder, "schemas-3.0.1.json"))
	} else {
		text, err = os.ReadFile(filepath.Join(folder, "openapi-"+version+".0.json"))
	}
	if err != nil {
		return nil, err
	}
	doc := &document{compiler: jsonschema.NewCompiler()}
	if err := json.Unmarshal(text, doc); err != nil {
		return nil, err
	}
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return doc, doc.compiler.AddResource(documentURL, tree)
}

// find prefers the path with the fewest parameters, as Arcane's router does.
func (d *document) find(method, path string) (operation, error) {
	var best string
	segments := strings.Split(path, "/")
	for template, methods := range d.Paths {
		_, allowed := methods[method]
		fits := allowed && slices.EqualFunc(strings.Split("/api"+template, "/"), segments, func(want, got string) bool {
			return want == got || strings.HasPrefix(want, "{") && got != ""
		})
		if fits && (best == "" || strings.Count(template, "{") < strings.Count(best, "{")) {
			best = template
		}
	}
	if best == "" {
		return operation{}, errors.New("there is no such route")
	}
	op := d.Paths[best][method]
	op.doc, op.pointer = d, "/paths/"+escape(best)+"/"+method
	return op, nil
}

func escape(key string) string { return url.PathEscape(strings.ReplaceAll(key, "/", "~1")) }

// validate checks a value against the schema of one media type of the payload at a pointer.
func (d *document) validate(pointer, mediaType string, value any) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	schema, err := d.compiler.Compile(documentURL + "#" + pointer + "/content/" + escape(mediaType) + "/schema")
	if err != nil {
		return err
	}
	return schema.Validate(value)
}
