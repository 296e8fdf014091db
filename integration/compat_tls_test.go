package integration

import (
	"crypto/tls"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

// pingOverTLS connects as a client that verifies the monitor by its address.
func pingOverTLS(m *harness.Monitor, trusted *harness.Authority, own ...tls.Certificate) error {
	config := &tls.Config{RootCAs: trusted.Pool()}
	if len(own) > 0 {
		// Unlike a list of certificates, this is offered even if the monitor asks for another authority's.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own[0], nil }
	}
	conn, err := tls.Dial("tcp", m.Addr().String(), config)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "PING\r\n")
	reply := make([]byte, len("+PONG"))
	if _, readErr := io.ReadFull(conn, reply); readErr != nil || string(reply) != "+PONG" {
		return errors.Join(errors.New("no PONG"), err, readErr)
	}
	return nil
}

func TestFailoverOverTLSWithEachDemandOnClients(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.NewAuthority(t), harness.NewAuthority(t)
	c := harness.New(t, harness.Options{TLS: ours, MonitorConfig: harness.Lines{
		1: {"tls-auth-clients optional"},
		2: {"tls-auth-clients no", "tls-protocols TLSv1.2"},
	}})
	for i, admitted := range []struct{ anonymous, foreign bool }{{false, false}, {true, false}, {true, true}} {
		m := c.Monitors[i]
		harness.Check(t, pingOverTLS(m, ours, ours.Issue()))
		if err := pingOverTLS(m, ours); (err == nil) != admitted.anonymous {
			t.Errorf("%s and a client with no certificate: %v", m, err)
		}
		if err := pingOverTLS(m, ours, theirs.Issue()); (err == nil) != admitted.foreign {
			t.Errorf("%s and a client with another authority's certificate: %v", m, err)
		}
		expectReply(t, m, "!closed", "PING")
	}
	failOverAndBack(t, c)
}

// failOverAndBack crashes the master, and waits until it is back as a replica.
func failOverAndBack(t *testing.T, c *harness.Cluster) {
	t.Helper()
	old := c.Master()
	old.Kill()
	c.WaitFailover(old)
	old.Start()
	c.WaitReady()
}

// reconnectAll makes the links that a monitor serves, and those to the nodes, log in again.
func reconnectAll(c *harness.Cluster) {
	for _, n := range c.Nodes {
		n.Must("CLIENT", "KILL", "TYPE", "normal")
		n.Must("CLIENT", "KILL", "TYPE", "pubsub")
	}
	for _, m := range c.Monitors {
		m.Must("CLIENT", "KILL", "TYPE", "normal")
	}
}

func TestAuthorityIsRotatedOneProcessAtATime(t *testing.T) {
	t.Parallel()
	old, next := harness.NewAuthority(t), harness.NewAuthority(t)
	c := harness.New(t, harness.Options{TLS: old, Nodes: 2})
	rotate := func(change func(*harness.Process)) {
		for _, n := range c.Nodes {
			change(n.Process)
			n.Must("CONFIG", "SET", "tls-cert-file", n.TLSFile("tls-cert-file"))
		}
		for _, m := range c.Monitors {
			const reloaded = "Reloaded the TLS certificates"
			before := strings.Count(m.Log(), reloaded)
			change(m.Process)
			harness.Eventually(t, "a reload", func() error {
				if strings.Count(m.Log(), reloaded) == before {
					return errors.New(m.String() + " has logged none")
				}
				return nil
			})
			reconnectAll(c)
			expectUndisturbed(t, c, 0)
		}
		c.WaitReady()
	}
	rotate(func(p *harness.Process) { p.Trust(old, next) })
	rotate(func(p *harness.Process) { p.Certify(next) })
	c.Present(next)
	rotate(func(p *harness.Process) { p.Trust(next) })

	for _, m := range c.Monitors {
		harness.Check(t, pingOverTLS(m, next, next.Issue()))
		if pingOverTLS(m, next, old.Issue()) == nil {
			t.Errorf("%s still trusts the old authority", m)
		}
	}
	failOverAndBack(t, c)
}

func TestCertificateErrorsCauseNoFailover(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.NewAuthority(t), harness.NewAuthority(t)
	c := harness.New(t, harness.Options{TLS: ours, Nodes: 2, DownAfter: 2 * time.Second})
	master := c.Nodes[0]
	master.Certify(theirs)
	master.Must("CONFIG", "SET", "tls-cert-file", master.TLSFile("tls-cert-file"))
	reconnectAll(c)
	expectUndisturbed(t, c, c.Options.DownAfter+time.Second)
	for _, m := range c.Monitors {
		waitReport(t, "blind", "certificate", m)
	}
}
