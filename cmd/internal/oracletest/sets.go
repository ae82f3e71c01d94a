package oracletest

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rarcane-go/rarcane/arcane/arcanetest"
)

// setsVolume is where rarcane keeps the backups of whole projects, as files named PROJECT/ID.SOMETHING.
const setsVolume = "rarcane-backups"

// sets returns the sets on a host, by id. What a copy that never ended has left counts as one too.
func sets(host arcanetest.Snapshot) map[string]string {
	found, files := map[string]string{}, host.Volumes[setsVolume].Files
	for _, name := range keysOf(files, nil) {
		id, rest, isFile := strings.Cut(path.Base(name), ".")
		switch {
		case name == ".", !isFile, strings.HasPrefix(rest, "proven-"), strings.HasPrefix(rest, "failed-"):
		case strings.HasPrefix(name, "."):
			found["(unfinished)"] += name
		default:
			found[id] += files[name]
		}
	}
	return found
}

// newSets returns the ids of the whole sets that the write made.
func (t *trial) newSets() (ids []string) {
	for _, c := range compare(backup, sets(t.before), sets(t.after), written) {
		if c.verb == created && c.name != "(unfinished)" {
			ids = append(ids, c.name)
		}
	}
	return ids
}

// rememberSets notes what each volume of a new set must hold, without opening it.
func (t *trial) rememberSets() {
	ids := t.newSets()
	if len(ids) != 1 || len(t.steps) != 1 || len(t.overlapping) > 0 {
		return
	}
	for _, name := range t.steps[0].names("backsUp") {
		if _, isVolume := t.before.Volumes[name]; isVolume {
			t.backups[ids[0]+"/"+name] = t.filesAtRest(name)
		}
	}
}

var digest = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`@sha256:[0-9a-f]{64}`) })

func withoutDigests(text string) string { return digest().ReplaceAllString(text, "") }

// setAllows lets a restore of a set change the files in the project's folder, beside deploying it.
func setAllows(t *trial, s step, c change) bool {
	if c.kind != file {
		return deployAllows(t, s, c)
	}
	inside, isProjects := s.inside(t, c.name)
	if inside == ".env" && t.after.ProjectFiles[c.name] == "" && createAllows(t, s, c) {
		return true // Arcane gives every new project one.
	}
	return isProjects && slices.ContainsFunc(s.names("restores"), func(name string) bool {
		return name == "." || isWithin("./"+inside, name) || name == "the project's files" && c.verb != removed
	})
}

// setNotRestored holds each volume to exactly what it had when the set was taken.
func setNotRestored(t *trial, s step) (faults []string) {
	for _, name := range s.names("restores") {
		saved, known := t.backups[s.preview.Get("backupId").Str+"/"+name]
		for _, c := range compare(volume, saved, t.after.Volumes[name].Files, written) {
			if known && saved[c.name] != unknowable && !t.containerMayWrite(name, c.name) {
				faults = append(faults, c.name+" in volume "+name+" is not as it was backed up")
			}
		}
	}
	return append(faults[:min(len(faults), 5)], notDeployed(t, s)...)
}
