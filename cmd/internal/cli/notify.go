package cli

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/spf13/cobra"

	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/cmd/internal/daemon"
	"github.com/rarcane-go/rarcane/server/notify"
)

func (a *app) notifyCommand() *cobra.Command {
	return group("notify", "Try the notifications", &cobra.Command{
		Use: "test", Short: "Send one message to the notification URL", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error { return a.testNotification(command.Context()) },
	})
}

func (a *app) testNotification(ctx context.Context) error {
	s, err := a.settings(config.Alerts)
	if err != nil {
		return err
	}
	if !s.Alerts.URL.IsSet() {
		return config.Problems{{
			Setting: config.NotifyVariable, Message: "is not set",
			Fix: "save a URL such as https://ntfy.sh/TOPIC in a 0600 file, and name that in " + config.NotifyVariable + "_FILE",
		}}
	}
	sender, err := notify.NewSender(s.Alerts.URL, s.Alerts.Format, daemon.NewMasker(s).Text)
	if err != nil {
		return err
	}
	err = sender.Send(ctx, notify.Message{
		ID: "test-" + rand.Text(), Kind: notify.Test, Time: time.Now().UTC().Truncate(time.Second),
		Title: "rarcane can reach you", Text: "This is a test. Faults, recoveries and requests for approval will arrive here.",
	})
	if err == nil {
		a.err.Say("Sent, in the format %s. The daemon uses new settings after a restart.", s.Alerts.Format)
	}
	return err
}
