package contract

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
)

// listedRoute and listedObject are the entries of the two lists that stand for Arcane 3's document.
type listedRoute struct {
	Method, Path string
	Query        map[string]struct {
		Type              string
		Enum              []string
		Required, Explode bool
	}
	Body *struct {
		ContentType, Schema string
		Required, Array     bool
		Fields              map[string]string
		RequiredFields      []string
	}
	Response struct {
		Status                    int
		ContentType, Schema, Data string
		Accepted                  *struct {
			Status int
			Data   string
		}
	}
}

type listedObject struct {
	Fields, Refs map[string]string
	Enums        map[string][]string
	Required     []string
}

type (
	node    = map[string]any
	objects map[string]listedObject
)

// assemble turns the lists into an OpenAPI document.
func assemble(routesFile, objectsFile string) ([]byte, error) {
	var routes []listedRoute
	var all objects
	if err := errors.Join(readJSON(routesFile, &routes), readJSON(objectsFile, &all)); err != nil {
		return nil, err
	}
	paths, schemas := map[string]node{}, node{}
	for name, o := range all {
		schemas[name] = all.schema(o)
	}
	for _, r := range routes {
		if paths[r.Path] == nil {
			paths[r.Path] = node{}
		}
		paths[r.Path][strings.ToLower(r.Method)] = all.operation(r)
	}
	return json.Marshal(node{"paths": paths, "components": node{"schemas": schemas}})
}

func readJSON(name string, into any) error {
	text, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func content(mediaType string, schema node) node {
	if mediaType == "" {
		return node{}
	}
	return node{"content": node{mediaType: node{"schema": schema}}}
}

func (all objects) operation(r listedRoute) node {
	var parameters []node
	for name, q := range r.Query {
		schema := node{"type": q.Type, "enum": q.Enum}
		parameters = append(parameters, node{"name": name, "in": "query", "required": q.Required, "explode": q.Explode, "schema": schema})
	}
	reply := r.Response
	responses := node{
		"default":                  content("application/problem+json", all.ref("ErrorModel")),
		strconv.Itoa(reply.Status): content(reply.ContentType, all.ref(cmp.Or(reply.Schema, "ApiResponse"+reply.Data))),
	}
	if reply.Accepted != nil {
		responses[strconv.Itoa(reply.Accepted.Status)] = content(reply.ContentType, all.ref("ApiResponse"+reply.Accepted.Data))
	}
	op := node{"parameters": parameters, "responses": responses}
	if b := r.Body; b != nil {
		// A request has only the writable fields of the object that it shares with replies.
		shared := all[b.Schema]
		schema := all.schema(listedObject{Fields: b.Fields, Refs: shared.Refs, Enums: shared.Enums, Required: b.RequiredFields})
		if b.Array {
			schema = listOf(schema)
		}
		body := content(b.ContentType, schema)
		body["required"], op["requestBody"] = b.Required, body
	}
	return op
}

func (all objects) schema(o listedObject) node {
	properties := node{}
	for name, kind := range o.Fields {
		schema := all.ref(o.Refs[name])
		switch kind {
		case "any":
		case "array":
			schema["type"] = []string{"array", "null"}
		default:
			schema["type"] = kind
		}
		if values, ok := o.Enums[name]; ok && kind == "string" {
			schema["enum"] = values
		}
		properties[name] = schema
	}
	return node{"type": "object", "properties": properties, "required": append([]string{}, o.Required...), "additionalProperties": false}
}

func listOf(item node) node { return node{"type": []string{"array", "null"}, "items": item} }

// ref is the schema of a name. The lists leave envelopes to be known by their names, and omit minor objects,
// which then allow anything.
func (all objects) ref(name string) node {
	if _, listed := all[name]; listed {
		return node{"$ref": "#/components/schemas/" + name}
	}
	envelope := func(data node, required ...string) node {
		properties := node{"success": node{"type": "boolean"}, "data": data, "pagination": all.ref("PaginationResponse")}
		return node{"type": "object", "properties": properties, "required": append(required, "success", "data")}
	}
	for _, prefix := range []string{"[]", "List"} {
		if item, ok := strings.CutPrefix(name, prefix); ok {
			return listOf(all.ref(item))
		}
	}
	if value, ok := strings.CutPrefix(name, "{}"); ok {
		return node{"additionalProperties": all.ref(value)}
	}
	if data, ok := strings.CutPrefix(name, "ApiResponse"); ok {
		return envelope(all.ref(data))
	}
	if names, ok := strings.CutPrefix(name, "PaginatedWithCounts"); ok {
		return envelope(listOf(all.ref(all.leading(names))), "pagination", "counts")
	}
	if row, ok := strings.CutPrefix(name, "Paginated"); ok {
		return envelope(listOf(all.ref(strings.TrimPrefix(row, "WithWarnings"))), "pagination")
	}
	return node{}
}

// leading is the longest name of an object with which two joined names begin.
func (all objects) leading(joined string) (longest string) {
	for name := range all {
		if strings.HasPrefix(joined, name) && len(name) > len(longest) {
			longest = name
		}
	}
	return longest
}
