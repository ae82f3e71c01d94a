package term

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/tidwall/gjson"
)

// Show prints a JSON result for a person: a list as a table, a diagnosis as a report,
// a record as keys and values. It knows shapes, not operations, so a new operation needs no code.
func (s *Screen) Show(doc []byte) {
	result := gjson.ParseBytes(doc)
	if result.Get("causes").IsArray() {
		s.diagnosis(result)
		return
	}
	items := result.Get("items")
	if !items.IsArray() {
		s.value("", "", result)
		return
	}
	rows := items.Array()
	switch {
	case len(rows) == 0:
		fmt.Fprintln(s, s.Paint(Dim, "none"))
	case rows[0].IsObject():
		s.table("", rows)
	default:
		s.value("", "", items)
	}
	if next := result.Get("next"); next.Exists() {
		fmt.Fprintln(s, s.Paint(Dim, fmt.Sprintf("%d of %d; --offset %d shows the next", len(rows), result.Get("total").Int(), next.Int())))
	}
	s.record("", result, "items", "total", "next")
}

func (s *Screen) record(indent string, record gjson.Result, skip ...string) {
	var keys []string
	var values []gjson.Result
	width := 0
	record.ForEach(func(key, value gjson.Result) bool {
		if !slices.Contains(skip, key.Str) && cell("", value) != "" {
			keys, values = append(keys, oneLine(key.Str)), append(values, value)
			width = max(width, displaywidth.String(keys[len(keys)-1]))
		}
		return true
	})
	for i, key := range keys {
		label, text := indent+s.Paint(Bold, key), cell(key, values[i])
		if s.needsBlock(values[i], len(indent)+width+gap+displaywidth.String(text)) {
			fmt.Fprintln(s, label)
			s.value(indent+"  ", key, values[i])
			continue
		}
		fmt.Fprintln(s, label+strings.Repeat(" ", width-displaywidth.String(key)+gap)+s.Paint(tone(key, text), text))
	}
}

func (s *Screen) needsBlock(value gjson.Result, inline int) bool {
	if value.IsArray() {
		return inline > s.Width || slices.ContainsFunc(value.Array(), func(item gjson.Result) bool {
			return item.Type == gjson.JSON || strings.ContainsAny(item.Str, " \n")
		})
	}
	return value.IsObject() || strings.Contains(value.Str, "\n")
}

func (s *Screen) value(indent, key string, value gjson.Result) {
	switch {
	case value.IsObject():
		s.record(indent, value)
	case value.IsArray() && s.tabular(indent, value.Array()):
		s.table(indent, value.Array())
	case value.IsArray():
		for i, item := range value.Array() {
			if i > 0 && item.IsObject() {
				fmt.Fprintln(s)
			}
			s.value(indent, key, item)
		}
	default:
		for line := range strings.Lines(value.String()) {
			line = strings.TrimRight(line, "\r\n")
			fmt.Fprintln(s, indent+s.Paint(diffTone(key, line), line))
		}
	}
}

// tabular reports whether rows fit a table whole. Inside a record they may be
// evidence or a preview, of which nothing may be cut.
func (s *Screen) tabular(indent string, rows []gjson.Result) bool {
	width := len(indent) - gap
	for _, c := range columnsOf(rows) {
		width += c.width + gap
	}
	return width <= s.Width && !slices.ContainsFunc(rows, func(row gjson.Result) bool {
		return !row.IsObject() || strings.Contains(row.Raw, `\n`)
	})
}

func diffTone(key, line string) Style {
	switch {
	case !strings.Contains(strings.ToLower(key), "diff"):
		return Plain
	case strings.HasPrefix(line, "+"):
		return Green
	case strings.HasPrefix(line, "-"):
		return Red
	}
	return Plain
}
