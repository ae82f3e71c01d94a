package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/rarcane-go/rarcane/cmd/internal/config"
)

func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP over HTTP (the default)",
		Long: "Serve MCP over HTTP, with /health, /status and /metrics.\n" +
			"SIGHUP reloads the policy, the tokens and the TLS certificate. SIGTERM lets writes finish.",
		Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error { return a.serve(command.Context(), func(string) {}) },
	}
}

// Serve runs the daemon, with environ as its whole environment, until ctx ends.
// It calls ready with its URL once it listens.
func Serve(ctx context.Context, version string, environ []string, ready func(url string)) error {
	return newApp(version, environ).serve(ctx, ready)
}

func (a *app) serve(ctx context.Context, ready func(url string)) error {
	// From the start, since an early SIGHUP would otherwise end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	s, err := a.load(config.Daemon)
	if s == nil {
		return err
	}
	log, err := a.startLog(s, err)
	if err != nil {
		return err
	}
	d, err := a.newDaemon(s, log)
	if err != nil {
		return err
	}
	defer d.close()

	listener, err := net.Listen("tcp", s.Listener.Address())
	if err != nil {
		return fmt.Errorf("%w; stop what is there, or set RARCANE_MCP_HOST and RARCANE_MCP_PORT", err)
	}
	s.Listener.Port = listener.Addr().(*net.TCPAddr).Port
	log.Info("listening", zap.String("url", s.Listener.LocalURL()+"/mcp"), zap.String("bind", s.Listener.Address()),
		zap.String("callers", callers(s)), zap.String("version", a.version))
	notify(log, systemd.SdNotifyReady)
	ready(s.Listener.LocalURL())

	var supervisor sync.WaitGroup
	served := make(chan struct{})
	supervisor.Go(func() { d.supervise(ctx.Done(), hangups, served) })
	err = d.server.Serve(ctx, listener)
	close(served)
	supervisor.Wait()
	log.Info("stopped")
	return err
}

// callers says in the log who gets in.
func callers(s *config.Settings) string {
	if scopes := anonymousScopes(s); !s.HasCredential {
		return "anyone, with " + scopes.String()
	}
	return "those with a credential"
}

// supervise talks to systemd until the server has drained. Neither readiness nor
// the watchdog depends on Arcane: restarting us would not bring it back.
func (d *daemon) supervise(stopping <-chan struct{}, hangups <-chan os.Signal, served <-chan struct{}) {
	var pulse <-chan time.Time
	if limit, _ := systemd.SdWatchdogEnabled(false); limit > 0 {
		pulse = time.Tick(limit / 2)
	}
	for {
		select {
		case <-pulse:
			notify(d.log, systemd.SdNotifyWatchdog)
		case <-hangups:
			notify(d.log, systemd.SdNotifyReloading+"\n"+systemd.SdNotifyMonotonicUsec())
			d.reload()
			notify(d.log, systemd.SdNotifyReady)
		case <-stopping:
			stopping, hangups = nil, nil
			notify(d.log, systemd.SdNotifyStopping)
			d.log.Info("stopping", zap.Int("running", d.engine.RunningJobs()))
		case <-served:
			return
		}
	}
}

func notify(log *zap.Logger, state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		log.Warn("cannot notify systemd", zap.Error(err))
	}
}
