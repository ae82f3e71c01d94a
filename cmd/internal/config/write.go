package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2"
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

// HomeModes are those of the home and of config.toml, which holds no secret.
// The service runs as another user, and must read both.
func (s *Settings) HomeModes() (dir, file fs.FileMode) {
	if s.Home == ServiceHome {
		return 0o755, 0o644
	}
	return 0o700, 0o600
}

// WriteHome saves Arcane's URL and key in the home.
func (s *Settings) WriteHome() error {
	file := filepath.Join(s.Home, ConfigName)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = []byte(Template), nil
	}
	if err != nil {
		return err
	}
	text, err := Text(data)
	if err == nil {
		text, err = WithArcane(text, s.API.URL)
	}
	if err != nil {
		return fmt.Errorf("%s was left as it is: %w; correct it or move it away", file, err)
	}
	dirMode, fileMode := s.HomeModes()
	if err := os.MkdirAll(s.Home, dirMode); err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(s.Home, KeyName), []byte(s.API.Key.Reveal()+"\n"), 0o600, renameio.WithStaticPermissions(0o600)); err != nil {
		return err
	}
	return renameio.WriteFile(file, []byte(text), fileMode, renameio.WithStaticPermissions(fileMode))
}
