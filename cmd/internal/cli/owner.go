package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/rarcane-go/rarcane/cmd/internal/config"
)

// foreignOwner returns the owner of dir if we are root and it is someone else.
// A file that root made there would lock the service out of its own state, and
// a link that the service put there would lead root's writes anywhere.
func foreignOwner(dir string) *syscall.Credential {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	if stat := info.Sys().(*syscall.Stat_t); stat.Uid != 0 {
		return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}
	}
	return nil
}

// runAs runs this program again as owner, and returns its exit, even on success.
func runAs(owner *syscall.Credential, home string, args []string) error {
	child := selfAs(owner)
	child.Args = append([]string{os.Args[0]}, args...)
	child.Env = append(os.Environ(), config.HomeVariable+"="+home)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return fmt.Errorf("cannot become user %d, who owns the state: %w", owner.Uid, err)
	}
	done := make(chan error)
	go func() { done <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			// The terminal has sent Ctrl-C to the child too.
			if received != os.Interrupt {
				_ = child.Process.Signal(received) // It fails only once the child has ended.
			}
		case err := <-done:
			if failed, ok := errors.AsType[*exec.ExitError](err); ok && failed.Exited() {
				return exit(failed.ExitCode())
			} else if err != nil {
				return err
			}
			return exit(0)
		}
	}
}

// homeOwner makes sure that whoever goes on to write the home owns it. The
// service's home is root's even though its state is not.
func (a *app) homeOwner() (*config.Settings, error) {
	s, _ := config.Load(a.environ, config.Arcane|config.Address) // What is wrong is what the caller sets right.
	if owner := foreignOwner(s.Home); owner != nil {
		return nil, runAs(owner, s.Home, os.Args[1:])
	}
	return s, nil
}
