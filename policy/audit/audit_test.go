package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func read(t *testing.T, path string) ([]Entry, int) {
	t.Helper()
	entries, damaged, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return entries, damaged
}

// Each Log stands for a process: they share nothing but the files.
func TestWritersShareTheLogAcrossRotations(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "audit.jsonl")
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			log := &Log{path: path, maxBytes: 8000}
			for i := range 50 {
				if err := log.Append(Entry{Event: Approval, Target: fmt.Sprint(writer, "\n", i)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if entries, damaged := read(t, path); len(entries) != 200 || damaged != 0 {
		t.Errorf("%d entries, %d damaged", len(entries), damaged)
	}
	for _, name := range []string{path, path + ".1"} {
		if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestRotationBoundsTheLogAndKeepsTheNewest(t *testing.T) {
	log := &Log{path: filepath.Join(t.TempDir(), "audit.jsonl"), maxBytes: 1}
	for i := range 9 {
		if err := log.Append(Entry{Event: Approval, Target: fmt.Sprint(i)}); err != nil {
			t.Fatal(err)
		}
	}
	if entries, _ := read(t, log.path); len(entries) != 1+rotations || entries[0].Target != "4" || entries[rotations].Target != "8" {
		t.Errorf("the log has %+v", entries)
	}
}

func TestAFloodFromAReaderPushesNoWriteOut(t *testing.T) {
	for _, event := range []Event{Refusal, Reveal} {
		log := &Log{path: filepath.Join(t.TempDir(), "audit.jsonl"), maxBytes: 1000}
		for i := range 100 {
			entry := Entry{Event: event, Target: fmt.Sprint(i)}
			if i < 2 {
				entry.Event = Write
			}
			if err := log.Append(entry); err != nil {
				t.Fatal(err)
			}
		}
		entries, _ := read(t, log.path)
		writes := slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Event != Write })
		if len(writes) != 2 || len(entries) < 8 || len(entries) > 30 || entries[len(entries)-1].Target != "99" {
			t.Errorf("after a flood of %s the log has %+v", event, entries)
		}
	}
}

// version1 is the released format, ending in the half line that a crash leaves.
const version1 = `{"v":1,"time":"2026-12-26T04:00:00Z","event":"intent","id":"w-a","caller":"cli","operation":"container.stop","durationMs":1}
{"v":1,"time":"2026-12-26T04:00:01Z","event":"write","id":"w-a","caller":"cli","peer":"192.0.2.1","operation":"container.stop","env":"nas","target":"web","targets":["container web 1a"],"params":{},"confirmed":"confirm","outcome":"done","durationMs":900}
{"v":1,"time":"2026-12-26T04:00:02Z","event":"intent","id":"w-b","caller":"cli","operation":"project.up","durationMs":1}
{"v":1,"time":"2026-12-26T04:0`

func TestVersion1OpensAndATornLineCostsOnlyItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	if err := os.WriteFile(path, []byte(version1), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := New(path).Append(Entry{Event: Reveal}); err != nil {
		t.Fatal(err)
	}
	entries, damaged := read(t, path)
	var got []string
	for _, e := range entries {
		got = append(got, fmt.Sprint(e.Event, e.Targets, e.Peer, e.Env, e.Confirmed, e.Outcome, e.DurationMS))
	}
	if want := "write[container web 1a]192.0.2.1nasconfirmdone900 intent[]1 reveal[]0"; strings.Join(got, " ") != want || damaged != 1 {
		t.Errorf("got %q and %d damaged", got, damaged)
	}
}

func TestALaterFormatIsNotMisread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	if err := os.WriteFile(path, []byte(`{"v":2}`+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Read(path); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}
