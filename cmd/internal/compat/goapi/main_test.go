package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestMovedTypesAreStillCompared(t *testing.T) {
	module := func(public, internal string) string {
		dir := t.TempDir()
		err := os.CopyFS(dir, fstest.MapFS{
			"go.mod":          {Data: []byte("module m\ngo 1.26\n")},
			"a/a.go":          {Data: []byte("package a\n" + public)},
			"user/user.go":    {Data: []byte("package user\nimport \"m/a\"\nfunc Use(*a.T) {}")},
			"internal/b/b.go": {Data: []byte("package b\n" + internal)},
		})
		if err != nil {
			t.Fatal(err)
		}
		return dir
	}
	const (
		declared = "type T struct{ Name string; Next *T }\nfunc (*T) Run(T) {}\n"
		find     = "func Find() *T { return nil }\n"
		aliased  = "import \"m/internal/b\"\ntype T = b.T\n"
	)
	release := load(module(declared+find, ""))
	for _, c := range []struct{ public, internal, want string }{
		{declared + find, "", ""},
		{aliased + find, declared, ""},
		{declared, "", "Find: removed"},
		{aliased + "func Find(int) *T { return nil }", declared, "Find: changed"},
		{aliased + find, strings.Replace(declared, "Name string;", "", 1), "T.Name: removed"},
		{aliased + find, strings.Replace(declared, "string", "Kind", 1) + "type Kind string", "T.Name: changed"},
		{aliased + find, strings.Replace(declared, "Run", "run", 1), "(*T).Run: removed"},
	} {
		got := strings.Join(compare(release, load(module(c.public, c.internal))), "\n")
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s\n%s\ngot %q, want %q", c.public, c.internal, got, c.want)
		}
	}
}
