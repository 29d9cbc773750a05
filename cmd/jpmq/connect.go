package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/failover"
)

const defaultURL = "amqp://127.0.0.1:5672"

// connectionFlags is embedded by the commands that talk AMQP to a broker.
type connectionFlags struct {
	URL brokerAddresses `group:"Connection" env:"JPMQ_URL" sep:"none" placeholder:"URL" help:"The broker, as amqp, amqps, ws or wss://[USER[:PASSWORD]@]HOST[:PORT]. For a cluster, several: repeated, or with commas between. The password may be in JPMQ_PASSWORD instead. Default: amqp://127.0.0.1:5672."`
	transportFlags
}

// transportFlags is what AMQP and HTTP connections have in common.
type transportFlags struct {
	TLSCA   string       `group:"Connection" name:"tls-ca" placeholder:"FILE" help:"PEM authorities to trust instead of the system's."`
	TLSCert string       `group:"Connection" and:"certificate" placeholder:"FILE" help:"PEM client certificate to log in with."`
	TLSKey  string       `group:"Connection" and:"certificate" placeholder:"FILE" help:"PEM key of that certificate."`
	Timeout positiveTime `group:"Connection" default:"10s" help:"Give up on a broker that is silent for this long."`
}

func (f *connectionFlags) config() (client.Config, error) {
	security, err := f.tlsConfig()
	urls := f.URL.or(defaultURL)
	return client.Config{
		URL: urls[0], Others: urls[1:], Password: os.Getenv("JPMQ_PASSWORD"),
		TLS: security, Timeout: time.Duration(f.Timeout),
	}, err
}

func (f *connectionFlags) dial(ctx context.Context) (*client.Conn, error) {
	cfg, err := f.config()
	if err != nil {
		return nil, err
	}
	return client.Dial(ctx, cfg)
}

// tlsConfig returns nil if no flag asks for anything.
func (f *transportFlags) tlsConfig() (*tls.Config, error) {
	return loadTLS("", f.TLSCA, f.TLSCert, f.TLSKey)
}

func loadTLS(side client.Side, caFile, certFile, keyFile string) (*tls.Config, error) {
	if caFile == "" && certFile == "" {
		return nil, nil
	}
	cfg := &tls.Config{}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", side.Flag("tls-ca"), err)
		}
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s holds no PEM certificate", side.Flag("tls-ca"), caFile)
		}
	}
	if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", side.Flag("tls-cert"), side.Flag("tls-key"), err)
		}
		cfg.Certificates = []tls.Certificate{certificate}
	}
	return cfg, nil
}

// brokerAddresses may be left out, but not left empty: --url "$STAGING" with no such
// variable must not reach the broker at the default address.
type brokerAddresses []string

// or returns at least one address.
func (a brokerAddresses) or(fallback string) []string {
	if strings.Join(a, "") == "" {
		return []string{fallback}
	}
	return failover.Split(a...)
}

// AfterApply checks only the command line, since an empty JPMQ_URL or JPMQ_HTTP counts as unset.
func (a brokerAddresses) AfterApply(ctx *kong.Context, path *kong.Path) error {
	given := slices.Contains(ctx.Path, path)
	if given && slices.ContainsFunc(a, func(text string) bool { return strings.TrimSpace(text) == "" }) {
		return fmt.Errorf("--%s: must not be empty; leave it out for the default address", path.Flag.Name)
	}
	return nil
}

// A nonBlank is a flag or argument that may be left out, but not left empty: a shell
// variable that was never set must not turn --sp "$WANTED" into "take everything".
// Nor may it be repeated, since a second --sp would silently undo the first.
type nonBlank string

func (s *nonBlank) UnmarshalText(text []byte) error {
	if strings.TrimSpace(string(text)) == "" {
		return errors.New("must not be empty")
	}
	if *s != "" {
		return errors.New("is given twice")
	}
	*s = nonBlank(text)
	return nil
}
