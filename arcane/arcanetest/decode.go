package arcanetest

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
)

// decode reads a JSON body as strictly as Arcane does, and like Arcane echoes what it refuses. Beside json,
// a field may have these tags:
//
//	need:"always"   required; need:"classic" is required before 3.0
//	from, before    the dialects that have the field
//	also:"a b"      on a blank field: keys that are accepted and have no effect here
//
// required names more keys that are needed before 3.0, for a body that a create and an update share.
func (c *call) decode(into any, required ...string) error {
	body, _ := io.ReadAll(c.r.Body)
	if len(body) == 0 {
		return fail(http.StatusBadRequest, "request body is required")
	}
	if kind := c.r.Header.Get("Content-Type"); kind != "" && !strings.Contains(kind, "json") {
		return &problem{http.StatusUnsupportedMediaType, "validation failed", []obj{cause("unknown content type: "+kind, "body", string(body))}}
	}
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return &problem{http.StatusBadRequest, "validation failed", []obj{cause(err.Error(), "body", string(body))}}
	}
	causes := c.validate(reflect.TypeOf(into), value, "body")
	object, _ := value.(map[string]any)
	for _, key := range required {
		if object[key] == nil && c.dialect < V30 {
			causes = append(causes, missing(key, "body", value))
		}
	}
	if len(causes) > 0 {
		return invalid(causes...)
	}
	if err := json.Unmarshal(body, into); err != nil {
		return invalid(cause(err.Error(), "body", string(body)))
	}
	return nil
}

func (c *call) decodeOptional(into any) error {
	if c.r.ContentLength == 0 {
		return nil
	}
	return c.decode(into)
}

var jsonTypes = map[reflect.Kind]string{
	reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "number", reflect.Float64: "number",
	reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
}

func (c *call) validate(t reflect.Type, value any, at string) (causes []obj) {
	if value == nil && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
		return nil
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if want := jsonTypes[t.Kind()]; want != jsonTypes[reflect.ValueOf(value).Kind()] {
		return []obj{cause("expected "+want, at, value)}
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	object := value.(map[string]any)
	unknown := maps.Clone(object)
	for field := range t.Fields() {
		if c.dialect < Dialect(field.Tag.Get("from")) || c.dialect >= Dialect(cmp.Or(field.Tag.Get("before"), "9")) {
			continue
		}
		for key := range strings.FieldsSeq(field.Tag.Get("json") + " " + field.Tag.Get("also")) {
			delete(unknown, key)
		}
		causes = append(causes, c.validateField(field, object, at)...)
	}
	for _, key := range slices.Sorted(maps.Keys(unknown)) {
		causes = append(causes, cause("unexpected property", at+"."+key, object))
	}
	return causes
}

func (c *call) validateField(field reflect.StructField, object map[string]any, at string) []obj {
	key, need := field.Tag.Get("json"), field.Tag.Get("need")
	value, present := object[key]
	required := need == "always" || need == "classic" && c.dialect < V30
	switch {
	case required && !present:
		return []obj{missing(key, at, object)}
	case required || value != nil:
		return c.validate(field.Type, value, at+"."+key)
	}
	return nil
}

func missing(key, at string, object any) obj {
	return cause("expected required property "+key+" to be present", at, object)
}
