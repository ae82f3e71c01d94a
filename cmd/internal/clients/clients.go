// Package clients knows how each MCP client is told about a server.
package clients

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
)

// ServerName is rarcane's name in every client's file.
const ServerName = "rarcane"

// A Server is reached at URL if that is set, else by running Command.
type Server struct {
	Command []string
	Env     map[string]string
	URL     string
	// TokenVariable names the variable from which the client takes its bearer
	// token, so that no file holds it. It is empty where people sign in.
	TokenVariable string
}

// A Client is a program that can call rarcane.
type Client struct {
	Name string
	// Stdio and HTTP are the transports that its file can describe.
	Stdio, HTTP bool

	// section is the key under which a JSON file lists servers, and is empty
	// for a client whose file is TOML.
	section string
	// reference spells a variable's name so that the client expands it.
	reference string
	file      func(home string) string
}

// All lists the clients.
var All = []Client{
	{Name: "claude-code", Stdio: true, HTTP: true, section: "mcpServers", reference: "${%s}", file: func(home string) string {
		return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json")
	}},
	{Name: "claude-desktop", Stdio: true, section: "mcpServers", file: inConfigDir("Claude/claude_desktop_config.json")},
	{Name: "codex", Stdio: true, HTTP: true, file: func(home string) string {
		return filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml")
	}},
	{Name: "cursor", Stdio: true, HTTP: true, section: "mcpServers", reference: "${env:%s}", file: func(home string) string {
		return filepath.Join(home, ".cursor/mcp.json")
	}},
	{Name: "vscode", Stdio: true, HTTP: true, section: "servers", reference: "${env:%s}", file: inConfigDir("Code/User/mcp.json")},
	{Name: "opencode", Stdio: true, HTTP: true, section: "mcp", reference: "{env:%s}", file: func(home string) string {
		file := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opencode/opencode.json")
		if _, err := os.Stat(file + "c"); err == nil {
			return file + "c"
		}
		return file
	}},
	{Name: "labby", HTTP: true, file: func(string) string { return "Labby's config.toml" }},
}

func inConfigDir(name string) func(string) string {
	return func(home string) string {
		dir, _ := os.UserConfigDir() // It fails only without a home, which File has found.
		return filepath.Join(cmp.Or(dir, home), name)
	}
}

// Find returns the client of that name.
func Find(name string) (Client, bool) {
	i := slices.IndexFunc(All, func(c Client) bool { return c.Name == name })
	if i < 0 {
		return Client{}, false
	}
	return All[i], true
}

// File is where the client keeps this user's servers.
func (c Client) File() (string, error) {
	home, err := os.UserHomeDir()
	return c.file(home), err
}

// IsJSON reports whether Merge can edit the client's file.
func (c Client) IsJSON() bool { return c.section != "" }

// An entry has the fields of every client's format.
type entry struct {
	Name        string            `json:"-" toml:"name,omitempty"`
	Type        string            `json:"type,omitempty" toml:"-"`
	Command     any               `json:"command,omitempty" toml:"command,omitempty"`
	Args        []string          `json:"args,omitempty" toml:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty" toml:"env,inline,omitempty"`
	Environment map[string]string `json:"environment,omitempty" toml:"-"`
	URL         string            `json:"url,omitempty" toml:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty" toml:"-"`
	OAuth       *bool             `json:"oauth,omitempty" toml:"-"`
	CodexToken  string            `json:"-" toml:"bearer_token_env_var,omitempty"`
	LabbyToken  string            `json:"-" toml:"bearer_token_env,omitempty"`
}

func (c Client) entry(s Server) entry {
	e := entry{Type: "http", URL: s.URL}
	if s.URL == "" {
		e = entry{Type: "stdio", Command: s.Command[0], Args: s.Command[1:], Env: s.Env}
	} else if s.TokenVariable != "" && c.IsJSON() {
		e.Headers = map[string]string{"Authorization": "Bearer " + fmt.Sprintf(c.reference, s.TokenVariable)}
	}
	switch c.Name {
	case "claude-desktop":
		e.Type = ""
	case "cursor":
		if s.URL != "" {
			e.Type = ""
		}
	case "codex":
		e.CodexToken = s.TokenVariable
	case "labby":
		e.Name, e.LabbyToken = ServerName, s.TokenVariable
	case "opencode":
		if e.Type = "remote"; s.URL == "" {
			e = entry{Type: "local", Command: s.Command, Environment: s.Env}
		} else if s.TokenVariable != "" {
			e.OAuth = new(false)
		}
	}
	return e
}

// Snippet returns the text that tells the client about the server.
func (c Client) Snippet(s Server) (string, error) {
	if c.IsJSON() {
		doc, err := json.Marshal(map[string]map[string]entry{c.section: {ServerName: c.entry(s)}},
			json.Deterministic(true), jsontext.WithIndent("  "))
		return string(doc) + "\n", err
	}
	header := "[mcp_servers." + ServerName + "]\n"
	if c.Name == "labby" {
		header = "[[upstream]]\n"
	}
	body, err := toml.Marshal(c.entry(s))
	return header + string(body), err
}

var errNotObject = errors.New("it does not hold a JSON object where servers are listed")
