package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/cmd/internal/doctor"
)

type initOptions struct {
	url, keyFile, scopes string
	force                bool
}

func (a *app) initCommand() *cobra.Command {
	var o initOptions
	command := &cobra.Command{
		Use:   "init",
		Short: "Connect to Arcane, write the home and make a token",
		Long: "Ask for Arcane's URL and key, verify them, write the home and make a token, which is all that goes to stdout.\n" +
			"Without a terminal, both come from the flags, or else from the environment.",
		Example: "  rarcane init\n  rarcane init --url http://localhost:3552 --key-file - < key.txt",
		Args:    takes(),
		RunE:    func(command *cobra.Command, _ []string) error { return a.initHome(command.Context(), o) },
	}
	flags := command.Flags()
	flags.StringVar(&o.url, "url", "", "Arcane's `URL`")
	flags.StringVar(&o.keyFile, "key-file", "", "a `FILE` with Arcane's API key, or - for stdin")
	flags.StringVar(&o.scopes, "scopes", "read", "the first token's `SCOPES`")
	flags.BoolVar(&o.force, "force", false, "replace the URL and key that the home already has")
	return command
}

func (a *app) initHome(ctx context.Context, o initOptions) error {
	scopes, err := parseScopes(o.scopes)
	if err != nil {
		return err
	}
	s, err := a.homeOwner()
	if err != nil {
		return err
	}
	saved, _ := config.Load([]string{config.HomeVariable + "=" + s.Home}, config.Arcane)
	_, noKeyFile := os.Lstat(filepath.Join(s.Home, config.KeyName))
	if (saved.API.Key.IsSet() || noKeyFile == nil) && !o.force {
		return fmt.Errorf("%s already has a key; check it with `rarcane doctor`, or replace it with `rarcane init --force`", s.Home)
	}
	if err := a.reachArcane(ctx, &s.API, o); err != nil {
		return err
	}
	if err := s.WriteHome(); err != nil {
		return err
	}
	a.err.Say("Wrote %s and %s in %s.", config.ConfigName, config.KeyName, s.Home)
	if now, _ := config.Load(a.environ, config.Arcane); now.API.URL != s.API.URL || now.API.Key.Reveal() != s.API.Key.Reveal() {
		a.warn([]config.Problem{{Setting: config.URLVariable + ", " + config.KeyVariable, Message: "the environment or .env overrides what was written", Fix: "unset them there"}})
	}
	if err := a.firstToken(s, scopes); err != nil {
		return err
	}
	next := nextForUser
	if s.Home == config.ServiceHome {
		next = nextForService
	}
	a.err.Say(next, s.Listener.URL())
	return nil
}

const (
	nextForUser = `
Next:
  rarcane container list               try it
  rarcane connect claude-code --write  connect a client on this machine
  rarcane serve                        serve %s/mcp`
	nextForService = `
Next:
  sudo systemctl enable --now rarcane  serve %s/mcp
  sudo rarcane container list          try it
  rarcane connect claude-code --http   connect a client to the service`
)

// reachArcane fills in a URL and a key that work. A person may try again.
func (a *app) reachArcane(ctx context.Context, api *arcane.Config, o initOptions) error {
	obtain := func(ask bool, prompt, verify func() error) error {
		for {
			if ask {
				if err := prompt(); err != nil {
					return err
				}
			}
			err := verify()
			if err == nil || !ask {
				return err
			}
			a.complain(err)
		}
	}

	api.URL = cmp.Or(o.url, api.URL)
	err := obtain(o.url == "" && a.canAsk(), func() error {
		usual := cmp.Or(api.URL, "http://localhost:3552")
		answer, err := a.ask(ctx, "Arcane's URL ["+usual+"]:")
		api.URL = cmp.Or(answer, usual)
		return err
	}, func() error { return a.verifyURL(ctx, api) })
	if err != nil {
		return err
	}

	if o.keyFile != "" {
		if api.Key, err = a.readSecret("--key-file", o.keyFile); err != nil {
			return err
		}
	}
	known := api.Key
	return obtain(o.keyFile == "" && a.canAsk(), func() error {
		question := "API key, from Settings > API Keys in Arcane (not shown):"
		if known.IsSet() {
			question = "API key (not shown; Enter keeps the one that is set):"
		}
		answer, err := a.askSecret(ctx, question)
		api.Key = auth.NewSecret(cmp.Or(config.Unquote(answer), known.Reveal()))
		return err
	}, func() error { return verifyKey(ctx, *api) })
}

func (a *app) verifyURL(ctx context.Context, api *arcane.Config) error {
	if api.URL == "" {
		return usagef("there is no terminal to ask on; give Arcane's address with --url")
	}
	url, err := config.BaseURL(api.URL)
	if err != nil {
		api.URL = ""
		return usagef("Arcane's URL %v", err)
	}
	api.URL = url
	client, err := arcane.New(*api)
	if err != nil {
		return err
	}
	defer client.Close()
	version, err := client.Detect(ctx)
	if err == nil {
		a.err.Say("Found Arcane %s.", version.Name)
	} else if arcane.Is(err, arcane.ConnectionFailed) {
		return arcane.AsError(err).WithHint("Give the address at which this machine reaches Arcane. A private CA goes in RARCANE_API_CA_FILE.")
	}
	return err
}

func verifyKey(ctx context.Context, api arcane.Config) error {
	if key := api.Key.Reveal(); key == "" || strings.ContainsAny(key, " \t\r\n") {
		return usagef("the API key is missing, or has more than one word; give it at the prompt or with --key-file")
	}
	client, err := arcane.New(api)
	if err != nil {
		return err
	}
	defer client.Close()
	return doctor.TryKey(ctx, client)
}

// firstToken leaves a home that has had tokens as it is.
func (a *app) firstToken(s *config.Settings, scopes auth.Scopes) error {
	const name = "agent"
	if _, err := os.Stat(string(s.TokenFile())); err == nil {
		return nil
	}
	owner := foreignOwner(s.StateDir)
	if owner == nil {
		return a.createToken(s, name, scopes, 0)
	}
	if err := runAs(owner, s.Home, []string{"token", "create", name, "--scopes", scopes.String()}); !errors.Is(err, exit(0)) {
		return err
	}
	return nil
}
