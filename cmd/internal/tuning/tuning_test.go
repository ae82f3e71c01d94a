package tuning

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestOnlyAStreamOfItsOwnMayStopBlocking(t *testing.T) {
	pipe, pipeEnd, pipeErr := os.Pipe()
	device, deviceErr := os.Open(os.DevNull)
	pair, pairErr := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err := errors.Join(pipeErr, deviceErr, pairErr); err != nil {
		t.Fatal(err)
	}
	socket, socketEnd := os.NewFile(uintptr(pair[0]), "socket"), os.NewFile(uintptr(pair[1]), "socket")
	for _, file := range []*os.File{pipe, pipeEnd, device, socket, socketEnd} {
		t.Cleanup(func() { file.Close() })
	}
	for name, c := range map[string]struct {
		in, out *os.File
		want    bool
	}{
		"a pipe":                   {pipe, socket, true},
		"a socket":                 {socket, pipeEnd, true},
		"one socket for both ways": {socket, socket, false},
		"a device":                 {device, pipeEnd, false},
	} {
		if got := isOwnStream(c.in, c.out); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
