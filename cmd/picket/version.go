package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/sentinel/api"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			cmd.Printf("picket %s %s %s/%s\n", buildVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

// printSentinelVersion starts as redis-sentinel's does, since installers compare that number with INFO's.
func printSentinelVersion(w io.Writer) {
	fmt.Fprintf(w, "Redis server v=%s picket=%s\n", api.RedisVersion, buildVersion())
}

// buildVersion is the tag or the commit that Go stamped into the binary.
func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
