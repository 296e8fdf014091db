package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/certs"
	"github.com/picket-ha/picket/sentinel/config"
)

const defaultMonitorPort = "26379"

// connection holds the flags of the commands that talk to monitors. A password is never one of them,
// as any user can read a command line.
type connection struct {
	monitors     []string
	timeout      time.Duration
	user         string
	passwordFile string
	useTLS       bool
	tlsFiles     config.TLS
	asJSON       bool
}

// call is one run of such a command.
type call struct {
	*connection
	printer
	ctx  context.Context
	args []string
	// notes is standard error.
	notes printer
}

// talking gives a command the connection flags, and run as its body. Its arguments complete by the placeholders
// in its usage.
func talking(cmd *cobra.Command, run func(call) error) *cobra.Command {
	c, flags := &connection{}, cmd.Flags()
	flags.StringSliceVarP(&c.monitors, "monitor", "m", nil,
		"any monitor's `HOST:PORT`, or several with commas (default $PICKET_MONITOR, or 127.0.0.1:"+defaultMonitorPort+")")
	flags.DurationVar(&c.timeout, "timeout", 2*time.Second, "how long a monitor may take to give its status")
	flags.StringVar(&c.user, "user", "", "the ACL user's `NAME`")
	flags.StringVar(&c.passwordFile, "password-file", "", "read the password from `FILE`, not from $PICKET_PASSWORD or $REDISCLI_AUTH")
	flags.BoolVar(&c.useTLS, "tls", false, "use TLS; with no --cacert, verify the host name against the system's authorities")
	flags.StringVar(&c.tlsFiles.CAFile, "cacert", "", "use TLS, and trust the authorities in `FILE`")
	flags.StringVar(&c.tlsFiles.CertFile, "cert", "", "the client certificate's `FILE`")
	flags.StringVar(&c.tlsFiles.KeyFile, "key", "", "the `FILE` of that certificate's key")
	flags.BoolVar(&c.asJSON, "json", false, "print JSON")
	newCall := func(cmd *cobra.Command, args []string) call {
		return call{c, newPrinter(cmd.OutOrStdout()), cmd.Context(), args, newPrinter(cmd.ErrOrStderr())}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(newCall(cmd, args)) }
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		return newCall(cmd, args).complete(cmd.Use), cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

// everyone asks all monitors, and gives each its full time. It is for a change that each must get.
func (c call) everyone() (*client.Survey, error) { return c.find(client.Search{}) }

// prompt asks all monitors, and does not wait long for the last.
func (c call) prompt() (*client.Survey, error) { return c.find(client.Search{Grace: c.timeout / 4}) }

// inMajority stops at the first monitor that can have a change committed.
func (c call) inMajority() (*client.Survey, error) {
	return c.find(client.Search{Grace: c.timeout / 4, Enough: func(m *status.Monitor) bool { return m.Cluster.Majority }})
}

// informedOf stops at the first monitor that is up to date on a group.
func (c call) informedOf(name string) (*client.Survey, error) {
	return c.find(client.Search{Grace: c.timeout / 4, Enough: func(m *status.Monitor) bool {
		g := m.Group(name)
		return m.Cluster.Majority && g != nil && g.Current
	}})
}

func (c call) find(search client.Search) (survey *client.Survey, err error) {
	if search.Timeout = c.timeout; c.timeout <= 0 {
		return nil, usagef("--timeout must be above 0")
	}
	if search.Seeds, err = c.seeds(); err != nil {
		return nil, err
	}
	if search.Access, err = c.access(); err != nil {
		return nil, usageError{err}
	}
	survey, err = search.Run(c.ctx)
	if err != nil && search.Access.Password == "" && strings.Contains(err.Error(), "NOAUTH") {
		err = fmt.Errorf("%w\nGive the password in $PICKET_PASSWORD or with --password-file", err)
	}
	return survey, err
}

func (c *connection) seeds() (seeds []status.Addr, err error) {
	texts := c.monitors
	if len(texts) == 0 {
		texts = strings.Split(cmp.Or(os.Getenv("PICKET_MONITOR"), "127.0.0.1"), ",")
	}
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" && !strings.Contains(text, ":") {
			text += ":" + defaultMonitorPort
		}
		addr, err := parseAddr("a monitor", text)
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, addr)
	}
	return seeds, nil
}

func parseAddr(what, text string) (status.Addr, error) {
	addr, err := status.ParseAddr(text)
	if err != nil || addr.Host == "" || addr.Port == 0 {
		return addr, usagef("%s must be HOST:PORT, not %q", what, text)
	}
	return addr, nil
}

func readPassword(file string) (string, error) {
	text, err := os.ReadFile(file)
	password := strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	if err == nil && password == "" {
		err = fmt.Errorf("the password file %s is empty", file)
	}
	return password, err
}

// poll calls check, quickly at first, until it is done or fails.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

var silenceRedis = sync.OnceFunc(logging.Disable) // go-redis would print each error that it also returns

func (c *connection) access() (client.Access, error) {
	silenceRedis()
	access := client.Access{User: c.user, Password: cmp.Or(os.Getenv("PICKET_PASSWORD"), os.Getenv("REDISCLI_AUTH"))}
	if c.passwordFile != "" {
		var err error
		if access.Password, err = readPassword(c.passwordFile); err != nil {
			return access, err
		}
	}
	if access.User != "" && access.Password == "" {
		return access, errors.New("--user needs a password, from --password-file or $PICKET_PASSWORD")
	}
	switch {
	case (c.tlsFiles.CertFile == "") != (c.tlsFiles.KeyFile == ""):
		return access, errors.New("--cert and --key go together")
	case c.tlsFiles.CAFile != "":
		certificates, err := certs.Load(c.tlsFiles)
		if err != nil {
			return access, err
		}
		access.TLS = certificates.Client()
	case c.tlsFiles.CertFile != "":
		return access, errors.New("--cert needs --cacert")
	case c.useTLS:
		access.TLS = &tls.Config{}
	}
	return access, nil
}
