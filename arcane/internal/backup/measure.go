package backup

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/internal/helper"
	"github.com/rarcane-go/rarcane/arcane/internal/inventory"
	"github.com/rarcane-go/rarcane/arcane/internal/op"
)

// tar has no way to leave something out. So the shell function "with_files ACTION ROOT"
// calls ACTION with the entries of each folder in LEVELS, but for those in SKIPPED.
// Both are lists of paths from ROOT. "//" ends each path, since no clean one holds that.
const withFilesFunction = `with_files() {
	action=$1 root=$2 levels=$LEVELS
	set --
	while test -n "$levels"; do
		level=${levels%%//*} levels=${levels#*//}
		for entry in "$root/$level"/* "$root/$level"/.[!.]* "$root/$level"/..?*; do
			name=${entry#"$root"/}
			case //$SKIPPED in *"//$name//"*) continue ;; esac
			if test -e "$entry" || test -L "$entry"; then set -- "$@" "$name"; fi
		done
	done
	"$action" "$@"
}
`

// filesEnv returns LEVELS and SKIPPED for the project's files. The compose file
// and .env are skipped, since Arcane is given those itself.
func (d *Draft) filesEnv(skip func(*mount) bool) []string {
	levels, skipped := []string{"."}, []string{"./.env", "./" + d.st.ComposeName}
	for _, m := range op.Filter(d.mounts, func(m *mount) bool { return m.inProject() && m.Name != "." && skip(m) }) {
		skipped = append(skipped, m.Name)
		for above := path.Dir(m.Name); above != "."; above = path.Dir(above) {
			levels, skipped = append(levels, "./"+above), append(skipped, "./"+above)
		}
	}
	// A level that lies within something skipped is skipped whole.
	levels = op.Filter(op.Distinct(levels), func(level string) bool {
		for _, m := range d.mounts {
			if m.inProject() && m.Name != "." && skip(m) && helper.Within(level, m.Name) {
				return false
			}
		}
		return true
	})
	return []string{"LEVELS=" + strings.Join(levels, "//") + "//", "SKIPPED=" + strings.Join(skipped, "//") + "//"}
}

// The image has no du and no arithmetic. This prints a line with each argument's
// kind, and then the sizes of its first 50,000 entries, which the caller adds up.
// A tree with more is therefore measured short.
const measureScript = withFilesFunction + `sizes() {
	printf '%s ' $(stat -c %s "$@" 2>/dev/null)
	printf '\n'
}
measure() (
	set -f
	IFS='
'
	found=$(for top in "$@"; do find "$root/$top"; done | head -n 50000)
	set --
	for name in $found; do
		set -- "$@" "$name"
		case $# in 400) sizes "$@"; set -- ;; esac
	done
	case $# in 0) ;; *) sizes "$@" ;; esac
)
for each in "$@"; do
	root=/parts
	if test "$each" = files; then printf 'files\n'; with_files measure /parts/files
	elif test -d "/parts/$each"; then printf 'folder\n'; measure "$each"
	elif test -f "/parts/$each"; then printf 'file\n'; measure "$each"
	else printf 'other\n'
	fi
done`

// measure finds the kind and size of some mounts, with a helper that run makes.
func (d *Draft) measure(mounts []*mount, run func(helper.Job) ([]string, error)) error {
	if len(mounts) == 0 {
		return nil
	}
	// A read-only mount that no container has cannot be measured by itself, since it may not exist.
	notWithFiles := func(m *mount) bool { return m.inUse || !d.goesWithFiles(m) }
	job := helper.Job{Script: measureScript, Env: d.filesEnv(notWithFiles), Prints: true}
	for i, m := range mounts {
		name := strconv.Itoa(i)
		if m.Kind == ProjectFiles {
			name = "files"
		}
		job.Args, job.Mounts = append(job.Args, name), append(job.Mounts, helper.Mount{Source: m.source(d.folder), Target: "/parts/" + name})
	}
	lines, err := run(job)
	if err != nil {
		return err
	}
	found := readMeasures(lines)
	if len(found) != len(mounts) {
		return arcane.Errorf(arcane.UpstreamError, "a helper container measured %d of %d mounts", len(found), len(mounts)).WithHint("Call again.")
	}
	for i, m := range mounts {
		switch {
		case found[i].kind == "other":
			m.leftOut = isSocket
		case m.isPath():
			m.Kind = Kind(found[i].kind)
		}
		d.setSize(m, found[i].size)
	}
	// tar refuses to pack nothing. The compose file and .env are saved without it.
	hasMountedFiles := slices.ContainsFunc(d.mounts, func(m *mount) bool { return m.Name != "." && m.inUse && d.goesWithFiles(m) })
	if mounts[0].Kind == ProjectFiles && found[0].entries == 0 && !hasMountedFiles {
		mounts[0].leftOut = isAbsent
	}
	return nil
}

type measurement struct {
	kind    string
	entries int
	size    int64
}

func readMeasures(lines []string) (found []measurement) {
	for _, line := range lines {
		for word := range strings.FieldsSeq(line) {
			if size, err := strconv.ParseInt(word, 10, 64); err == nil && len(found) > 0 {
				last := &found[len(found)-1]
				last.entries, last.size = last.entries+1, last.size+size
			} else if line == "files" || line == "folder" || line == "file" || line == "other" {
				found = append(found, measurement{kind: line})
			}
		}
	}
	return found
}

// Measure sizes, for a preview, the folders that containers mount. It leaves the
// rest until the set is taken, because Docker makes a folder that it is asked to
// mount and cannot find. It refuses a set that the disk has no room for.
func (d *Draft) Measure(ctx context.Context) error {
	s := d.st.Session
	if s.Look != nil && d.pulls == nil {
		due := op.Filter(d.mounts, func(m *mount) bool { return m.leftOut == "" && m.inUse && !m.measured })
		if err := d.measure(due, func(job helper.Job) ([]string, error) { return helper.Look(ctx, s, d.st.Name, job) }); err != nil {
			return err
		}
	}
	return d.checkRoom(ctx)
}

func (d *Draft) checkRoom(ctx context.Context) error {
	if d.free == nil {
		d.free = new(FreeSpace(ctx, d.st.Session))
	}
	return CheckRoom(d.Parts(), *d.free)
}

// FreeSpace returns the bytes that are free on the disk that Arcane watches, or -1 if it does not say.
func FreeSpace(ctx context.Context, s *op.Session) int64 {
	usage, err := inventory.ReadHostUsage(ctx, s)
	if err != nil || usage.DiskSize == 0 {
		return -1
	}
	return int64(usage.DiskSize - min(usage.DiskUsed, usage.DiskSize))
}

// headroom is what a backup leaves free, so that it does not starve the services.
const headroom = 256 << 20

// CheckRoom refuses parts that would not fit, were they not compressed at all.
// Where the room is not known, a full disk fails the copy instead.
func CheckRoom(parts []Part, free int64) error {
	var size int64
	for _, part := range parts {
		size += part.Size
	}
	if free < 0 || size+headroom <= free {
		return nil
	}
	text := func(bytes int64) string { return units.BytesSize(float64(bytes)) }
	return arcane.Errorf(arcane.Conflict, "the disk lacks room: the data is %s, and only %s is free, of which %s must stay so", text(size), text(free), text(headroom)).
		WithHint("Free some space with project.delete-backup or system.prune, or leave a mount out of project.backup with params.exclude.")
}

// mountPoint is where a helper has the part with this number.
func mountPoint(part int) string { return fmt.Sprintf("/parts/%d", part) }
