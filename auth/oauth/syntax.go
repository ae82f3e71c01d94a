package oauth

import (
	"regexp"
	"sync"
)

// syntax compiles a pattern on its first use. Counted repeats are slow to
// compile, and most runs of the binary sign nobody in.
func syntax(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
