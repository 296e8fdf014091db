// Package integration tests Picket as real processes, against real servers.
package integration

import (
	"testing"

	"github.com/picket-ha/picket/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
