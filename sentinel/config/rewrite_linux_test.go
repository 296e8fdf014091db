package config

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// denyChown makes fchown fail for the calling goroutine. Its thread ends with it.
func denyChown(t *testing.T) {
	t.Helper()
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_FCHOWN, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		t.Fatal(errno)
	}
}

// Debian's unit for Sentinel forbids the call. A rewrite that tried it here would take the group's rights away.
func TestRewritingOnesOwnFileNeedsNoChown(t *testing.T) {
	given(t, "dir .\nsentinel monitor m 127.0.0.1 6379 2\n", 0o640)
	denyChown(t)
	runAndSave(t, "failover")
	expect(t, "mode", mode(t, conf), 0o640)
}
