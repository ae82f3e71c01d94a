package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/rarcane-go/rarcane/arcane"
	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/cmd/internal/daemon"
)

const approverHint = "Make a token with `rarcane token create me --scopes approve`, and give it with --token-file or in " + config.ClientTokenVariable + "."

type approvalOptions struct {
	url, tokenFile string
	asJSON         bool
}

func (a *app) approvalsCommand() *cobra.Command {
	var o approvalOptions
	decide := func(verb, short string) *cobra.Command {
		return &cobra.Command{
			Use: verb + " ID", Short: short, Args: takes("ID"),
			RunE: func(command *cobra.Command, args []string) error {
				reply, err := a.askDaemon(command.Context(), o, http.MethodPost, "/approvals/"+url.PathEscape(args[0])+"/"+verb)
				if err != nil {
					return err
				}
				return a.show(reply, o.asJSON)
			},
		}
	}
	command := group("approvals", "Read, approve and deny the changes that wait for a person",
		&cobra.Command{
			Use: "list", Short: "Show each waiting change with its preview", Args: takes(),
			RunE: func(command *cobra.Command, _ []string) error { return a.listApprovals(command.Context(), o) },
		},
		decide("approve", "Let the same call work once, within 15 minutes"),
		decide("deny", "Refuse a waiting change"),
	)
	command.Long = "Read, approve and deny the changes that wait for a person, through the running daemon.\n" +
		"That takes a token with the approve scope that is not the requester's."
	urlFlag(command, &o.url)
	tokenFlag(command, &o.tokenFile)
	jsonFlag(command, &o.asJSON)
	return command
}

func (a *app) listApprovals(ctx context.Context, o approvalOptions) error {
	reply, err := a.askDaemon(ctx, o, http.MethodGet, "/approvals")
	if err != nil {
		return err
	}
	waiting := gjson.GetBytes(reply, "items").Array()
	if o.asJSON || !a.out.IsTerminal() || len(waiting) == 0 {
		return a.show(reply, o.asJSON)
	}
	// Not a table, which would cut the previews.
	for _, approval := range waiting {
		a.out.Show([]byte(approval.Raw))
		fmt.Fprintln(a.out)
	}
	a.err.Say("Decide with `rarcane approvals approve ID` or `rarcane approvals deny ID`.")
	return nil
}

func (a *app) askDaemon(ctx context.Context, o approvalOptions, method, path string) ([]byte, error) {
	client, err := a.dialDaemon(o.url)
	if err != nil {
		return nil, err
	}
	if client.Token, err = a.clientToken(o.tokenFile); err != nil {
		return nil, err
	}
	if !client.Token.IsSet() && a.canAsk() {
		typed, err := a.askSecret(ctx, "A token with the approve scope (not shown):")
		if err != nil {
			return nil, err
		}
		client.Token = auth.NewSecret(typed)
	}
	if !client.Token.IsSet() {
		return nil, usagef("approvals need a token. %s", approverHint)
	}

	status, body, err := client.Request(ctx, method, path)
	reply := gjson.ParseBytes(body)
	switch code := arcane.Code(reply.Get("code").Str); {
	case err != nil:
		return nil, err
	case status == http.StatusOK && gjson.ValidBytes(body):
		return body, nil
	case status == http.StatusUnauthorized:
		return nil, arcane.Errorf(arcane.Forbidden, "the daemon does not take this token").WithHint("%s", approverHint)
	case code != "":
		return nil, arcane.Errorf(code, "%s", reply.Get("message").Str).WithHint("%s", cmp.Or(reply.Get("hint").Str, approverHint))
	case status == http.StatusForbidden:
		return nil, fmt.Errorf("%s %w", client.URL, daemon.ErrGuarded)
	}
	return nil, fmt.Errorf("%s answered HTTP %d, and not as rarcane would", client.URL, status)
}
