package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rarcane-go/rarcane/arcane"
)

// minPrefix is the shortest id prefix that names a thing. Shorter ones are too
// often meant as names: "db" must not stop the container whose id starts so.
const minPrefix = 4

// An identifiable thing has an id and any number of names.
type identifiable interface {
	identity() (id string, names []string)
}

// pick returns the one item that ref names: by id, else by name, else by name
// in any case, else by id prefix. Several are a conflict that lists them, and
// none is not_found with the near misses.
func pick[T identifiable](kind, ref string, items []T) (T, error) {
	prefix := strings.TrimPrefix(ref, "sha256:")
	for _, matches := range []func(id string, names []string) bool{
		func(id string, _ []string) bool { return id == ref },
		func(_ string, names []string) bool { return slices.Contains(names, ref) },
		func(_ string, names []string) bool {
			// Docker's names differ by case alone, so there another case is another thing.
			return !slices.Contains([]string{"container", "volume", "network", "image"}, kind) &&
				slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, ref) })
		},
		func(id string, _ []string) bool {
			return len(prefix) >= minPrefix && strings.HasPrefix(strings.TrimPrefix(id, "sha256:"), prefix)
		},
	} {
		found := slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item.identity()) })
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return *new(T), ambiguous(kind, ref, found)
		}
	}
	return *new(T), missing(kind, ref, items)
}

func ambiguous[T identifiable](kind, ref string, found []T) error {
	var candidates []string
	for _, item := range found[:min(len(found), 10)] {
		id, names := item.identity()
		candidates = append(candidates, strings.TrimSpace(shortID(id)+" "+strings.Join(names, " ")))
	}
	slices.Sort(candidates)
	return arcane.Errorf(arcane.Conflict, "%q matches %d of kind %s", ref, len(found), kind).
		WithHint("Call again with one id of: %s.", strings.Join(candidates, ", ")).With("candidates", candidates)
}

func missing[T identifiable](kind, ref string, items []T) error {
	distance := map[string]int{}
	var near []string
	for _, item := range items {
		_, names := item.identity()
		for _, name := range names {
			a, b := strings.ToLower(name), strings.ToLower(ref)
			if d := levenshtein.ComputeDistance(a, b); d <= 2 || strings.Contains(a, b) {
				near, distance[name] = append(near, name), d
			}
		}
	}
	err := arcane.Errorf(arcane.NotFound, "there is no %s %q", kind, ref)
	if len(near) == 0 {
		if Named(kind+".list") == nil {
			return err.WithHint("List them to see what exists.")
		}
		return err.WithHint("Call %s.list to see what exists.", kind)
	}
	slices.SortFunc(near, func(a, b string) int { return cmp.Or(distance[a]-distance[b], strings.Compare(a, b)) })
	near = slices.Compact(near)
	near = near[:min(len(near), 5)]
	return err.WithHint("Did you mean: %s?", strings.Join(near, ", ")).With("nearMisses", near)
}

// shortID cuts a Docker id to the 12 digits that Docker shows, and leaves other ids whole.
func shortID(id string) string {
	if hex := strings.TrimPrefix(id, "sha256:"); len(hex) == 64 {
		return hex[:12]
	}
	return id
}

// pickRecord returns the record that ref names in a list.
func pickRecord[T identifiable](ctx context.Context, s *Session, kind, ref string, req arcane.Request) (record[T], error) {
	records, err := getRecords[T](ctx, s, req)
	if err != nil {
		return record[T]{}, err
	}
	candidates := make([]namedRecord[T], len(records))
	for i, r := range records {
		candidates[i] = namedRecord[T](r)
	}
	found, err := pick(kind, ref, candidates)
	return record[T](found), err
}

type namedRecord[T identifiable] record[T]

func (r namedRecord[T]) identity() (string, []string) { return r.value.identity() }

// distinct returns items in order, without repeats or zero values.
func distinct[T comparable](items []T) []T {
	seen := map[T]bool{*new(T): true}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// find returns the thing that ref names in a list.
func find[T identifiable](ctx context.Context, s *Session, kind, ref string, req arcane.Request) (T, error) {
	found, err := pickRecord[T](ctx, s, kind, ref, req)
	return found.value, err
}

// checkUnused refuses a name that one of items has, since Arcane would make a twin.
func checkUnused[T identifiable](kind, name string, items []T) error {
	for _, item := range items {
		if _, names := item.identity(); slices.Contains(names, name) {
			return arcane.Errorf(arcane.Conflict, "%s %q already exists", kind, name).WithHint("Choose another name, or use the one that exists.")
		}
	}
	return nil
}

// keep returns the items that match, and leaves items as it is.
func keep[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !match(item) })
}
