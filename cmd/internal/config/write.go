package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// KeyName is the file in the home in which init keeps Arcane's key.
const KeyName = "api-key"

// Template is a new config.toml. It sets nothing.
const Template = `# rarcane's settings. docs/settings.md lists them all.
version = ` + formatVersion + `

[rarcane]
# default_env = "default"
# read_only = true

[mcp]
# To serve the LAN:
# host = "0.0.0.0"
# allowed_hosts = ["box.lan"]
`

var (
	arcaneKeys  = regexp.MustCompile(`(?m)^[ \t]*api_(url|key|key_file)[ \t]*=.*\n?`)
	arcaneTable = regexp.MustCompile(`(?m)^[ \t]*\[[ \t]*rarcane[ \t]*\].*\n`)
)

// WithArcane returns the text of a config.toml that names Arcane's URL and the
// key in KeyName. Every other line is kept.
func WithArcane(text, url string) (string, error) {
	lines, err := toml.Marshal(struct {
		URL     string `toml:"api_url"`
		KeyFile string `toml:"api_key_file"`
	}{url, KeyName})
	if err != nil {
		return "", err
	}
	text = strings.TrimRight(arcaneKeys.ReplaceAllString(text, ""), "\n") + "\n"
	if !arcaneTable.MatchString(text) {
		text += "\n[rarcane]\n"
	}
	at := arcaneTable.FindStringIndex(text)[1]
	text = text[:at] + string(lines) + text[at:]
	if toml.Unmarshal([]byte(text), new(map[string]any)) != nil {
		return "", errors.New("the result would not be valid TOML")
	}
	return text, nil
}
