package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
)

// Read returns the entries at path and in its rotated files, oldest first, and
// the number of damaged lines that it passed over. An intent is left out once
// its write is there, so one that remains is a write that is still running or
// whose process died.
func Read(path string) (entries []Entry, damaged int, err error) {
	written := map[string]bool{}
	var files []string
	for _, event := range cheapEvents {
		files = append(files, asidePath(path, event))
	}
	for age := rotations; age >= 0; age-- {
		files = append(files, aged(path, age))
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, 0, err
		}
		for line := range bytes.Lines(data) {
			var entry Entry
			err := json.Unmarshal(line, &entry)
			switch {
			case entry.Version > formatVersion:
				return nil, 0, fmt.Errorf("%s has entries of format %d; upgrade rarcane to read them", file, entry.Version)
			case err != nil || entry.Version == 0:
				damaged++
			default:
				entries = append(entries, entry)
				written[entry.ID] = written[entry.ID] || entry.Event == Write
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Event == Intent && written[e.ID] }), damaged, nil
}
