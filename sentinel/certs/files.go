package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/picket-ha/picket/sentinel/config"
)

// material is one consistent reading of the files.
type material struct {
	server, client tls.Certificate
	// authorities is never nil, which would mean the system's.
	authorities *x509.CertPool
}

func readMaterial(files config.TLS) (*material, error) {
	m := &material{authorities: x509.NewCertPool()}
	var err error
	// The command-line client may have no certificate of its own.
	if files.CertFile != "" {
		if m.server, err = readPair(files.CertFile, files.KeyFile, files.KeyPass); err != nil {
			return nil, err
		}
	}
	m.client = m.server
	if files.ClientCertFile != "" {
		if m.client, err = readPair(files.ClientCertFile, files.ClientKeyFile, files.ClientKeyPass); err != nil {
			return nil, err
		}
	}
	return m, readAuthorities(m.authorities, files)
}

// readPEM refuses a file that ends in the middle of a block.
func readPEM(path string) ([]byte, []*pem.Block, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	// A bundle that was joined from several files may have a byte-order mark before each block.
	data = bytes.ReplaceAll(data, []byte("\ufeff"), nil)
	var blocks []*pem.Block
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) != bytes.Count(data, []byte("-----BEGIN")) {
		return nil, nil, fmt.Errorf("%s: a PEM block is cut short or damaged", path)
	}
	return data, blocks, nil
}

func readPair(certFile, keyFile, password string) (tls.Certificate, error) {
	chain, _, err := readPEM(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	_, blocks, err := readPEM(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	var key []byte
	for _, block := range blocks {
		plain, err := decrypt(block, password)
		if err != nil {
			return tls.Certificate{}, fmt.Errorf("%s: the key is encrypted, and its password is missing or wrong: %w", keyFile, err)
		}
		key = append(key, pem.EncodeToMemory(plain)...)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	return pair, nil
}

//nolint:staticcheck // OpenSSL's old key encryption is deprecated, but such keys are still in use
func decrypt(block *pem.Block, password string) (*pem.Block, error) {
	switch {
	case block.Type == "ENCRYPTED PRIVATE KEY":
		if password == "" {
			return nil, errors.New("none was given")
		}
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		return &pem.Block{Type: "PRIVATE KEY", Bytes: der}, err
	case x509.IsEncryptedPEMBlock(block):
		der, err := x509.DecryptPEMBlock(block, []byte(password))
		return &pem.Block{Type: block.Type, Bytes: der}, err
	default:
		return block, nil
	}
}

func readAuthorities(pool *x509.CertPool, files config.TLS) error {
	if files.CAFile != "" {
		data, _, err := readPEM(files.CAFile)
		if err != nil {
			return err
		}
		if !pool.AppendCertsFromPEM(data) {
			return fmt.Errorf("%s holds no certificate", files.CAFile)
		}
	}
	found := false
	for _, path := range authorityFiles(files.CADir) {
		data, _, err := readPEM(path)
		if err != nil {
			return err
		}
		found = pool.AppendCertsFromPEM(data) || found
	}
	if files.CADir != "" && files.CAFile == "" && !found {
		return fmt.Errorf("%s holds no certificate under a hashed name; run \"openssl rehash\" on it", files.CADir)
	}
	return nil
}

// authorityFiles lists what OpenSSL would trust in a directory: only the files with hashed names.
func authorityFiles(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if hashed, _ := filepath.Match(strings.Repeat("[0-9a-f]", 8)+".[0-9]*", entry.Name()); hashed {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// stamp changes when any of the files does, or a symlink to one is pointed elsewhere.
func stamp(files config.TLS) string {
	paths := []string{files.CertFile, files.KeyFile, files.ClientCertFile, files.ClientKeyFile, files.CAFile}
	var text []byte
	for _, path := range append(paths, authorityFiles(files.CADir)...) {
		if info, err := os.Stat(path); err == nil {
			target, _ := filepath.EvalSymlinks(path)
			text = fmt.Appendln(text, target, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
	}
	return string(text)
}
