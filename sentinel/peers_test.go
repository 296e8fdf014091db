package sentinel

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/picket-ha/picket/quorum"
	"github.com/picket-ha/picket/sentinel/config"
)

func TestRefusedUpgradeNamesItsCause(t *testing.T) {
	for cause, replies := range map[string]string{
		"DENIED":    "-DENIED protected mode\r\n",
		"WRONGPASS": "-WRONGPASS invalid password\r\n-NOAUTH Authentication required.\r\n",
	} {
		m := new(monitor)
		m.config.Store(&config.Config{SentinelPass: "secret"})
		ours, theirs := net.Pipe()
		go func() {
			defer theirs.Close()
			_, _ = theirs.Read(make([]byte, maxReplyLine))
			_, _ = io.WriteString(theirs, replies)
		}()
		if err := m.upgrade(ours); !errors.Is(err, quorum.ErrDenied) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a denial that says %s", err, cause)
		}
	}
}
