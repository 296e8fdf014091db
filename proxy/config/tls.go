package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// listenerTLS asks clients for a certificate if it is given authorities.
func listenerTLS(into **tls.Config, dir string) func(*yaml.Node) error {
	return func(mapping *yaml.Node) error {
		config := new(tls.Config)
		if err := readTLS(mapping, dir, keys{}, config, &config.ClientCAs); err != nil {
			return err
		}
		if len(config.Certificates) == 0 {
			return errors.New("cert and key are missing")
		}
		if config.ClientCAs != nil {
			config.ClientAuth = tls.RequireAndVerifyClientCert
		}
		*into = config
		return nil
	}
}

// dialerTLS trusts the system's authorities unless it is given others.
func dialerTLS(into **tls.Config, dir string) func(*yaml.Node) error {
	return func(mapping *yaml.Node) error {
		config := new(tls.Config)
		*into = config
		return readTLS(mapping, dir, keys{"name": text(&config.ServerName)}, config, &config.RootCAs)
	}
}

func readTLS(mapping *yaml.Node, dir string, k keys, config *tls.Config, authorities **x509.CertPool) error {
	var cert, key []byte
	k["cert"], k["key"] = file(&cert, dir), file(&key, dir)
	k["ca"] = func(node *yaml.Node) error {
		var pem []byte
		if err := file(&pem, dir)(node); err != nil {
			return err
		}
		if *authorities = x509.NewCertPool(); !(*authorities).AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", node.Value)
		}
		return nil
	}
	if err := k.read(mapping); err != nil || cert == nil && key == nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert, key)
	config.Certificates = []tls.Certificate{pair}
	return err
}

// file reads a path that is absolute, or relative to the config file.
func file(into *[]byte, dir string) func(*yaml.Node) error {
	return scalar(into, func(path string) ([]byte, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		return os.ReadFile(path)
	})
}
