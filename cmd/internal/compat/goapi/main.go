// Command goapi prints each change between two checkouts that can break a Go
// program, and exits with 1 if there is one.
//
//	goapi OLD NEW
//
// The judge is apidiff. Its own command calls a type that moved to another
// package changed, even when an alias keeps the old name, and then looks at none
// of its fields. This one follows the alias and compares the two types.
package main

import (
	"fmt"
	"go/types"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	if log.SetFlags(0); len(os.Args) != 3 {
		log.Fatal("usage: goapi OLD NEW")
	}
	if breaks := compare(load(os.Args[1]), load(os.Args[2])); breaks != nil {
		log.Fatal(strings.Join(breaks, "\n"))
	}
}

// load returns the packages of the module in dir, by import path.
func load(dir string) map[string]*types.Package {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, "./...")
	if err != nil || packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		log.Fatalf("cannot load the packages in %s: %v", dir, err)
	}
	byPath := map[string]*types.Package{}
	for _, pkg := range loaded {
		byPath[pkg.PkgPath] = pkg.Types
	}
	return byPath
}

// A move is a released type that is now an alias of one in another package.
type move struct {
	from *types.TypeName
	to   *types.Named
}

func compare(before, after map[string]*types.Package) (breaks []string) {
	var public []string
	var moves []move
	for _, path := range slices.Sorted(maps.Keys(before)) {
		switch {
		case before[path].Name() == "main", strings.Contains(path+"/", "/internal/"):
		case after[path] == nil:
			breaks = append(breaks, path+": removed")
		default:
			public, moves = append(public, path), append(moves, movedTypes(before[path], after[path])...)
		}
	}
	report := func(old, current *types.Package, concerns func(message string) bool) {
		for _, change := range apidiff.Changes(old, current).Changes {
			if !change.Compatible && concerns(change.Message) && !onlyMoved(change.Message, old, current, moves) {
				breaks = append(breaks, old.Path()+": "+change.Message)
			}
		}
	}
	for _, path := range public {
		report(before[path], after[path], func(string) bool { return true })
	}
	for _, m := range moves {
		name, home := m.from.Name(), after[m.to.Obj().Pkg().Path()]
		if home == nil || m.to.Obj().Name() != name {
			breaks = append(breaks, fmt.Sprintf("%s: became %s, which cannot be compared; keep its name, and keep it in this module", m.from.Type(), m.to))
			continue
		}
		report(m.from.Pkg(), home, regexp.MustCompile(`^(\(\*)?`+name+`\)?[.:]`).MatchString)
	}
	return breaks
}

func movedTypes(old, current *types.Package) (moves []move) {
	for _, name := range old.Scope().Names() {
		from, isType := old.Scope().Lookup(name).(*types.TypeName)
		alias, stillType := current.Scope().Lookup(name).(*types.TypeName)
		if !isType || !stillType || !from.Exported() || from.IsAlias() {
			continue
		}
		if to, ok := types.Unalias(alias.Type()).(*types.Named); ok && to.Obj().Pkg() != current {
			moves = append(moves, move{from, to})
		}
	}
	return moves
}

// onlyMoved reports whether a message reads "changed from A to B", where A and
// B differ only in the packages of the types that moved.
func onlyMoved(message string, old, current *types.Package, moves []move) bool {
	_, change, _ := strings.Cut(message, "changed from ")
	was, is, found := strings.Cut(change, " to ")
	if !found {
		return false
	}
	// apidiff leaves out the package of a type that is declared in the one compared.
	local := strings.NewReplacer(old.Path()+".", "", current.Path()+".", "")
	unqualified := func(text string) string {
		for _, m := range moves {
			for _, name := range []types.Type{m.from.Type(), m.to} {
				text = regexp.MustCompile(regexp.QuoteMeta(name.String())+`\b`).ReplaceAllString(text, m.from.Name())
			}
		}
		return local.Replace(text)
	}
	// Two types that read the same without any move differ in a way that the message does not show.
	return unqualified(was) == unqualified(is) && slices.ContainsFunc(moves, func(m move) bool { return strings.Contains(was, m.from.Name()) })
}
