package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/internal/replica"
)

const defaultElectionTimeout = 400 * time.Millisecond

// Config says how to run a node.
type Config struct {
	Dir   string
	Store replica.Options
	// HasUsers says that the folder has users to bring to a new cluster, and not in its store.
	HasUsers bool

	Name string
	// Peers has this node's own address, and the nodes with which to found or find a
	// cluster. Once it is a member, the cluster's own list counts.
	Peers []Peer
	// Listen is where to listen for peers, if not at this node's entry in Peers.
	Listen string
	// CertFile, KeyFile and CAFile give mutual TLS, which addresses beyond loopback need.
	CertFile, KeyFile, CAFile string
	// ElectionTimeout is the least silence after which a leader is replaced. It may be zero.
	ElectionTimeout time.Duration

	Log *zap.Logger
}

// A Broker is what a node runs.
type Broker interface {
	// StandBy returns a standby that has seen no record yet. founding is as in a [Spell].
	StandBy(founding bool) Standby
	// Admit waits until the broker can serve a client that a standby passes on. take must not block.
	Admit(ctx context.Context, client Client) (take func(net.Conn), err error)
}

// A Standby follows the store, and is ready to serve it once.
type Standby interface {
	replica.Follower
	// Lead serves for one spell. It returns when ctx has ended and it has stopped using the
	// log. After a planned handover the log works until then. An error that the loss of
	// leadership does not explain stops the node.
	Lead(ctx context.Context, spell *Spell) error
}

// A Peer is a node's name, and the address at which the others reach it.
type Peer struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

func (p Peer) String() string { return p.Name + "=" + p.Address }

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// ParsePeer reads NAME=HOST:PORT.
func ParsePeer(text string) (Peer, error) {
	name, address, _ := strings.Cut(strings.TrimSpace(text), "=")
	p := Peer{name, address}
	return p, p.check()
}

func (p Peer) check() error {
	if !validName.MatchString(p.Name) {
		return fmt.Errorf("%.100q is no name for a node: want NAME=HOST:PORT, with a name of up to 63 letters, digits, dots, hyphens and underscores", p.Name)
	}
	host, port, err := net.SplitHostPort(p.Address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 || host == "" {
		return fmt.Errorf("node %s has the address %.100q: want NAME=HOST:PORT", p.Name, p.Address)
	}
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
		return fmt.Errorf("node %s has the address %s, which others cannot dial; to listen there, use --peer-listen", p.Name, p.Address)
	}
	return nil
}

// clash returns an error if p has the name or the address of one of others.
func (p Peer) clash(others []Peer) error {
	for _, other := range others {
		if other.Name == p.Name || other.Address == p.Address {
			return fmt.Errorf("%s has the name or the address of %s", p, other)
		}
	}
	return nil
}

// complete fills in the defaults, sorts the peers, and returns this node's entry.
func (c *Config) complete() (self Peer, err error) {
	c.Log = cmp.Or(c.Log, zap.NewNop())
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, defaultElectionTimeout)
	if c.ElectionTimeout < 50*time.Millisecond || c.ElectionTimeout > time.Minute {
		return self, fmt.Errorf("--election-timeout must be from 50ms to 1m, got %v", c.ElectionTimeout)
	}
	if c.Name == "" || len(c.Peers) == 0 {
		return self, errors.New("a node of a cluster needs both --node and --peers")
	}
	c.Peers = sortedPeers(c.Peers)
	for i, p := range c.Peers {
		if err := cmp.Or(p.check(), p.clash(c.Peers[:i]), c.checkProtected(p.Address)); err != nil {
			return self, fmt.Errorf("--peers: %w", err)
		}
		if p.Name == c.Name {
			self = p
		}
	}
	if self.Name == "" {
		return self, fmt.Errorf("--peers has no entry for --node %.100q", c.Name)
	}
	c.Listen = cmp.Or(c.Listen, self.Address)
	if err := c.checkProtected(c.Listen); err != nil {
		return self, fmt.Errorf("--peer-listen: %w", err)
	}
	return self, nil
}

func sortedPeers(peers []Peer) []Peer {
	return slices.SortedFunc(slices.Values(peers), func(a, b Peer) int { return cmp.Compare(a.Name, b.Name) })
}

func (c *Config) usesTLS() bool { return c.CertFile != "" || c.KeyFile != "" || c.CAFile != "" }

// IsLoopback reports whether a host is this machine, by a name that no other can use.
func IsLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.Unmap().IsLoopback() || host == "localhost"
}

// checkProtected refuses an address beyond loopback, unless there is TLS.
func (c *Config) checkProtected(address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	if c.usesTLS() || IsLoopback(host) {
		return nil
	}
	return fmt.Errorf("%s is beyond loopback, where peers need mutual TLS: give --peer-cert, --peer-key and --peer-ca", address)
}
