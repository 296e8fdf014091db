package status

import "testing"

func TestPackedInfoGivesItsTextBack(t *testing.T) {
	for _, text := range []string{"", "\n", "# Server\r\nos:Linux\r\nlistener:ip=::1\r\nempty:\r\n\r\n", "cut:", "no colon"} {
		if got := PackInfo(text).String(); got != text {
			t.Errorf("%q came back as %q", text, got)
		}
	}
}
