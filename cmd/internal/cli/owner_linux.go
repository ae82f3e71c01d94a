package cli

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// selfAs leaves the child root's power to read, and no other. It needs
// that for root's key file, and because systemd keeps a dynamic user's state
// below /var/lib/private, which only root may enter. A container's root lacks
// the power, and has no such folder.
func selfAs(owner *syscall.Credential) *exec.Cmd {
	child := exec.Command("/proc/self/exe") // The program's own folder may be root's alone.
	child.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	if held, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_DAC_READ_SEARCH, 0, 0, 0); held == 1 {
		child.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_DAC_READ_SEARCH}
	}
	return child
}
