package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// Authority is a certificate authority that lasts for one test.
type Authority struct {
	t    T
	root tls.Certificate
}

// NewAuthority makes an authority with a key of its own.
func NewAuthority(t T) *Authority {
	t.Helper()
	a := &Authority{t: t}
	a.root = a.sign(&x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign})
	return a
}

// Issue returns a new certificate, for a client or a server on loopback.
func (a *Authority) Issue() tls.Certificate {
	a.t.Helper()
	return a.sign(&x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
}

// Pool holds only this authority.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.root.Leaf)
	return pool
}

func (a *Authority) sign(template *x509.Certificate) tls.Certificate {
	a.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(a.t, err)
	template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: rand.Text()}, true
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	issuer := a.root
	if template.IsCA {
		issuer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	Check(a.t, err)
	leaf, err := x509.ParseCertificate(der)
	Check(a.t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// Present makes the observer show a certificate from the authority. It verifies nobody's.
func (c *Cluster) Present(issuer *Authority) {
	c.clientTLS.Store(&tls.Config{Certificates: []tls.Certificate{issuer.Issue()}, InsecureSkipVerify: true})
}

// TLSFile is the path for a directive such as tls-cert-file.
func (p *Process) TLSFile(directive string) string {
	return filepath.Join(filepath.Dir(p.ConfigPath), directive+".pem")
}

// Certify replaces the process's certificate and key files.
func (p *Process) Certify(issuer *Authority) {
	p.cluster.t.Helper()
	certificate := issuer.Issue()
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	Check(p.cluster.t, err)
	p.writePEM("tls-key-file", "PRIVATE KEY", key)
	p.writePEM("tls-cert-file", "CERTIFICATE", certificate.Leaf.Raw)
}

// Trust replaces the process's file of authorities.
func (p *Process) Trust(authorities ...*Authority) {
	p.cluster.t.Helper()
	var roots [][]byte
	for _, a := range authorities {
		roots = append(roots, a.root.Leaf.Raw)
	}
	p.writePEM("tls-ca-cert-file", "CERTIFICATE", roots...)
}

func (p *Process) writePEM(directive, kind string, blocks ...[]byte) {
	p.cluster.t.Helper()
	var text []byte
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: block})...)
	}
	Check(p.cluster.t, os.WriteFile(p.TLSFile(directive), text, 0o600))
}

// speakOnlyTLS turns the process's port into a TLS port, and its outgoing links into TLS links.
func (p *Process) speakOnlyTLS(authority *Authority) {
	p.cluster.t.Helper()
	p.Certify(authority)
	p.Trust(authority)
	p.Config = append(p.Config, "port 0", "tls-port "+strconv.Itoa(p.Addr().Port), "tls-replication yes")
	for _, directive := range []string{"tls-cert-file", "tls-key-file", "tls-ca-cert-file"} {
		p.Config = append(p.Config, directive+" "+strconv.Quote(p.TLSFile(directive)))
	}
	p.ResetConfig()
}
