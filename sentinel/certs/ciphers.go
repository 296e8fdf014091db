package certs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/picket-ha/picket/sentinel/config"
)

// cipher is a TLS 1.2 suite, with the words of OpenSSL's cipher lists that select it. The first is its name.
type cipher struct {
	id    uint16
	words string
}

const (
	everyCipher = " ALL DEFAULT HIGH TLSv1.2 ECDHE EECDH ECDH kECDHE kEECDH"
	byECDSA     = " ECDSA aECDSA" + everyCipher
	byRSA       = " aRSA" + everyCipher
)

// ciphers are all that Picket offers for TLS 1.2: each has forward secrecy and authenticated encryption.
var ciphers = []cipher{
	{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "ECDHE-ECDSA-AES128-GCM-SHA256 AES AES128 AESGCM" + byECDSA},
	{tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, "ECDHE-ECDSA-AES256-GCM-SHA384 AES AES256 AESGCM" + byECDSA},
	{tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305 CHACHA20" + byECDSA},
	{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256 AES AES128 AESGCM" + byRSA},
	{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384 AES AES256 AESGCM" + byRSA},
	{tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305 CHACHA20" + byRSA},
}

// tls13Suites cannot be narrowed in Go.
var tls13Suites = []string{"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"}

// restrictions allows no more than tls-protocols, tls-ciphers and tls-ciphersuites do.
func restrictions(files config.TLS) (*tls.Config, error) {
	versions, err := parseProtocols(files.Protocols)
	if err != nil {
		return nil, fmt.Errorf("tls-protocols: %w", err)
	}
	settings := &tls.Config{MinVersion: slices.Min(versions), MaxVersion: slices.Max(versions)}
	if settings.MinVersion == tls.VersionTLS12 {
		if settings.CipherSuites, err = parseCiphers(files.Ciphers); err != nil {
			return nil, fmt.Errorf("tls-ciphers: %w", err)
		}
	}
	if settings.MaxVersion == tls.VersionTLS13 && files.CipherSuites != "" {
		for _, suite := range tls13Suites {
			if !slices.Contains(strings.Split(files.CipherSuites, ":"), suite) {
				return nil, fmt.Errorf("tls-ciphersuites: %s cannot be turned off; list it, or set tls-protocols TLSv1.2", suite)
			}
		}
	}
	return settings, nil
}

func parseProtocols(list string) ([]uint16, error) {
	if list == "" {
		return []uint16{tls.VersionTLS12, tls.VersionTLS13}, nil
	}
	var versions []uint16
	for _, name := range strings.Fields(list) {
		switch strings.ToLower(name) {
		case "tlsv1.2":
			versions = append(versions, tls.VersionTLS12)
		case "tlsv1.3":
			versions = append(versions, tls.VersionTLS13)
		case "tlsv1", "tlsv1.1":
		default:
			return nil, fmt.Errorf("unknown protocol %q", name)
		}
	}
	if len(versions) == 0 {
		return nil, errors.New("TLSv1.2 or TLSv1.3 is needed; older protocols are never offered")
	}
	return versions, nil
}

// parseCiphers evaluates an OpenSSL cipher list over Picket's ciphers. Any other word selects none of them.
func parseCiphers(list string) ([]uint16, error) {
	if list == "" {
		list = "ALL"
	}
	rules := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(":, ", r) })
	var ids []uint16
	for _, c := range ciphers {
		if c.isAllowedBy(rules) {
			ids = append(ids, c.id)
		}
	}
	if len(ids) == 0 {
		return nil, errors.New("the list allows no ECDHE cipher with AES-GCM or ChaCha20, and no others are offered")
	}
	return ids, nil
}

func (c cipher) isAllowedBy(rules []string) bool {
	allowed := false
	for _, rule := range rules {
		rule, _, _ = strings.Cut(rule, "@") // @STRENGTH sorts, and every cipher here meets @SECLEVEL=3
		if !c.matches(strings.TrimLeft(rule, "!-+")) {
			continue
		}
		switch rule[0] {
		case '!':
			return false
		case '-':
			allowed = false
		case '+': // only moves it to the end
		default:
			allowed = true
		}
	}
	return allowed
}

// matches reports whether all parts of a selector such as ECDHE+AESGCM hold.
func (c cipher) matches(selector string) bool {
	for word := range strings.SplitSeq(selector, "+") {
		if !slices.Contains(strings.Fields(c.words), word) {
			return false
		}
	}
	return true
}
