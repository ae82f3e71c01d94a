// Package scenario holds the tests that make calls as an agent would, and check
// each write's effect on the host behind Arcane. Package oracletest judges every write.
//
// The same scenarios run against the simulator in each dialect and, with the
// build tag live, through the built binary against a real Arcane. There they share
// one host, in order, so each leaves the homelab that package arcanetest describes
// fit for the next. docs/testing.md tells how to add one.
package scenario
