package broker

import (
	"cmp"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/typesys"
)

// Config says how to run a broker. Only DataDir is required.
type Config struct {
	// DataDir is the folder of the store and the users. It is created if need be.
	DataDir string
	// DefinitionFiles are applied in order before the broker listens. A file that
	// has not changed since it was last applied is skipped.
	DefinitionFiles []string

	// Listen holds addresses of the form HOST:PORT, or URLs with the scheme amqp,
	// amqps, ws or wss. The default is a free port on loopback.
	Listen []string
	// HTTP is where the console, the API, the metrics and the health checks are served:
	// HOST:PORT, https://HOST:PORT, or empty for nowhere.
	HTTP string
	// HTTPHosts are the names by which clients may reach HTTP, besides its own host,
	// localhost and IP addresses.
	HTTPHosts []string
	// Version is what the API, the metrics and the AMQP open frame report as the broker's version.
	Version string

	// TLSCert and TLSKey are the PEM files for amqps and wss. With TLSClientCA,
	// clients may log in by certificate. All three are reloaded when they change.
	TLSCert, TLSKey, TLSClientCA string
	// WebSocketOrigins lists the web pages that may connect, as SCHEME://HOST[:PORT].
	WebSocketOrigins []string
	// AllowAnonymous admits clients without credentials on every listener.
	AllowAnonymous bool
	// OIDCIssuer and OIDCAudience let clients log in with the tokens of an OpenID Connect
	// provider. OIDCUserClaim is the claim that names the user, by default "sub".
	OIDCIssuer, OIDCAudience, OIDCUserClaim string

	// Cluster is zero for a single broker.
	Cluster ClusterConfig

	// NoAutoCreate refuses links to unknown addresses.
	NoAutoCreate bool
	Limits       Limits

	// Logger may be nil.
	Logger *zap.Logger
	// TraceFrames logs every frame in and out.
	TraceFrames bool
}

// Limits bound what clients can make the broker do. A zero takes its value from
// DefaultLimits. Sizes are in bytes.
type Limits struct {
	MessageSize     int64
	Depth           int // of nested maps and lists in a body, and of an expression
	ExpressionSize  int64
	DefinitionSize  int64
	Steps           int // to evaluate one expression on one message
	Views           int // distinct live SP/OF pairs
	ViewMemory      int64
	TransactionSize int64
	PendingBytes    int64 // received and not yet stored, in the whole broker
	Connections     int
	Links           int   // on one connection
	StoreSize       int64 // by default, whatever the disk holds
	// These hold for each user who has no limit of their own. By default there is none.
	UserConnections, UserLinks, UserViews int

	HandshakeTimeout time.Duration
	IdleTimeout      time.Duration // after which a silent client is closed
	// TransactionTimeout is how long after its first send or outcome a transaction is
	// rolled back. By default it never is.
	TransactionTimeout time.Duration
}

// DefaultLimits returns the limits that apply when none are set.
func DefaultLimits() Limits {
	return Limits{
		MessageSize:      64 << 20,
		Depth:            128,
		ExpressionSize:   64 << 10,
		DefinitionSize:   4 << 20,
		Steps:            10_000_000,
		Views:            10_000,
		ViewMemory:       2 << 30,
		TransactionSize:  256 << 20,
		PendingBytes:     1 << 30,
		Connections:      20_000,
		Links:            10_000,
		HandshakeTimeout: 10 * time.Second,
		IdleTimeout:      time.Minute,
	}
}

// complete fills in the defaults and checks the result.
func (l Limits) complete() (Limits, error) {
	const gib, endless = 1 << 30, 1 << 62
	d := DefaultLimits()
	err := cmp.Or(
		settle(&l.MessageSize, d.MessageSize, gib, "--max-message-size"),
		settle(&l.Depth, d.Depth, typesys.MaxDepth, "--max-depth"),
		settle(&l.ExpressionSize, d.ExpressionSize, gib, "--max-expression-size"),
		settle(&l.DefinitionSize, d.DefinitionSize, gib, "--max-definition-size"),
		settle(&l.Steps, d.Steps, gib, "--max-steps"),
		settle(&l.Views, d.Views, gib, "--max-views"),
		settle(&l.ViewMemory, d.ViewMemory, endless, "--max-view-memory"),
		settle(&l.TransactionSize, d.TransactionSize, gib, "--max-transaction-size"),
		settle(&l.PendingBytes, d.PendingBytes, endless, "--max-pending-bytes"),
		settle(&l.Connections, d.Connections, gib, "--max-connections"),
		settle(&l.Links, d.Links, gib, "--max-links"),
		settle(&l.StoreSize, d.StoreSize, endless, "--max-store-size"),
		settle(&l.UserConnections, d.UserConnections, gib, "--max-user-connections"),
		settle(&l.UserLinks, d.UserLinks, gib, "--max-user-links"),
		settle(&l.UserViews, d.UserViews, gib, "--max-user-views"),
		settle(&l.HandshakeTimeout, d.HandshakeTimeout, 24*time.Hour, "--handshake-timeout"),
		settle(&l.IdleTimeout, d.IdleTimeout, 24*time.Hour, "--idle-timeout"),
		settle(&l.TransactionTimeout, d.TransactionTimeout, 30*24*time.Hour, "--transaction-timeout"),
	)
	return l, err
}

func (l Limits) ofCore() core.Limits {
	return core.Limits{
		Depth: l.Depth, ExpressionSize: int(l.ExpressionSize), DefinitionSize: int(l.DefinitionSize),
		Steps: l.Steps, Views: l.Views, ViewMemory: l.ViewMemory,
		TransactionSize: l.TransactionSize, StagedBytes: l.PendingBytes, StoreSize: l.StoreSize,
	}
}

func settle[T ~int | ~int64](limit *T, standard, most T, flag string) error {
	if *limit < 0 || *limit > most {
		return fmt.Errorf("%s must be above 0 and at most %v, got %v", flag, most, *limit)
	}
	*limit = cmp.Or(*limit, standard)
	return nil
}
