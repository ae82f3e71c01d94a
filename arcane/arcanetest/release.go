package arcanetest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rarcane-go/rarcane/arcane/arcanetest/internal/docker"
)

// isAtLeast reports whether the version that the server reports is a release such as "2.4", or a later one.
func (s *Server) isAtLeast(release string) bool {
	numbers := func(version string) []int {
		parts := make([]int, 3)
		release, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), "-")
		for i, part := range strings.SplitN(release, ".", len(parts)) {
			parts[i], _ = strconv.Atoi(part)
		}
		return parts
	}
	return slices.Compare(numbers(s.version), numbers(release)) >= 0
}

func (s *Server) loadRules() docker.Rules {
	return docker.Rules{DeclaredNameWins: s.isAtLeast("2.3.2"), Overrides: s.isAtLeast("2.4"), EnvChooses: s.isAtLeast("2.9")}
}

// SetPullPolicy changes Arcane's setting for when a deploy pulls images: missing, always or never.
func (s *Server) SetPullPolicy(policy string) {
	defer s.lock()()
	s.pullPolicy = policy
}

// LockEnvFile takes away Arcane's permission to read the .env file of a local project.
// From 2.4 on it then shows the file as empty, and skips writing it.
func (s *Server) LockEnvFile(name string) {
	defer s.lock()()
	docker.Find(s.hosts[0].projects, func(p *project) bool { return p.name == name }).envLocked = true
}

// SetSyncMode sets the mode of a local sync. In mode backup, which Arcane 3 has, it pushes the project to Git.
func (s *Server) SetSyncMode(name, mode string) {
	defer s.lock()()
	docker.Find(s.hosts[0].syncs, func(g *gitSync) bool { return g.name == name }).mode = mode
}
