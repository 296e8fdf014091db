// Package process is what a monitor needs from the operating system: its log, listeners, state directory,
// pidfile and signals, and its place under a service manager.
package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// IsDiskFull tells the one failure to write that does not stop a start.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// LockStateDir creates the directory, makes it private, and holds it until release or the end of the process.
// The lock is on the directory itself, so it needs no room on the disk.
func LockStateDir(path string) (release func(), err error) {
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("cannot create the state directory; dir must be writable: %w", err)
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open the state directory: %w", err)
	}
	release = func() { _ = dir.Close() }
	if err := claim(dir); err != nil {
		release()
		return nil, fmt.Errorf("the state directory %s %w", path, err)
	}
	return release, nil
}

func claim(dir *os.File) error {
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errors.New("is in use by another Picket process; each monitor needs its own port or dir")
	} else if err != nil {
		return fmt.Errorf("cannot be locked: %w", err)
	}
	// Under a shared dir such as /tmp, someone else may have made it first, and the state names scripts and users.
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		info, err := stat(dir.Name())
		if err != nil {
			return fmt.Errorf("cannot be read: %w", err)
		}
		if sys, ok := info.Sys().(*syscall.Stat_t); ok && sys.Uid != 0 && int(sys.Uid) != os.Geteuid() {
			return fmt.Errorf("belongs to user %d, and this process runs as user %d", sys.Uid, os.Geteuid())
		}
	}
	// A volume mounted here belongs to root and cannot be narrowed; the files in it are private all the same.
	_ = dir.Chmod(0o700)
	return nil
}
