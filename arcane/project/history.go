package project

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rarcane-go/rarcane/arcane/state"
)

// historyVersion is the newest stored format. Format 2 adds Others. An entry without
// them is written as format 1, which an older rarcane can still roll back.
const historyVersion = 2

// KeptEntries is how many entries a project keeps. An unfinished one is never dropped.
const KeptEntries = 10

// An Outcome is how a change ended.
type Outcome string

// Running, Unfinished and Unreadable are never stored.
const (
	Saved      Outcome = "saved"      // the files were written, and nothing deployed
	Done       Outcome = "done"       // deployed and seen to work
	Undone     Outcome = "undone"     // it failed, and all is as it was
	Failed     Outcome = "failed"     // it failed, and so did going back
	Superseded Outcome = "superseded" // it never ended, and a later change did
	Running    Outcome = "running"    // a live process is at it
	Unfinished Outcome = "unfinished" // nobody is
	Unreadable Outcome = "unreadable" // its file is damaged, or from a newer rarcane
)

// Files is a project's text, secrets and all.
type Files struct {
	Compose  string `json:"composeContent"`
	Override string `json:"overrideContent,omitempty"`
	Env      string `json:"envContent"`
}

// A Service is what one service ran before the change.
type Service struct {
	Name    string `json:"name"`
	Running bool   `json:"running"`
	// Image is the reference that its container was made from, and ImageID and
	// Digest are what that meant then. A built image has no digest.
	Image   string `json:"image"`
	ImageID string `json:"imageId"`
	Digest  string `json:"digest,omitempty"`
}

// A SavedFile is one of a project's other files, such as a configuration file that a service mounts.
type SavedFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
	// Absent says that there is no such file.
	Absent bool `json:"absent,omitzero"`
}

// An AnonymousVolume is data that a service keeps in a volume without a name.
type AnonymousVolume struct {
	Name    string `json:"name"`
	Service string `json:"service"`
	Replica string `json:"replica,omitempty"`
	Path    string `json:"path"`
}

// A Process is one run of a container. It ends when the container is restarted or replaced.
type Process struct {
	ContainerID string `json:"containerId"`
	StartedAt   string `json:"startedAt"`
}

// A HistoryEntry is one change, with what the project was before it.
type HistoryEntry struct {
	Version   int       `json:"version"`
	Number    int       `json:"entry"`
	EnvID     string    `json:"envId"`
	EnvName   string    `json:"envName,omitempty"`
	ProjectID string    `json:"projectId"`
	Project   string    `json:"project"`
	Operation string    `json:"operation"`
	Caller    string    `json:"caller"`
	Started   time.Time `json:"started"`
	// Changed names what the change set out to alter.
	Changed  []string  `json:"changed,omitempty"`
	Outcome  Outcome   `json:"outcome,omitempty"`
	Before   Files     `json:"before"`
	Services []Service `json:"services,omitempty"`
	// Others holds the earlier state of the other files that the change wrote.
	Others  []SavedFile       `json:"others,omitempty"`
	Volumes []AnonymousVolume `json:"anonymousVolumes,omitempty"`
	// Outdated lists the processes that had read a file before the change wrote it.
	Outdated []Process `json:"outdated,omitempty"`
	// Env is what to pass as envId.
	Env string `json:"env,omitempty"`
	// Saves is a digest of the files that the change set out to save.
	Saves string `json:"saves,omitempty"`
	// BackupID is the set that was taken first. TakesDataBack says that going back was to restore it.
	BackupID      string `json:"backupId,omitempty"`
	TakesDataBack bool   `json:"takesDataBack,omitzero"`
	// MovesData says that the change gave a database other storage, and SetsPasswords that it gave a database other passwords.
	MovesData     bool `json:"movesData,omitzero"`
	SetsPasswords bool `json:"setsPasswords,omitzero"`
	// Unwritten is how the database stood in its new storage, before any service had used it. A rollback has it if it was to leave no row behind.
	Unwritten WriteMark `json:"unwritten,omitzero"`
	// Restores is the entry that a rollback set out to go back to.
	Restores int `json:"restores,omitzero"`
	// Problem says why an entry is Unreadable. Such an entry has only its number.
	Problem error `json:"-"`
}

// A WriteMark is a value that changes with every write to a service's database. It is empty for an engine that has none.
type WriteMark struct {
	Service string `json:"service"`
	Value   string `json:"value"`
}

// A History keeps every project's earlier files on disk, so that a change can be
// undone even if the process that made it dies. Reading it creates nothing.
//
// Each project has a folder of numbered entries. An entry is N.open.json from
// before the change's first write until its outcome is known, and then N.json.
// The process that makes the change claims the folder's lock all that time.
type History struct{ root string }

// HistoryIn returns the store in a state folder.
func HistoryIn(stateDir string) History { return History{filepath.Join(stateDir, "history")} }

const openSuffix, closedSuffix = ".open.json", ".json"

func (h History) folder(envID, projectID string) string {
	return filepath.Join(h.root, url.QueryEscape(envID+"_"+projectID))
}

func lockIn(folder string) state.Lock { return state.Lock(filepath.Join(folder, "lock")) }

// List returns a project's entries, oldest first. One that cannot be read does not hide the others.
func (h History) List(envID, projectID string) ([]HistoryEntry, error) {
	return survey(h.folder(envID, projectID), closedSuffix)
}

// Unfinished returns, oldest first, every change that no live process is running
// and whose outcome was never recorded. With an error it returns what it could read.
func (h History) Unfinished() ([]HistoryEntry, error) {
	folders, err := os.ReadDir(h.root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []HistoryEntry
	for _, folder := range folders {
		if folder.IsDir() {
			entries, readErr := survey(filepath.Join(h.root, folder.Name()), openSuffix)
			all, err = append(all, entries...), errors.Join(err, readErr)
			for _, e := range entries {
				err = errors.Join(err, e.Problem)
			}
		}
	}
	all = slices.DeleteFunc(all, func(e HistoryEntry) bool { return e.Outcome != Unfinished })
	slices.SortStableFunc(all, func(a, b HistoryEntry) int { return a.Started.Compare(b.Started) })
	return all, err
}

// Forget removes the history of a project that no longer exists.
func (h History) Forget(envID, projectID string) error {
	return os.RemoveAll(h.folder(envID, projectID))
}

// survey reads entries, and says of each open one whether it is running.
func survey(folder, suffix string) (entries []HistoryEntry, err error) {
	var running bool
	err = lockIn(folder).Observe(func(claimed bool) error {
		running = claimed
		entries, err = readFolder(folder, suffix)
		return err
	})
	for i := range entries {
		switch e := &entries[i]; {
		case e.Outcome != "":
		case running && i == len(entries)-1:
			e.Outcome = Running
		default:
			e.Outcome = Unfinished
		}
	}
	return entries, err
}

func readFolder(folder, suffix string) ([]HistoryEntry, error) {
	files, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []HistoryEntry
	for _, file := range files {
		number, isEntry := numberOf(file.Name())
		if !isEntry || !strings.HasSuffix(file.Name(), suffix) {
			continue
		}
		entry, readErr := state.Load[HistoryEntry](filepath.Join(folder, file.Name()), historyVersion)
		if readErr == nil {
			entries = append(entries, entry)
		} else if !errors.Is(readErr, fs.ErrNotExist) { // It was closed or dropped just now.
			entries = append(entries, HistoryEntry{Number: number, Outcome: Unreadable, Problem: readErr})
		}
	}
	slices.SortFunc(entries, func(a, b HistoryEntry) int { return cmp.Compare(a.Number, b.Number) })
	return entries, err
}

func numberOf(name string) (int, bool) {
	digits, rest, _ := strings.Cut(name, ".")
	number, err := strconv.Atoi(digits)
	return number, err == nil && ("."+rest == openSuffix || "."+rest == closedSuffix)
}
