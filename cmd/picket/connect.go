package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/certs"
	"github.com/picket-ha/picket/sentinel/config"
)

// connection holds the flags of the commands that talk to a monitor. A password is never one of them,
// as any user can read a command line.
type connection struct {
	monitor      string
	user         string
	passwordFile string
	useTLS       bool
	tlsFiles     config.TLS
}

func addConnectionFlags(cmd *cobra.Command) *connection {
	c, flags := &connection{}, cmd.Flags()
	flags.StringVar(&c.monitor, "monitor", "127.0.0.1:26379", "the monitor's `HOST:PORT`")
	flags.StringVar(&c.user, "user", "", "the ACL user's `NAME`")
	flags.StringVar(&c.passwordFile, "password-file", "", "read the password from `FILE`, not from $PICKET_PASSWORD or $REDISCLI_AUTH")
	flags.BoolVar(&c.useTLS, "tls", false, "use TLS; with no --cacert, verify the host name against the system's authorities")
	flags.StringVar(&c.tlsFiles.CAFile, "cacert", "", "use TLS, and trust the authorities in `FILE`")
	flags.StringVar(&c.tlsFiles.CertFile, "cert", "", "the client certificate's `FILE`")
	flags.StringVar(&c.tlsFiles.KeyFile, "key", "", "the `FILE` of that certificate's key")
	cmd.MarkFlagsRequiredTogether("cert", "key")
	return c
}

// open returns a client of the monitor that the flags name, and the access with which to reach others.
func (c *connection) open() (*client.Client, client.Access, error) {
	logging.Disable() // go-redis would print each error that it also returns
	addr, err := status.ParseAddr(c.monitor)
	if err != nil {
		return nil, client.Access{}, fmt.Errorf("--monitor: %w", err)
	}
	access, err := c.access()
	if err != nil {
		return nil, access, err
	}
	return client.New(addr, access), access, nil
}

func (c *connection) access() (client.Access, error) {
	access := client.Access{User: c.user, Password: cmp.Or(os.Getenv("PICKET_PASSWORD"), os.Getenv("REDISCLI_AUTH"))}
	if c.passwordFile != "" {
		text, err := os.ReadFile(c.passwordFile)
		if err != nil {
			return access, err
		}
		access.Password = strings.TrimRight(string(text), "\r\n")
	}
	if access.User != "" && access.Password == "" {
		return access, errors.New("--user needs a password, from --password-file or $PICKET_PASSWORD")
	}
	switch {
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
