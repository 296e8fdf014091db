package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// SmallDisk is a file system of a few megabytes that a test can fill.
type SmallDisk struct {
	t       T
	ballast string
}

// UseSmallDisk mounts one as the data directory of a process that is down. It needs root.
func (p *Process) UseSmallDisk() *SmallDisk {
	t := p.cluster.t
	t.Helper()
	if err := unix.Mount("tmpfs", p.DataDir, "tmpfs", 0, "size=4m,mode=0700"); err != nil {
		t.Fatalf("mount a tmpfs, which needs root: %v", err)
	}
	t.Cleanup(func() { Check(t, unix.Unmount(p.DataDir, unix.MNT_DETACH)) })
	return &SmallDisk{t: t, ballast: filepath.Join(p.DataDir, "ballast")}
}

// Fill takes all the room that is left.
func (d *SmallDisk) Fill() {
	d.t.Helper()
	if err := os.WriteFile(d.ballast, make([]byte, 5<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		d.t.Fatalf("filling the disk ended with: %v", err)
	}
}

// Free gives the room back.
func (d *SmallDisk) Free() { d.t.Helper(); Check(d.t, os.Remove(d.ballast)) }

// SlowDisk holds up a process's calls to fsync and fdatasync.
type SlowDisk struct{ delay atomic.Int64 }

// SetDelay makes each call from now on take that much longer.
func (d *SlowDisk) SetDelay(delay time.Duration) { d.delay.Store(int64(delay)) }

// StartOnSlowDisk is Start, with a disk that has no delay yet and lasts for this run.
func (p *Process) StartOnSlowDisk() *SlowDisk {
	t := p.cluster.t
	t.Helper()
	var listener int
	var err error
	await(func() {
		// The child inherits the filter from this thread, which is never unlocked and so is not used again.
		runtime.LockOSThread()
		if listener, err = interceptSyncs(); err == nil {
			err = p.Launch()
		}
	})
	Check(t, err)
	d := new(SlowDisk)
	go d.serve(listener)
	p.patiently(p.WaitListening)
	return d
}

// interceptSyncs has the kernel hold this thread's syncs until they are released through the descriptor.
func interceptSyncs() (listener int, err error) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_FSYNC, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP,
		unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, fmt.Errorf("intercept fsync, which needs root: %w", errno)
	}
	return int(fd), nil
}

// heldCall and releasedCall are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	heldCall struct {
		id uint64
		_  [72]byte
	}
	releasedCall struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// serve ends with the process.
func (d *SlowDisk) serve(listener int) {
	defer unix.Close(listener)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var call heldCall
		if exchange(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call) {
			time.Sleep(time.Duration(d.delay.Load()))
			exchange(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &releasedCall{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
		}
	}
}

// exchange fails if a signal has withdrawn the call, which the process then makes again.
func exchange[C heldCall | releasedCall](listener int, request uintptr, call *C) bool {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(unsafe.Pointer(call)))
		if errno != unix.EINTR {
			return errno == 0
		}
	}
}
