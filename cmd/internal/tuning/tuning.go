// Package tuning fits Go's runtime to `rarcane mcp`, which a client starts and
// waits for. It imports next to nothing, so that it is initialised before the
// libraries that allocate as they start. The operator's own GOGC and GOMAXPROCS win.
package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
)

// gcPercent puts the first collection at 6 MiB, in place of 4. A start allocates
// between the two, and a collection would add a fifth to its cost.
const gcPercent = 150

func init() {
	if len(os.Args) > 1 && os.Args[1] == "mcp" && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// ForOneClient returns the file from which to read the client's messages.
//
// A call passes through several goroutines, and with one client it gains nothing to
// wake a thread for each. But a single thread must not block in a read: all else would
// wait up to 20 ms for the runtime to notice. So the two are set together, or not at all.
func ForOneClient() *os.File {
	if !isOwnStream(os.Stdin, os.Stdout, os.Stderr) || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	return os.NewFile(uintptr(syscall.Stdin), os.Stdin.Name())
}

// isOwnStream reports whether in is a pipe or a socket that is none of the outputs. A terminal,
// or the one socket that socat gives, would stop blocking for writes too, and lose them.
func isOwnStream(in *os.File, outputs ...*os.File) bool {
	input, err := in.Stat()
	if err != nil || input.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return false
	}
	for _, out := range outputs {
		if output, err := out.Stat(); err != nil || os.SameFile(input, output) {
			return false
		}
	}
	return true
}
