// Package scenario holds the tests that drive the built binary over MCP, and
// check each write's effect on the host behind Arcane.
//
// The same scenarios run against the simulator in each dialect and, with the
// build tag live, against a real Arcane. There they share one host, in order,
// so each leaves the homelab that package arcanetest describes fit for the next.
package scenario
