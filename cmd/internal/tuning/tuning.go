// Package tuning fits Go's runtime, when it is imported, to `rarcane mcp`, which a client
// starts and waits for. It imports next to nothing, so that it runs before the
// libraries that allocate as they start. The operator's own GOGC and GOMAXPROCS win.
package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
)

// gcPercent puts the first collection at 6 MiB, in place of 4. A start allocates
// between the two, and a collection would add a fifth to its cost.
const gcPercent = 150

func init() {
	if len(os.Args) < 2 || os.Args[1] != "mcp" {
		return
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// A call passes through several goroutines. With one client, waking a thread for each gains nothing.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
}
