package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rarcane-go/rarcane/auth"
	"github.com/rarcane-go/rarcane/cmd/internal/config"
	"github.com/rarcane-go/rarcane/server/mcpapi"
)

var stdioCaller = auth.Principal{Name: auth.Stdio, Scopes: auth.Read | auth.Write}

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve MCP over stdio, for a client that starts rarcane itself",
		Args:  takes(),
		RunE:  func(command *cobra.Command, _ []string) error { return a.serveStdio(command.Context()) },
	}
}

func (a *app) serveStdio(ctx context.Context) error {
	// A client that goes away must not take a write in flight with it.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP)
	s, err := a.load(config.Arcane)
	if s == nil {
		return err
	}
	log, err := a.startLog(s, err)
	if err != nil {
		return err
	}
	engine, err := newEngine(s.API, a.mcpEngineConfig(s, log))
	if err != nil {
		return err
	}
	if err = mcpapi.ServeStdio(ctx, engine, a.mcpConfig(s), log, stdioCaller, os.Stdin, os.Stdout); ctx.Err() != nil {
		err = nil
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Engine.DrainTimeout)
	defer cancel()
	return errors.Join(err, engine.Drain(drain))
}

func (a *app) mcpConfig(s *config.Settings) mcpapi.Config {
	return mcpapi.Config{
		Name: s.Engine.ServerName, Version: a.version, Split: s.Engine.Tools == "split",
		MaxBodyBytes: s.Engine.MaxBody, MaxSessions: s.Listener.MaxSessions, SessionIdle: s.Listener.SessionIdle,
	}
}
