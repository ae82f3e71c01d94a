package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/rarcane-go/rarcane/cmd/internal/clients"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
)

func (a *app) connectCommand() *cobra.Command {
	var overHTTP, write bool
	var url, file string
	var names []string
	for _, client := range clients.All {
		names = append(names, client.Name)
	}
	command := &cobra.Command{
		Use:       "connect CLIENT",
		Short:     "Print the entry that connects an MCP client",
		Long:      "Print the entry that connects an MCP client: " + strings.Join(names, ", ") + ".\nThe client starts rarcane itself, over stdio, unless --http or --url is given.",
		Example:   "  rarcane connect claude-code --write\n  rarcane connect cursor --url https://box.lan:40110",
		ValidArgs: names,
		Args:      takes("CLIENT"),
		RunE: func(_ *cobra.Command, args []string) error {
			client, ok := clients.Find(args[0])
			if !ok {
				return usagef("%q is not a client that rarcane knows; use %s", args[0], strings.Join(names, ", "))
			}
			if overHTTP = overHTTP || url != "" || !client.Stdio; overHTTP && !client.HTTP {
				return usagef("%s's file takes only stdio servers; drop --http, or add the URL as a connector in its settings, which needs OAuth mode", client.Name)
			}
			if write && !client.IsJSON() {
				return usagef("--write edits only JSON files; drop it, and paste the entry into %s's file", client.Name)
			}
			s, err := config.Load(a.environ, config.Address)
			if err != nil {
				return err
			}
			server, err := a.describeServer(s, overHTTP, url)
			if err == nil && file == "" {
				file, err = client.File()
			}
			if err != nil {
				return err
			}
			if write {
				err = a.mergeInto(file, client, server)
			} else {
				err = a.printEntry(file, client, server)
			}
			if err == nil && server.TokenVariable != "" {
				program := "rarcane"
				if s.MeansService() {
					program = "sudo rarcane"
				}
				a.err.Say("The client takes its token from %s. Make one with:\n  %s token create %s --scopes read,write", server.TokenVariable, program, client.Name)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.BoolVar(&overHTTP, "http", false, "connect to the running daemon")
	flags.StringVar(&url, "url", "", "the daemon's `URL` as the client reaches it; implies --http")
	flags.BoolVar(&write, "write", false, "merge the entry into the client's JSON file, and leave a backup")
	flags.StringVar(&file, "file", "", "the client's `FILE`, in place of the one for this user")
	return command
}

func (a *app) describeServer(s *config.Settings, overHTTP bool, url string) (server clients.Server, err error) {
	if overHTTP {
		if !s.OAuth.Enabled() {
			server.TokenVariable = config.ClientTokenVariable
		}
		if url == "" {
			url = s.Listener.URL()
		}
		server.URL, err = daemonURL(url)
		server.URL += "/mcp"
		return server, err
	}
	// A desktop client has neither the shell's PATH nor its variables.
	self, err := os.Executable()
	if reach, _ := config.Load(a.environ, config.Arcane); reach.FromEnvironment(config.KeyVariable) || !reach.API.Key.IsSet() {
		a.err.Say("The client will not see this shell's variables, and the home has no key: run `rarcane init`.")
	}
	return clients.Server{Command: []string{self, "mcp"}, Env: map[string]string{config.HomeVariable: s.Home}}, err
}

func (a *app) printEntry(file string, client clients.Client, server clients.Server) error {
	snippet, err := client.Snippet(server)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(a.out, snippet); err != nil {
		return err
	}
	if client.IsJSON() {
		file += ", or run this again with --write"
	}
	a.err.Say("Add this to %s.", file)
	return nil
}

func (a *app) mergeInto(file string, client clients.Client, server clients.Server) error {
	// Dotfile managers link these files, and a rename would replace the link.
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	old, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before, err := config.Text(old)
	if err != nil {
		return err
	}
	after, err := client.Merge(before, server)
	if err != nil {
		return fmt.Errorf("%s was left as it is: %w; correct it, or drop --write and paste the entry", file, err)
	}
	if after == before {
		a.err.Say("%s already has this entry.", file)
		return nil
	}
	if len(old) > 0 {
		backup := file + time.Now().Format(".20060102-150405.000") + ".bak"
		if err := renameio.WriteFile(backup, old, 0o600); err != nil {
			return err
		}
		a.err.Say("Kept the old file as %s.", backup)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(file, []byte(after), 0o600); err != nil {
		return err
	}
	a.err.Say("Wrote %s. Restart %s to connect.", file, client.Name)
	return nil
}
