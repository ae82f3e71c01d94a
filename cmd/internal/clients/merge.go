package clients

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// Merge returns the text of a JSON client's file with the server in it. Every
// byte outside rarcane's own entry is kept, comments included.
func (c Client) Merge(text string, s Server) (string, error) {
	if strings.TrimSpace(text) == "" {
		return c.Snippet(s)
	}
	root, err := hujson.Parse([]byte(text))
	if err != nil {
		return "", err
	}
	path := []string{c.section, ServerName}
	// OpenCode 2 reads both shapes, and OpenCode 1 only the flat one.
	if c.Name == "opencode" && root.Find("/mcp/servers") != nil {
		path = []string{c.section, "servers", ServerName}
	}
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	step := indentation(root)

	at := &root
	for depth, key := range path {
		object, ok := at.Value.(*hujson.Object)
		if !ok {
			return "", errNotObject
		}
		if at = at.Find("/" + key); at == nil {
			at = appendMember(object, key, newline+strings.Repeat(step, depth), step)
		}
	}
	doc, err := json.Marshal(c.entry(s), json.Deterministic(true),
		jsontext.WithIndentPrefix(strings.Repeat(step, len(path))), jsontext.WithIndent(step))
	if err != nil {
		return "", err
	}
	value, err := hujson.Parse(bytes.ReplaceAll(doc, []byte("\n"), []byte(newline)))
	at.Value = value.Value
	return root.String(), err
}

// indentation is that of the file's first key.
func indentation(root hujson.Value) string {
	if object, ok := root.Value.(*hujson.Object); ok && len(object.Members) > 0 {
		before := string(object.Members[0].Name.BeforeExtra)
		if step := before[len(strings.TrimRight(before, " \t")):]; step != "" {
			return step
		}
	}
	return "  "
}

// appendMember adds an empty object on a line of its own. Comments before the
// closing brace stay with the member that they follow.
func appendMember(object *hujson.Object, key, lineStart, step string) *hujson.Value {
	comments := strings.TrimRight(string(object.AfterExtra), " \t\r\n")
	object.AfterExtra = hujson.Extra(lineStart)
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: hujson.Extra(comments + lineStart + step), Value: hujson.String(key)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: &hujson.Object{}},
	})
	return &object.Members[len(object.Members)-1].Value
}
