package main

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/sentinel/api"
)

// version is set by the linker in a release.
var version string

// build says what a binary was made from.
type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Date     string `json:"date,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version and the build", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p, b := newPrinter(cmd.OutOrStdout()), thisBuild()
		if *asJSON {
			return p.json(b)
		}
		if p.line("picket %s %s %s", b.Version, b.Go, b.Platform); b.Commit != "" {
			p.line("commit %s of %s", b.Commit, b.Date)
		}
		return nil
	}
	return cmd
}

// printSentinelVersion starts as redis-sentinel's does, since installers compare that number with INFO's.
func printSentinelVersion(w io.Writer) {
	fmt.Fprintf(w, "Redis server v=%s picket=%s\n", api.RedisVersion, buildVersion())
}

func buildVersion() string { return thisBuild().Version }

// thisBuild falls back on the tag or the commit that Go stamped into the binary.
func thisBuild() build {
	b := build{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				b.Commit = setting.Value
			case "vcs.time":
				b.Date = setting.Value
			}
		}
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}
