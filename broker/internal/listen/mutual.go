package listen

import (
	"crypto/tls"
	"crypto/x509"
)

// MutualTLS configures connections on which each end must show a certificate of the same
// authorities. It follows changes to its files, as a listener does.
type MutualTLS struct {
	pair        *watched[tls.Certificate]
	authorities *watched[*x509.CertPool]
}

// NewMutualTLS reads the three files of cfg, whose Log must be set.
func NewMutualTLS(cfg Config) (*MutualTLS, error) {
	pair, err := watch(cfg.Log, cfg.parsePair, cfg.CertFile, cfg.KeyFile)
	if err != nil {
		return nil, err
	}
	authorities, err := watch(cfg.Log, cfg.parseAuthorities, cfg.ClientCAFile)
	if err != nil {
		return nil, err
	}
	return &MutualTLS{pair, authorities}, nil
}

// Server returns the configuration for one connection that was accepted.
func (m *MutualTLS) Server() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{m.pair.get()},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: m.authorities.get(), SessionTicketsDisabled: true,
	}
}

// Client returns the configuration for one connection to host.
func (m *MutualTLS) Client(host string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{m.pair.get()},
		RootCAs: m.authorities.get(), ServerName: host,
	}
}
