package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
)

func (a *app) healthcheckCommand() *cobra.Command {
	var url string
	command := &cobra.Command{
		Use:   "healthcheck",
		Short: "Exit 0 if the daemon answers, and 1 if not",
		Args:  takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			daemon, err := a.dialDaemon(url)
			if err == nil {
				err = daemon.health(command.Context())
			}
			if err != nil {
				// Docker reserves every other code.
				a.complain(err)
				return exit(exitFailed)
			}
			a.out.Say("ok")
			return nil
		},
	}
	urlFlag(command, &url)
	return command
}

var errGuarded = errors.New("refuses this address or host name; see RARCANE_MCP_ALLOWED_CLIENTS and RARCANE_MCP_ALLOWED_HOSTS")

func (d *daemonClient) health(ctx context.Context) error {
	status, body, err := d.request(ctx, http.MethodGet, "/health")
	switch {
	case err != nil:
		return err
	case status == http.StatusForbidden:
		return fmt.Errorf("%s %w", d.url, errGuarded)
	case status != http.StatusOK || gjson.GetBytes(body, "status").Str != "ok":
		return fmt.Errorf("%s does not answer as a healthy rarcane (HTTP %d)", d.url, status)
	}
	return nil
}
