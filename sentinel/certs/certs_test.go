package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/picket-ha/picket/sentinel/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type identity struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// issue makes a certificate that names no host; with no issuer, an authority's.
func issue(t *testing.T, issuer *identity) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &identity{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return &identity{cert, key}
}

func (id *identity) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.cert.Raw})
}

// install writes a new certificate from the authority, its key and the authority into dir.
func install(t *testing.T, dir string, authority *identity, password string) config.TLS {
	t.Helper()
	files := config.TLS{
		CertFile: filepath.Join(dir, "cert"), KeyFile: filepath.Join(dir, "key"), CAFile: filepath.Join(dir, "ca"),
		KeyPass: password, AuthClients: "yes",
	}
	id, block := issue(t, authority), &pem.Block{Type: "PRIVATE KEY"}
	if password != "" {
		block.Type = "ENCRYPTED PRIVATE KEY"
	}
	var err error
	block.Bytes, err = pkcs8.MarshalPrivateKey(id.key, []byte(password), nil)
	must(t, err)
	must(t, os.WriteFile(files.KeyFile, pem.EncodeToMemory(block), 0o600))
	must(t, os.WriteFile(files.CertFile, id.pem(), 0o600))
	must(t, os.WriteFile(files.CAFile, authority.pem(), 0o600))
	return files
}

func load(t *testing.T, files config.TLS) *Certs {
	t.Helper()
	c, err := Load(files)
	must(t, err)
	return c
}

func handshake(t *testing.T, client, server *tls.Config) error {
	t.Helper()
	l, err := tls.Listen("tcp", "127.0.0.1:0", server)
	must(t, err)
	defer l.Close()
	served := make(chan error)
	go func() {
		conn, err := l.Accept()
		if err == nil {
			err = conn.(*tls.Conn).Handshake()
			_ = conn.Close()
		}
		served <- err
	}()
	conn, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	defer conn.Close()
	return errors.Join(tls.Client(conn, client).Handshake(), <-served)
}

func TestBothSidesVerifyTheChainButNotTheHostName(t *testing.T) {
	authority := issue(t, nil)
	files := install(t, t.TempDir(), authority, "")
	server := load(t, files)
	must(t, handshake(t, load(t, install(t, t.TempDir(), authority, "")).Client(), server.Server()))

	outsider := install(t, t.TempDir(), issue(t, nil), "")
	err := handshake(t, load(t, outsider).Client(), server.Server())
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("a client trusted another authority's server: %v", err)
	}
	outsider.CAFile = files.CAFile
	anonymous := config.TLS{CAFile: files.CAFile}
	for auth, want := range map[string][2]bool{"yes": {false, false}, "optional": {true, false}, "no": {true, true}} {
		files.AuthClients = auth
		for i, client := range []config.TLS{anonymous, outsider} {
			if err := handshake(t, load(t, client).Client(), load(t, files).Server()); (err == nil) != want[i] {
				t.Errorf("tls-auth-clients %s, client %d: %v", auth, i, err)
			}
		}
	}
}

func TestReplacedFilesTakeEffectAndBadOnesDoNot(t *testing.T) {
	dir, first, second := t.TempDir(), issue(t, nil), issue(t, nil)
	files := install(t, dir, first, "")
	c := load(t, files)
	server, client := c.Server(), c.Client()
	settle := func() (bool, error) {
		if reloaded, err := c.poll(); reloaded || err != nil {
			t.Fatalf("files were read while they might still be changing: %v", err)
		}
		return c.poll()
	}
	worksWith := func(authority *identity) {
		t.Helper()
		peer := load(t, install(t, t.TempDir(), authority, ""))
		must(t, errors.Join(handshake(t, peer.Client(), server), handshake(t, client, peer.Server())))
	}

	for _, bad := range []struct {
		path string
		text []byte
	}{{files.CAFile, slices.Concat(second.pem(), first.pem()[:99])}, {files.CAFile, nil}, {files.CertFile, second.pem()}} {
		install(t, dir, first, "")
		must(t, os.WriteFile(bad.path, bad.text, 0o600))
		if _, err := settle(); err == nil || !strings.Contains(err.Error(), bad.path) {
			t.Fatalf("a bad %s gave %v", bad.path, err)
		}
		worksWith(first)
	}
	install(t, dir, second, "")
	_, err := settle()
	must(t, err)
	worksWith(second)
}

func TestRefusedFilesAreReportedOnceAndTriedAgain(t *testing.T) {
	dir := t.TempDir()
	c := load(t, install(t, dir, issue(t, nil), ""))
	// Like a wrong owner, a wrong password can be put right with no change to the stamp.
	install(t, dir, issue(t, nil), "secret")
	reports := 0
	for range 4 {
		if _, err := c.poll(); err != nil {
			reports++
		}
	}
	c.files.KeyPass = "secret"
	if reloaded, err := c.poll(); !reloaded || err != nil || reports != 1 {
		t.Errorf("after %d reports, reloaded is %v: %v", reports, reloaded, err)
	}
}

func TestFilesLoadAsPeopleSaveThem(t *testing.T) {
	files := install(t, t.TempDir(), issue(t, nil), "")
	for path, before := range map[string]string{files.CertFile: "", files.KeyFile: "", files.CAFile: "\ufeff" + string(issue(t, nil).pem())} {
		text, err := os.ReadFile(path)
		must(t, err)
		saved := strings.ReplaceAll(before+"\ufeff"+strings.TrimSpace(string(text)), "\n", "\r\n")
		must(t, os.WriteFile(path, []byte(saved), 0o600))
	}
	c := load(t, files)
	must(t, handshake(t, c.Client(), c.Server()))
}

func TestInspectionReadsFilesAsAStartDoes(t *testing.T) {
	authority := issue(t, nil)
	files := install(t, t.TempDir(), authority, "")
	must(t, os.WriteFile(files.CAFile, slices.Concat([]byte("\ufeff"), authority.pem(), issue(t, nil).pem()), 0o600))
	if got := Inspect(files); len(got) != 2 || got[0].File != files.CertFile || got[1].Subject != authority.cert.Subject.String() {
		t.Errorf("got %+v, want the certificate and its issuer", got)
	}
	must(t, os.WriteFile(files.CAFile, slices.Concat(authority.pem(), authority.pem()[:99]), 0o600))
	if got := Inspect(files); !strings.Contains(got[0].Unreadable, "cut short") {
		t.Errorf("a damaged bundle gave %+v", got)
	}
}

func TestAnEncryptedKeyNeedsItsPassword(t *testing.T) {
	files := install(t, t.TempDir(), issue(t, nil), "secret")
	load(t, files)
	for _, files.KeyPass = range []string{"", "other"} {
		if _, err := Load(files); err == nil || !strings.Contains(err.Error(), "missing or wrong") {
			t.Errorf("password %q: %v", files.KeyPass, err)
		}
	}
}

func TestOnlyHashedNamesInADirectoryAreTrusted(t *testing.T) {
	files := install(t, t.TempDir(), issue(t, nil), "")
	authority := files.CAFile
	files.CAFile, files.CADir = "", filepath.Dir(authority)
	if _, err := Load(files); err == nil {
		t.Fatal("a directory with no hashed name was accepted")
	}
	must(t, os.Symlink(authority, filepath.Join(files.CADir, "0123abcd.0")))
	c := load(t, files)
	must(t, handshake(t, c.Client(), c.Server()))
}

func TestRestrictionsAreEnforcedOrRefused(t *testing.T) {
	for list, want := range map[string]int{
		"": 6, "DEFAULT:!MEDIUM": 6, "HIGH:!aNULL:!CHACHA20@STRENGTH": 4, "ECDHE+AES256:-aRSA": 1,
		"ECDHE-RSA-AES128-GCM-SHA256:DHE-RSA-AES128-GCM-SHA256": 1, "!AES:ALL": 2, "AES128-SHA": 0, "RSA": 0,
	} {
		if ids, err := parseCiphers(list); len(ids) != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d ciphers and %v, want %d", list, len(ids), err, want)
		}
	}
	for _, refused := range []config.TLS{{Protocols: "TLSv1.1"}, {Protocols: "SSLv3 TLSv1.2"}, {CipherSuites: "TLS_AES_256_GCM_SHA384"}} {
		if _, err := restrictions(refused); err == nil {
			t.Errorf("%+v was accepted", refused)
		}
	}
	old := install(t, t.TempDir(), issue(t, nil), "")
	strict := old
	old.Protocols, strict.Protocols = "TLSv1 TLSv1.2", "tlsv1.3"
	must(t, handshake(t, load(t, old).Client(), load(t, old).Server()))
	if handshake(t, load(t, old).Client(), load(t, strict).Server()) == nil {
		t.Error("a TLS 1.3 port accepted TLS 1.2")
	}
}
