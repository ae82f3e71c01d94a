package approvals

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// A change is a preview laid out for a person. A yes binds to the whole preview,
// so no key is left out: one that is not known here is shown under its own name.
type change struct {
	// Title is set for a step of a plan.
	Title string
	// Warnings say what stops, what is deleted and what is dangerous.
	Warnings []fact
	Facts    []fact
	Diff     []diffLine
	Requests []string
	Steps    []change
}

// A fact is one key, with its value as lines.
type fact struct {
	Label string
	Lines []string
}

// A diffLine's Kind is file, hunk, added, removed or same.
type diffLine struct{ Kind, Text string }

// warningKeys are the keys of a preview that a person must not miss. Any key that
// starts with one of these counts, such as deletesVolumes.
var warningKeys = []string{
	"hostAccess", "risks", "warning", "stops", "removes", "deletes", "withVolumes", "leavesBehind", "cutsOff", "recreates", "restarts", "restores",
	"pauses",
}

// meanings says, by subaction, what a preview does to the things that it lists under a bare noun.
var meanings = map[string]map[string]string{
	"stop-all": {"containers": "stops"},
	"prune": {
		"containers": "deletesContainers", "volumes": "deletesVolumes", "networks": "deletesNetworks", "images": "deletesImages",
		"buildCache": "deletesBuildCache",
	},
}

// labels are for the keys that do not read well when they are split into words.
var labels = map[string]string{
	"withVolumes": "Also deletes the volumes", "leavesBehind": "Leaves unused", "id": "ID", "envId": "Environment",
	"names": "Changes", "settle": "Seconds watched",
}

func changeOf(preview gjson.Result) (c change) {
	_, subaction, _ := strings.Cut(preview.Get("operation").Str, ".")
	preview.ForEach(func(name, value gjson.Result) bool {
		key := cmp.Or(meanings[subaction][name.Str], name.Str)
		switch {
		case key == "operation" || key == "envId" || key == "step": // The heading has them.
		case key == "diff" && value.Type == gjson.String:
			c.Diff = diffOf(value.Str)
		case key == "requests":
			c.Requests = linesOf(value)
		case key == "steps" && value.Get("0.operation").Exists():
			for i, each := range value.Array() {
				step := changeOf(each)
				step.Title = fmt.Sprintf("%d. %s", i+1, each.Get("operation").Str)
				if target := cmp.Or(each.Get("name").Str, each.Get("target").Str); target != "" {
					step.Title += " " + visible(target)
				}
				if env := each.Get("envId").Str; env != "" {
					step.Title += " on " + visible(env)
				}
				c.Steps = append(c.Steps, step)
			}
		case value.Type != gjson.False && slices.ContainsFunc(warningKeys, func(start string) bool { return strings.HasPrefix(key, start) }):
			c.Warnings = appendFact(c.Warnings, key, value)
		default:
			c.Facts = appendFact(c.Facts, key, value)
		}
		return true
	})
	return c
}

func factsOf(object gjson.Result) (facts []fact) {
	object.ForEach(func(name, value gjson.Result) bool {
		facts = appendFact(facts, name.Str, value)
		return true
	})
	return facts
}

func appendFact(facts []fact, key string, value gjson.Result) []fact {
	lines := linesOf(value)
	if len(lines) == 0 {
		return facts
	}
	return append(facts, fact{labelOf(key), lines})
}

// labelOf turns stopsAndRemoves into "Stops and removes".
func labelOf(key string) string {
	if label, ok := labels[key]; ok {
		return label
	}
	var label strings.Builder
	for i, r := range visible(key) {
		switch {
		case i == 0:
			r = unicode.ToUpper(r)
		case unicode.IsUpper(r):
			label.WriteByte(' ')
			r = unicode.ToLower(r)
		}
		label.WriteRune(r)
	}
	return label.String()
}

// linesOf gives a list one line for each item, and anything else one in all.
func linesOf(value gjson.Result) (lines []string) {
	for _, item := range value.Array() {
		if text := textOf(item); text != "" {
			lines = append(lines, text)
		}
	}
	return lines
}

// textOf writes a value as a person would: "web (image: nginx, ports: 80, 443)".
func textOf(value gjson.Result) string {
	switch {
	case value.IsBool():
		return map[bool]string{true: "yes", false: "no"}[value.Bool()]
	case value.IsArray():
		return strings.Join(linesOf(value), ", ")
	case !value.IsObject():
		return visible(value.String())
	}
	var name string
	var rest []string
	value.ForEach(func(key, each gjson.Result) bool {
		if key.Str == "name" {
			name = textOf(each)
		} else {
			rest = append(rest, visible(key.Str)+": "+textOf(each))
		}
		return true
	})
	if name == "" || len(rest) == 0 {
		return name + strings.Join(rest, ", ")
	}
	return name + " (" + strings.Join(rest, ", ") + ")"
}

// diffOf knows a file's header by the hunk that follows it. A line that is added
// to a file can look like a header, and must not be shown as one.
func diffOf(text string) (diff []diffLine) {
	lines := strings.Split(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"), "\n")
	startsWith := func(i int, start string) bool { return i < len(lines) && strings.HasPrefix(lines[i], start) }
	for i := 0; i < len(lines) && text != ""; i++ {
		line := diffLine{"same", visible(lines[i])}
		switch {
		case startsWith(i, "--- ") && startsWith(i+1, "+++ ") && startsWith(i+2, "@@ "):
			before, after := visible(strings.TrimPrefix(lines[i][4:], "a/")), visible(strings.TrimPrefix(lines[i+1][4:], "b/"))
			if line = (diffLine{"file", after}); before != after {
				line.Text = before + " → " + after
			}
			i++
		case startsWith(i, "@@"):
			line.Kind = "hunk"
		case startsWith(i, "+"):
			line.Kind = "added"
		case startsWith(i, "-"):
			line.Kind = "removed"
		}
		diff = append(diff, line)
	}
	return diff
}

// visible spells out the characters that would hide or reorder a caller's text.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&shown, "[%U]", r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
