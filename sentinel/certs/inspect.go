package certs

import (
	"bytes"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/config"
)

// Inspect describes the certificates as their files have them now.
// It leaves out the authorities that issued none of ours: a bundle often holds expired ones.
func Inspect(files config.TLS) (all []status.Certificate) {
	add := func(file string, cert *x509.Certificate) {
		entry := status.Certificate{File: file, Subject: cert.Subject.String(), NotBefore: cert.NotBefore, NotAfter: cert.NotAfter}
		if !slices.Contains(all, entry) {
			all = append(all, entry)
		}
	}
	read := func(file string) []*x509.Certificate {
		if file == "" {
			return nil
		}
		certs, err := readCertificates(file)
		if err != nil {
			all = append(all, status.Certificate{File: file, Unreadable: err.Error()})
		}
		return certs
	}
	authorities := read(files.CAFile)
	// During a rotation the bundle holds the same authority twice, and the later one counts.
	slices.SortFunc(authorities, func(a, b *x509.Certificate) int { return b.NotAfter.Compare(a.NotAfter) })
	for _, file := range []string{files.CertFile, files.ClientCertFile} {
		for _, cert := range read(file) {
			add(file, cert)
			issued := func(ca *x509.Certificate) bool { return bytes.Equal(ca.RawSubject, cert.RawIssuer) && !ca.Equal(cert) }
			if i := slices.IndexFunc(authorities, issued); i >= 0 {
				add(files.CAFile, authorities[i])
			}
		}
	}
	return all
}

func readCertificates(file string) (certs []*x509.Certificate, err error) {
	_, blocks, err := readPEM(file)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		// The file may hold the key too.
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			certs = append(certs, cert)
		}
	}
	if len(certs) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	return certs, nil
}
