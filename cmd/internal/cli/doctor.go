package cli

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rarcane-go/rarcane/cmd/internal/config"
)

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, the listener and Arcane; changes nothing",
		Args:  takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			s, err := a.load(config.Daemon)
			if s == nil {
				return err
			}
			var r report
			usable := r.settings(s, daemonProblems(s, err))
			checkHome(&r, s, r.warn)
			if usable {
				a.checkPort(command.Context(), &r, s)
				checkExposure(&r, s)
			}
			// A fault in the listener's settings need not hide one in Arcane.
			if _, err := config.Load(a.environ, config.Arcane); err == nil {
				checkArcane(command.Context(), &r, s.API)
			} else {
				r.warn("arcane", "not checked", "correct the settings above")
			}
			return a.conclude(&r, s, asJSON)
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) checkPort(ctx context.Context, r *report, s *config.Settings) {
	l := s.Listener
	listener, err := net.Listen("tcp", l.Address())
	if err == nil {
		listener.Close()
		if isService(s) {
			r.warn("port", l.Address()+" is free, so the service is not running", "run `sudo systemctl start rarcane`; if it fails, `sudo journalctl -u rarcane` says why")
		} else {
			r.pass("port", "%s is free; the daemon is not running", l.Address())
		}
		return
	}
	if !errors.Is(err, syscall.EADDRINUSE) {
		r.fail("port", err.Error(), "set RARCANE_MCP_HOST to an address of this machine, and RARCANE_MCP_PORT above 1023")
		return
	}
	daemon, err := a.dialDaemon("")
	if err == nil {
		err = daemon.health(ctx)
	}
	switch {
	case err == nil:
		r.pass("port", "the daemon answers at %s", l.LocalURL())
	case errors.Is(err, errGuarded):
		r.warn("port", err.Error(), "add this machine's own address there, or health checks fail")
	default:
		r.fail("port", l.Address()+" is taken by something that does not answer as rarcane", "stop it, or set RARCANE_MCP_PORT")
	}
}

func checkExposure(r *report, s *config.Settings) {
	l := s.Listener
	switch {
	case !s.HasCredential && (l.NoAuth || l.TrustedGateway):
		r.warn("exposure", "whoever reaches "+l.Address()+" may read and write, with no credential", "run `rarcane token create NAME`, unless a gateway authenticates")
	case !s.HasCredential:
		r.warn("exposure", "every user of this machine may read, with no credential", "run `rarcane token create NAME`")
	case l.Loopback():
		r.pass("exposure", "loopback only, and every caller needs a credential")
	case l.CertFile == "" && !strings.HasPrefix(l.PublicURL, "https:"):
		r.warn("exposure", "tokens cross the network in plain HTTP", "set RARCANE_MCP_TLS_CERT_FILE and RARCANE_MCP_TLS_KEY_FILE, or put a TLS proxy in front")
	default:
		r.pass("exposure", "reachable over HTTPS, and every caller needs a credential")
	}
	if s.Engine.AllowDestructive {
		r.warn("exposure", "destructive calls need no confirmation", "unset RARCANE_MCP_ALLOW_DESTRUCTIVE")
	}
}
