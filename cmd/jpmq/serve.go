package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/logging"
)

type serveCmd struct {
	Files []string `arg:"" optional:"" name:"file" help:"Definition files to apply before listening."`
	dataFlag
	Listen       []string `default:"127.0.0.1:5672" sep:"none" placeholder:"ADDRESS" help:"HOST:PORT, or an amqp, amqps, ws or wss URL. Repeatable (default: ${default})."`
	HTTP         string   `name:"http" default:"127.0.0.1:8672" placeholder:"ADDRESS" help:"Where to serve the console, the API, metrics and health checks: HOST:PORT, https://HOST:PORT or off (default: ${default})."`
	NoAutoCreate bool     `help:"Refuse links to unknown addresses instead of creating queues."`
	LogLevel     string   `default:"info" enum:"debug,info,warn,error" placeholder:"LEVEL" help:"One of ${enum} (default: ${default})."`
	TraceFrames  bool     `help:"Log every AMQP frame."`

	TLSCert        string   `group:"Security" placeholder:"FILE" help:"PEM certificate chain for amqps, wss and https. Reloaded when it changes."`
	TLSKey         string   `group:"Security" placeholder:"FILE" help:"PEM key of that certificate."`
	TLSClientCA    string   `group:"Security" name:"tls-client-ca" placeholder:"FILE" help:"PEM authorities whose client certificates may log in."`
	WSOrigin       []string `group:"Security" sep:"none" placeholder:"ORIGIN" help:"Web page that may connect, as SCHEME://HOST[:PORT]. Repeatable."`
	HTTPHost       []string `group:"Security" name:"http-host" sep:"none" placeholder:"NAME" help:"Further host name that the HTTP listener answers to. Repeatable."`
	AllowAnonymous bool     `group:"Security" help:"Admit clients without credentials on every listener."`
	OIDCIssuer     string   `group:"Security" name:"oidc-issuer" placeholder:"URL" help:"OpenID Connect provider whose tokens may log in."`
	OIDCAudience   string   `group:"Security" name:"oidc-audience" placeholder:"NAME" help:"Audience that those tokens must name."`
	OIDCUserClaim  string   `group:"Security" name:"oidc-user-claim" placeholder:"CLAIM" help:"Claim of a token that names its user. Default: sub."`

	Node            string       `group:"Cluster" placeholder:"NAME" help:"This node's name. Without it the broker runs alone."`
	Peers           []string     `group:"Cluster" placeholder:"NAME=HOST:PORT" help:"Every node, this one too, with the address at which it listens for peers."`
	PeerListen      string       `group:"Cluster" placeholder:"HOST:PORT" help:"Where to listen for peers, if not at this node's entry in --peers."`
	PeerCert        string       `group:"Cluster" placeholder:"FILE" help:"PEM certificate chain that this node shows to its peers. Needed beyond loopback."`
	PeerKey         string       `group:"Cluster" placeholder:"FILE" help:"PEM key of that certificate."`
	PeerCA          string       `group:"Cluster" name:"peer-ca" placeholder:"FILE" help:"PEM authorities of the peers' certificates."`
	Advertise       []string     `group:"Cluster" sep:"none" placeholder:"URL" help:"Where clients reach this node, if not at its listeners. Repeatable."`
	ElectionTimeout positiveTime `group:"Cluster" placeholder:"DURATION" help:"The least silence after which a leader is replaced (default: 400ms)."`

	Limits limitFlags `embed:"" group:"Limits"`

	fromVariables []*kong.Value
	misspelled    map[string]string
}

func (*serveCmd) Help() string {
	return `A file that is unchanged since it was last applied is skipped, so a restart never reverts a later change. SIGTERM and Ctrl-C stop the broker cleanly.

Each flag also comes from the variable shown beside it, unless that is empty or the flag is given. In a variable, commas separate repeated values.

Examples:

  jpmq serve examples/orders.jpmq
  jpmq serve --data /var/lib/jpmq --listen amqps://0.0.0.0:5671 \
      --tls-cert cert.pem --tls-key key.pem`
}

func (c *serveCmd) Run() error {
	log, err := c.logger()
	if err != nil {
		return err
	}
	for variable, near := range c.misspelled {
		log.Warn("ignored an unknown variable", zap.String("variable", variable), zap.String("nearest", near))
	}
	// A signal during recovery waits here, so that it too ends in a clean stop.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	signal.Ignore(syscall.SIGPIPE) // losing the log's reader must not kill the broker

	respectMemoryCap(log)
	defer runtime.KeepAlive(reserveHeap())
	b, err := broker.Start(c.config(log))
	if err != nil {
		return blameVariables(err, c.fromVariables)
	}
	c.warnOfIdleFlags(log, append(b.URLs(), b.HTTPURL()))
	select {
	case sig := <-stop:
		log.Info("stopping", zap.Stringer("signal", sig))
	case <-b.Failed():
	}
	signal.Stop(stop) // a second signal kills
	if err := b.Close(); err != nil {
		return fmt.Errorf("the broker stopped: %w", err)
	}
	log.Info("stopped")
	return nil
}

// warnOfIdleFlags names the flags that no listener at urls has a use for. Someone who
// gives a certificate would otherwise believe that the traffic is encrypted.
func (c *serveCmd) warnOfIdleFlags(log *zap.Logger, urls []string) {
	for _, f := range []struct {
		name    string
		given   bool
		schemes []string
	}{
		{"--tls-cert", c.TLSCert != "", []string{"amqps", "wss", "https"}},
		{"--tls-key", c.TLSKey != "", []string{"amqps", "wss", "https"}},
		{"--tls-client-ca", c.TLSClientCA != "", []string{"amqps", "wss", "https"}},
		{"--ws-origin", len(c.WSOrigin) > 0, []string{"ws", "wss"}},
		{"--http-host", len(c.HTTPHost) > 0, []string{"http", "https"}},
	} {
		used := slices.ContainsFunc(urls, func(url string) bool {
			scheme, _, _ := strings.Cut(url, "://")
			return slices.Contains(f.schemes, scheme)
		})
		if f.given && !used {
			log.Warn("ignored a flag, since no listener has a scheme that uses it", zap.String("flag", f.name), zap.Strings("schemes", f.schemes))
		}
	}
}

func (c *serveCmd) logger() (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(c.LogLevel)
	if err != nil {
		return nil, err
	}
	if c.TraceFrames {
		level = min(level, zapcore.InfoLevel) // the level of the trace
	}
	return logging.New(os.Stderr, logging.Options{Level: level, Readable: isTerminal(os.Stderr), Complete: c.TraceFrames}), nil
}

func (c *serveCmd) config(log *zap.Logger) broker.Config {
	cfg := broker.Config{
		DataDir: c.Data, DefinitionFiles: c.Files, Listen: c.Listen,
		TLSCert: c.TLSCert, TLSKey: c.TLSKey, TLSClientCA: c.TLSClientCA,
		WebSocketOrigins: c.WSOrigin, HTTPHosts: c.HTTPHost, AllowAnonymous: c.AllowAnonymous,
		Cluster: broker.ClusterConfig{
			Node: c.Node, Peers: c.Peers, PeerListen: c.PeerListen, PeerCert: c.PeerCert, PeerKey: c.PeerKey, PeerCA: c.PeerCA,
			Advertise: c.Advertise, ElectionTimeout: time.Duration(c.ElectionTimeout),
		},
		OIDCIssuer: c.OIDCIssuer, OIDCAudience: c.OIDCAudience, OIDCUserClaim: c.OIDCUserClaim,
		NoAutoCreate: c.NoAutoCreate, Limits: c.Limits.limits(),
		Logger: log, TraceFrames: c.TraceFrames, Version: buildVersion(),
	}
	if c.HTTP != "off" {
		cfg.HTTP = c.HTTP
	}
	return cfg
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
