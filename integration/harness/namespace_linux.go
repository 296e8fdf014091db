package harness

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

func newNamespace() (namespace *os.File, err error) {
	err = awayFromHome(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		namespace, err = os.Open(threadNamespace)
		return err
	})
	return namespace, err
}

func inNamespace(namespace *os.File, f func() error) error {
	return awayFromHome(func() error {
		if err := setNamespace(namespace); err != nil {
			return err
		}
		return f()
	})
}

// awayFromHome lets f change its thread's namespace, and changes it back before any other goroutine runs there.
func awayFromHome(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		return err
	}
	defer home.Close()
	// Setting it to itself shows that the way back is open.
	if err := setNamespace(home); err != nil {
		return err
	}
	defer func() {
		if err := setNamespace(home); err != nil {
			panic("a thread cannot leave a test's network namespace: " + err.Error())
		}
	}()
	return f()
}

func setNamespace(namespace *os.File) error {
	raw, err := namespace.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = unix.Setns(int(fd), unix.CLONE_NEWNET) }); closed != nil {
		return closed
	}
	return err
}
