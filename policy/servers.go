package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/arcane/catalog"
	"github.com/rarcane-go/rarcane/auth"
)

// A Server is an Arcane beside the first.
type Server struct {
	// Name must pass CheckServerName.
	Name   string
	Arcane *arcane.Client
}

var serverName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,31}$`) })

// CheckServerName returns why a server cannot have a name, or nil.
func CheckServerName(name string) error {
	switch {
	case !serverName().MatchString(name):
		return errors.New("a server's name is up to 32 lower-case letters, digits, - and _")
	case name == catalog.FirstServer || name == "all":
		return fmt.Errorf("a server cannot be named %s, which calls give a meaning", name)
	}
	return nil
}

// How long a call that covers every server waits for one of them to list its
// environments. One that has just failed gets the shorter wait for downFor, so
// that a site which has gone dark does not slow each such call.
const (
	rosterWait     = 5 * time.Second
	downRosterWait = 500 * time.Millisecond
	downFor        = 30 * time.Second
)

// A server is one Arcane, and what the engine remembers of it.
type server struct {
	// name is empty for the first server.
	name   string
	client *arcane.Client

	mu sync.Mutex
	// envs is the list of environments as it was at the time listed.
	envs      []catalog.Environment
	listed    time.Time
	forgotten time.Time
	// failed is when a roster last failed after its full wait. An answer clears it.
	failed time.Time
}

func newServers(cfg Config) ([]*server, error) {
	servers := []*server{{client: cfg.Arcane}}
	for _, each := range cfg.Servers {
		if err := CheckServerName(each.Name); err != nil {
			return nil, err
		}
		if each.Arcane == nil || slices.ContainsFunc(servers, func(other *server) bool { return other.name == each.Name }) {
			return nil, fmt.Errorf("server %s is given twice, or without a client", each.Name)
		}
		servers = append(servers, &server{name: each.Name, client: each.Arcane})
	}
	return servers, nil
}

// Servers returns the names of the servers, or nothing when there is only one.
func (e *Engine) Servers() (names []string) {
	for _, each := range e.servers {
		if e.isFleet() {
			names = append(names, each.publicName())
		}
	}
	return names
}

func (e *Engine) isFleet() bool { return len(e.servers) > 1 }

func (sv *server) publicName() string { return cmp.Or(sv.name, catalog.FirstServer) }

// serverNamed returns the server that callers know by a name, or nil.
func (e *Engine) serverNamed(name string) *server {
	for _, each := range e.servers {
		if strings.EqualFold(each.publicName(), name) {
			return each
		}
	}
	return nil
}

// splitRef takes the server's name off an envId. If it starts with none, the
// server is nil and the whole is an environment's name, which may hold a slash.
func (e *Engine) splitRef(ref string) (*server, string) {
	if name, rest, qualified := strings.Cut(ref, "/"); qualified && e.isFleet() {
		if named := e.serverNamed(name); named != nil {
			return named, rest
		}
	}
	return nil, ref
}

const environmentsTTL = 30 * time.Second

// recentEnvironments returns the list if it is fresh, so that a read in a named
// environment costs one request. Writes never use it.
func (sv *server) recentEnvironments() []catalog.Environment {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	if time.Since(sv.listed) > environmentsTTL || !sv.listed.After(sv.forgotten) {
		return nil
	}
	return sv.envs
}

func (sv *server) forgetEnvironments() {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	sv.forgotten = time.Now()
}

func (sv *server) fetchEnvironments(ctx context.Context) ([]catalog.Environment, error) {
	asked := time.Now()
	envs, err := catalog.Environments(ctx, sv.client)
	if err != nil {
		return nil, err
	}
	for i := range envs {
		envs[i].Server = sv.name
	}
	sv.mu.Lock()
	defer sv.mu.Unlock()
	sv.envs, sv.listed, sv.failed = envs, asked, time.Time{}
	return envs, nil
}

// roster is fetchEnvironments with a short wait. With an error it returns the last list.
func (sv *server) roster(ctx context.Context) ([]catalog.Environment, error) {
	sv.mu.Lock()
	wasDown := time.Since(sv.failed) < downFor
	sv.mu.Unlock()

	// Patience leaves out the time in our own queue. But a silent server keeps that
	// queue from moving, so there is a plain limit too.
	limit := 2 * rosterWait
	if wasDown {
		limit = downRosterWait
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	impatient, stop := arcane.WithPatience(limited, rosterWait)
	defer stop()
	envs, err := sv.fetchEnvironments(impatient)
	if err == nil {
		return envs, nil
	}
	sv.mu.Lock()
	defer sv.mu.Unlock()
	if !wasDown && ctx.Err() == nil && impatient.Err() != nil {
		sv.failed = time.Now()
	}
	return sv.envs, sv.explain(arcane.AsError(err))
}

// explain points a failure at the server's own settings.
func (sv *server) explain(failure *arcane.Error) *arcane.Error {
	if sv == nil || sv.name == "" {
		return failure
	}
	out := *failure
	out.Message, out.Hint = RephraseFor(sv.name, out.Message), RephraseFor(sv.name, out.Hint)
	return &out
}

// RephraseFor rewrites advice that names the first server's settings so that it
// names those of another. An empty name leaves it as it is.
func RephraseFor(server, advice string) string {
	if server == "" {
		return advice
	}
	table := "servers." + server
	return strings.NewReplacer(
		"RARCANE_API_URL", table+".api_url", "RARCANE_API_KEY_FILE", table+".api_key_file", "RARCANE_API_KEY", table+".api_key_file",
		"RARCANE_API_CA_FILE", table+".api_ca_file", "RARCANE_API_HEADERS_FILE", table+".api_headers_file",
		"rarcane init --force", "rarcane init --server "+server+" --force",
	).Replace(advice)
}

// arcaneSecrets returns the keys and header values of every server.
func (e *Engine) arcaneSecrets() (secrets []auth.Secret) {
	for _, each := range e.servers {
		if each.client != nil {
			secrets = append(secrets, each.client.Secrets()...)
		}
	}
	return secrets
}
