package compose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Arcane fills a variable that a project does not define from its own process
// environment (version 1) and from the operator's global variables. That is
// host access in two cases: the variable is one of Arcane's secrets, or it may
// steer a setting that decides what the project reaches.

var (
	arcaneSecrets = []string{"ADMIN_STATIC_API_KEY", "AGENT_TOKEN", "DATABASE_URL", "ENCRYPTION_KEY", "JWT_SECRET", "OIDC_CLIENT_SECRET"}
	// arcaneSettings and arcanePrefixes name the other variables of Arcane's process that hold a path or a switch.
	arcaneSettings = []string{
		"AGENT_MODE", "ALLOW_DOWNGRADE", "ANALYTICS_DISABLED", "DOCKER_CONFIG", "DOCKER_HOST", "GIT_WORK_DIR", "GPU_MONITORING_ENABLED", "HOME",
		"LD_LIBRARY_PATH", "LOG_JSON", "OLDPWD", "PATH", "PROJECTS_DIRECTORY", "PWD", "TEMPLATES_DIRECTORY", "UI_CONFIGURATION_DISABLED",
		"UPDATE_CHECK_DISABLED",
	}
	arcanePrefixes = []string{"ALLOW_CLI_", "ARCANE_", "EDGE_", "OIDC_", "TLS_", "XDG_"}

	// inertSettings are those of a service that reach nothing on the host, whatever their value.
	inertSettings = []string{
		"command", "container_name", "cpu_shares", "cpus", "depends_on", "deploy", "dns", "dns_search", "domainname", "entrypoint", "environment",
		"expose", "extra_hosts", "group_add", "healthcheck", "hostname", "image", "labels", "logging", "mac_address", "mem_limit", "mem_reservation",
		"memswap_limit", "networks", "platform", "ports", "profiles", "pull_policy", "restart", "scale", "shm_size", "stop_grace_period", "sysctls",
		"tmpfs", "ulimits", "user", "working_dir",
	}
)

// A reference is one use of a variable.
type reference struct {
	name     string
	operator string // "-" before a default, "+" before what stands for a set variable, "?" before a message, or none
	braces   bool
	fallback string // the default, if that is one plain word
}

var referencePattern = regexp.MustCompile(`\$(\{?)([A-Za-z_]\w*)(?::?([-+?])(?:([\w.]+)\})?)?`)

// referencesIn lists every variable in raw, also those in a branch that our own values would not take.
func referencesIn(raw string) (refs []reference) {
	if !strings.Contains(raw, "$") {
		return nil
	}
	for _, match := range referencePattern.FindAllStringSubmatch(strings.ReplaceAll(raw, "$$", " "), -1) {
		ref := reference{name: match[2], braces: match[1] != ""}
		if ref.braces {
			ref.operator = match[3]
		}
		if ref.operator == "-" {
			ref.fallback = match[4]
		}
		refs = append(refs, ref)
	}
	return refs
}

func (r reference) isSecret() bool { return slices.Contains(arcaneSecrets, r.name) }

func (r reference) isArcanes() bool {
	return slices.Contains(arcaneSecrets, strings.TrimRight(strings.TrimSuffix(r.name, "FILE"), "_")) || slices.Contains(arcaneSettings, r.name) ||
		slices.ContainsFunc(arcanePrefixes, func(prefix string) bool { return strings.HasPrefix(r.name, prefix) })
}

// steers reports whether the value of a variable that the project does not define
// is up to Arcane. A default is taken at its word, unless Arcane has that variable.
func (r reference) steers() bool { return r.operator != "-" || r.isArcanes() }

// isInert reports whether the value at path reaches nothing on the host, whatever it is.
func isInert(path []string) bool {
	service, setting := locate(path)
	switch {
	case service != "":
		return slices.Contains(inertSettings, setting) || holdsVariables(path) || holdsVariables(path[:len(path)-1])
	case len(path) > 2:
		return slices.Contains([]string{"content", "environment", "ipam", "labels"}, path[2]) || path[0] == "volumes" && path[2] == "name"
	}
	return path[0] == "name"
}

// An outsideRef is a key of an env file whose value may come from Arcane.
type outsideRef struct {
	key string
	reference
}

// secretFindings returns a finding for each key of the named env file that takes one of Arcane's secrets.
func secretFindings(file string, refs []outsideRef) (found []Finding) {
	for _, ref := range refs {
		if ref.isSecret() {
			found = append(found, finding("", strings.TrimSpace(file+" "+ref.key), "takes a variable from Arcane's own environment", ref.name))
		}
	}
	return found
}

// The limits of one value. compose-go reads the rest of a value again for each of its variables.
const (
	maxReferences = 200
	maxNesting    = 10
)

// checkReferences refuses a value that would take long to interpolate.
func checkReferences(raw string) error {
	depth, count := 0, 0
	for i := 0; i < len(raw); i++ {
		switch {
		case strings.HasPrefix(raw[i:], "$$"):
			i++
		case strings.HasPrefix(raw[i:], "${"):
			depth, count = depth+1, count+1
		case raw[i] == '}':
			depth = max(0, depth-1)
		}
		if depth > maxNesting {
			return fmt.Errorf("nests ${...} more than %d deep", maxNesting)
		} else if count > maxReferences {
			return fmt.Errorf("has more than %d variables in one value", maxReferences)
		}
	}
	return nil
}
