package cmd_test

import (
	"go/build"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rarcane-go/rarcane/"

// layers run one way: each may import itself and those after it.
var layers = []string{"cmd", "server", "policy", "arcane", "auth"}

// narrower lists all that these packages may import from the module.
var narrower = map[string]*regexp.Regexp{
	"auth":              regexp.MustCompile(`^$`),
	"arcane":            regexp.MustCompile(`^auth$`),
	"arcane/mask":       regexp.MustCompile(`^arcane/internal/`),
	"arcane/compose":    regexp.MustCompile(`^arcane/internal/`),
	"arcane/arcanetest": regexp.MustCompile(`^arcane/arcanetest/`),
	"policy/audit":      regexp.MustCompile(`^$`),
}

// unshipped matches the packages that are never linked into rarcane.
var unshipped = regexp.MustCompile(`test(/|$)|^cmd/demo$|^cmd/internal/bench`)

func TestImportsRunOneWay(t *testing.T) {
	layer := func(path string) int { return slices.Index(layers, strings.Split(path, "/")[0]) }
	checked := 0
	for _, top := range layers {
		err := fs.WalkDir(os.DirFS(".."), top, func(dir string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() {
				return err
			}
			pkg, _ := build.ImportDir("../"+dir, 0) // A folder without Go files imports nothing.
			for _, path := range pkg.Imports {
				if path, ours := strings.CutPrefix(path, module); ours {
					checked++
					if layer(path) < layer(dir) || narrower[dir] != nil && !narrower[dir].MatchString(path) || unshipped.MatchString(path) && !unshipped.MatchString(dir) {
						t.Errorf("%s imports %s", dir, path)
					}
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if checked == 0 {
		t.Error("no import was found")
	}
}
