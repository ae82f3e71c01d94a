//go:build !linux

package cli

import (
	"os"
	"os/exec"
	"syscall"
)

func selfAs(owner *syscall.Credential) *exec.Cmd {
	self, err := os.Executable()
	return &exec.Cmd{Path: self, Err: err, SysProcAttr: &syscall.SysProcAttr{Credential: owner}}
}
