// Package certs turns the tls-* directives into TLS settings, and follows their files as they are replaced.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/sentinel/config"
)

const pollPeriod = 500 * time.Millisecond

// Certs holds the certificates in use. A handshake never waits for the disk.
type Certs struct {
	files config.TLS
	// base holds the protocol versions and ciphers.
	base    *tls.Config
	current atomic.Pointer[material]
	// loaded and seen are the stamps of the files in use, and of those at the last poll.
	loaded, seen string
	// reported is set once the files that were seen have been refused.
	reported bool
}

// Load reads the files. It refuses a restriction on protocols or ciphers that it cannot enforce.
func Load(files config.TLS) (*Certs, error) {
	base, err := restrictions(files)
	if err != nil {
		return nil, err
	}
	c := &Certs{files: files, base: base, loaded: stamp(files)}
	m, err := readMaterial(files)
	if err != nil {
		return nil, err
	}
	c.current.Store(m)
	return c, nil
}

// Server returns the settings for the TLS port.
func (c *Certs) Server() *tls.Config {
	settings := c.base.Clone()
	switch c.files.AuthClients {
	case "no":
		settings.ClientAuth = tls.NoClientCert
	case "optional":
		settings.ClientAuth = tls.VerifyClientCertIfGiven
	default:
		settings.ClientAuth = tls.RequireAndVerifyClientCert
	}
	// A resumed session would outlive the certificate that it was made with.
	settings.SessionTicketsDisabled = true
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		m, now := c.current.Load(), settings.Clone()
		now.Certificates, now.ClientCAs = []tls.Certificate{m.server}, m.authorities
		return now, nil
	}}
}

// Client returns the settings for outgoing connections. As in Redis, the chain is verified and
// the host name is not: nodes are found by address, and their certificates rarely list it.
func (c *Certs) Client() *tls.Config {
	settings := c.base.Clone()
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &c.current.Load().client, nil
	}
	settings.InsecureSkipVerify = true // VerifyConnection takes its place
	settings.VerifyConnection = c.verifyChain
	return settings
}

func (c *Certs) verifyChain(state tls.ConnectionState) error {
	chain := state.PeerCertificates
	if len(chain) == 0 {
		return &tls.CertificateVerificationError{Err: errors.New("the server sent no certificate")}
	}
	options := x509.VerifyOptions{Roots: c.current.Load().authorities, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

// Watch reloads the files whenever they change, until ctx ends. Open connections are not affected.
func (c *Certs) Watch(ctx context.Context, log *zap.Logger) {
	ticker := time.NewTicker(pollPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if reloaded, err := c.poll(); err != nil {
			log.Warn("The changed TLS files cannot be used; keeping the previous ones", zap.Error(err))
		} else if reloaded {
			log.Info("Reloaded the TLS certificates")
		}
	}
}

// poll loads changed files once they have stood still for a period: a bundle cut between
// two certificates looks whole. Files that fail are reported once and tried at every poll, since the
// cause, such as their owner or a lack of descriptors, can pass and leave the stamp as it is.
func (c *Certs) poll() (reloaded bool, err error) {
	now := stamp(c.files)
	if now != c.seen {
		c.seen, c.reported = now, false
		return false, nil
	}
	if now == c.loaded {
		return false, nil
	}
	m, err := readMaterial(c.files)
	switch {
	case err == nil:
		c.loaded = now
		c.current.Store(m)
		return true, nil
	case c.reported:
		return false, nil
	}
	c.reported = true
	return false, err
}
