// Command rarcane lets AI agents and scripts run a Docker homelab through
// Arcane, within the limits that its operator sets.
package main

import (
	"os"

	"github.com/rarcane-go/rarcane/cmd/internal/cli"
)

// version is stamped by a release build, with -ldflags "-X main.version=…".
var version string

func main() { os.Exit(cli.Main(version)) }
