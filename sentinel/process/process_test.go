package process

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/sandbox"
	"github.com/picket-ha/picket/sentinel/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectFile(t *testing.T, path, pattern string) {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	if !regexp.MustCompile("^" + pattern + "$").Match(text) {
		t.Errorf("%s holds %q, want %s", path, text, pattern)
	}
}

func expectMode(t *testing.T, path string, want os.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	if info.Mode().Perm() != want {
		t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), want)
	}
}

func TestTheLogHasSentinelsFormatAndSurvivesRotation(t *testing.T) {
	const prefix = `\d+:X \d\d \w{3} \d{4} \d\d:\d\d:\d\d\.\d{3} `
	t.Chdir(t.TempDir())
	log, err := OpenLog(config.Log{File: "log", Level: "notice"})
	must(t, err)
	log.Debug("hidden")
	log.With(zap.Int("epoch", 2)).Warn("+sdown é\n\x1b[0m\xff", zap.Error(errors.New("no reply")))
	must(t, log.Sync())
	must(t, os.Rename("log", "log.1"))
	log.SetLevel("nothing")
	log.Error("hidden")
	log.SetLevel("debug")
	log.Debug("one")
	log.Named("raft").Info("two")
	log.Close()
	expectFile(t, "log.1", prefix+regexp.QuoteMeta(`# +sdown é\n\x1b[0m\xff epoch=2 error="no reply"`)+"\n")
	expectFile(t, "log", prefix+`\. one\n`+prefix+`\* raft: two\n`)
}

func TestACrashIsReportedInTheCurrentLogFile(t *testing.T) {
	const crashVariable = "PICKET_TEST_CRASH"
	if os.Getenv(crashVariable) != "" {
		log, err := OpenLog(config.Log{File: "log"})
		must(t, err)
		must(t, os.Rename("log", "log.1"))
		log.Info("rotated")
		log.Close()
		panic("on purpose")
	}
	self, err := os.Executable()
	must(t, err)
	t.Chdir(t.TempDir())
	t.Setenv(crashVariable, "1")
	if exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$").Run() == nil {
		t.Fatal("the child did not crash")
	}
	expectFile(t, "log", `(?s).*panic: on purpose.*`)
}

func TestAStalledLogDropsLinesAndSaysSo(t *testing.T) {
	resume, notices := make(chan struct{}), make(chan string, 10)
	log := newLog("notice", func(lines []logLine) error {
		<-resume
		if last := lines[len(lines)-1].text; last != "line" {
			notices <- last
		}
		return nil
	})
	defer log.Close()
	for range 3 * logQueueLength {
		log.Info("line")
	}
	close(resume)
	if notice := <-notices; !strings.Contains(notice, "log lines were dropped") {
		t.Fatalf("got %q", notice)
	}
}

func TestTheStateDirectoryIsPrivateAndHasOneHolder(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("state", 0o755))
	release, err := LockStateDir("state")
	must(t, err)
	expectMode(t, "state", 0o700)
	if _, err := LockStateDir("state"); err == nil || !strings.Contains(err.Error(), "in use by another Picket") {
		t.Fatalf("a second lock gave %v", err)
	}
	release()
	release, err = LockStateDir("state")
	must(t, err)
	release()
}

func TestAnAbsentAddressStopsTheStartUnlessItIsOptional(t *testing.T) {
	box, err := sandbox.New()
	must(t, err)
	defer func() { must(t, box.Close()) }()
	port, err := box.FreePort()
	must(t, err)
	// 192.0.2.1 is reserved for documentation, so no host has it.
	if _, err := Listen(t.Context(), config.Network{Port: port, Bind: []string{"127.0.0.1", "192.0.2.1"}}, nil); err == nil {
		t.Fatal("an absent address was accepted")
	}
	listeners, err := Listen(t.Context(), config.Network{Port: port, Bind: []string{"127.0.0.1", "-192.0.2.1"}}, nil)
	must(t, err)
	defer CloseAll(listeners)
	if len(listeners) != 1 {
		t.Fatalf("got %d listeners", len(listeners))
	}
}

func TestOnlyADeadUnixSocketIsReplaced(t *testing.T) {
	t.Chdir(t.TempDir())
	settings := config.Network{UnixSocket: "socket", UnixSocketPerm: 0o660}
	first, err := Listen(t.Context(), settings, nil)
	must(t, err)
	expectMode(t, "socket", 0o660)
	if _, err := Listen(t.Context(), settings, nil); err == nil {
		t.Fatal("a live socket was taken over")
	}
	first[0].(*net.UnixListener).SetUnlinkOnClose(false)
	CloseAll(first)
	second, err := Listen(t.Context(), settings, nil)
	must(t, err)
	CloseAll(second)

	must(t, os.WriteFile("socket", []byte("data"), 0o600))
	if _, err := Listen(t.Context(), settings, nil); err == nil {
		t.Fatal("a plain file was taken over")
	}
	expectFile(t, "socket", "data")
}

func TestAnotherProcesssPIDFileIsNotRemoved(t *testing.T) {
	t.Chdir(t.TempDir())
	remove, err := WritePIDFile(config.Process{PIDFile: "pid"})
	must(t, err)
	must(t, os.WriteFile("pid", []byte("0\n"), 0o600))
	remove()
	expectFile(t, "pid", "0\n")
}

func TestALowDescriptorLimitLeavesRoomForProbes(t *testing.T) {
	for limit, want := range map[int]int{256: 128, 1024: 512, 4096: 3072, 65536: 10000} {
		if got := clientsWithin(limit, 10000, 0); got != want {
			t.Errorf("a limit of %d gives %d clients, want %d", limit, got, want)
		}
	}
}

func TestClientsLeaveAFleetItsDescriptors(t *testing.T) {
	if got := clientsWithin(16384, 10000, 1000); got != 3360 {
		t.Errorf("there is room for %d clients, want 3360", got)
	}
}
