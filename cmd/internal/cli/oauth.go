package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/cmd/internal/daemon"
)

func (a *app) oauthCommand() *cobra.Command {
	return group("oauth", "List and revoke OAuth sign-ins, and rotate the signing key", a.oauthListCommand(), a.oauthRevokeCommand(), a.oauthRotateCommand())
}

func (a *app) oauthListCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List who is signed in, and with which client",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			s, err := a.settings(config.Local)
			if err != nil {
				return err
			}
			grants, err := daemon.OAuthFiles(s).Grants()
			if err != nil {
				return err
			}
			return a.print(listOf(grants), asJSON)
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) oauthRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke EMAIL|CLIENT",
		Short: "Sign out a person, or everyone who uses a client, at once",
		Long: "Sign out a person, or everyone who uses a client, at once.\n" +
			"A person who is still allowed can sign in again.",
		Example: "  rarcane oauth revoke ada@example.com\n  rarcane oauth revoke https://app.example.com/client.json",
		Args:    takes("EMAIL|CLIENT"),
		RunE: func(_ *cobra.Command, args []string) error {
			s, err := a.settings(config.Local)
			if err != nil {
				return err
			}
			name, revoke := strings.TrimPrefix(args[0], "client:"), daemon.OAuthFiles(s).RevokeClient
			if strings.Contains(name, "@") && !strings.HasPrefix(name, "https://") {
				name, revoke = strings.TrimPrefix(name, "user:"), daemon.OAuthFiles(s).RevokeUser
			}
			ended, err := revoke(name)
			if err != nil {
				return err
			}
			a.err.Say("Revoked %s. Sign-ins ended: %d.", name, ended)
			return nil
		},
	}
}

func (a *app) oauthRotateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rotate-key",
		Short: "Sign new tokens with a new key; nobody is signed out",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			s, err := a.settings(config.Local)
			if err != nil {
				return err
			}
			id, err := daemon.OAuthFiles(s).RotateKey()
			if err != nil {
				return err
			}
			a.err.Say("The signing key is now %s. Tokens already issued last until they expire.", id)
			return nil
		},
	}
}
