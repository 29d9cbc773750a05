package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/shovel"
)

// largestWindow keeps a window's credit, and its memory, within reason.
const largestWindow = 100_000

type shovelCmd struct {
	From       []string      `required:"" sep:"none" env:"JPMQ_FROM" placeholder:"URL/ADDRESS" help:"Where to take messages from."`
	To         []string      `required:"" sep:"none" env:"JPMQ_TO" placeholder:"URL/ADDRESS" help:"Where to put them."`
	Reject     nonBlank      `placeholder:"[URL/]ADDRESS" help:"Where to put what the target rejects: an address at the target's broker, or a URL and address at either broker. Without it such messages stay at the source."`
	Follow     bool          `short:"f" xor:"end" help:"Keep running when the source is empty."`
	Wait       positiveTime  `xor:"end" placeholder:"DURATION" help:"Take the source for empty when it has had nothing for this long (default: 1s)."`
	Create     bool          `help:"Create the target and the reject address, at a JPMQ broker, as untyped queues."`
	Durable    bool          `help:"Mark every message as durable."`
	AllowDrops bool          `help:"Remove a message from the source even if the target drops it, as a repeat or for want of a subscriber."`
	Window     positiveCount `default:"1000" placeholder:"N" help:"The most messages under way, and so the most that one failure repeats (default: ${default})."`
	GiveUp     positiveTime  `placeholder:"DURATION" help:"Fail when a broker has been away or full for this long (default: never)."`
	Timeout    positiveTime  `default:"10s" help:"Connect anew to a broker that is silent for this long."`

	Source shovelSide `embed:"" prefix:"from-" xorprefix:"from-" group:"Source"`
	Target shovelSide `embed:"" prefix:"to-" xorprefix:"to-" group:"Target"`
}

// shovelSide is how to connect to one of the two brokers.
type shovelSide struct {
	PasswordFile string `placeholder:"FILE" help:"File that holds the password."`
	Vhost        string `placeholder:"NAME" help:"Virtual host of RabbitMQ."`
	WSPath       string `name:"ws-path" placeholder:"PATH" help:"Path of the WebSocket, for a ws or wss URL."`
	TLSCA        string `name:"tls-ca" placeholder:"FILE" help:"PEM authorities to trust instead of the system's."`
	TLSCert      string `and:"certificate" placeholder:"FILE" help:"PEM client certificate to log in with."`
	TLSKey       string `and:"certificate" placeholder:"FILE" help:"PEM key of that certificate."`
}

func (*shovelCmd) Help() string {
	return `Moves messages until the source is empty, or with --follow until it is stopped. A message leaves the source only after the target has accepted it. The exit code is 1 if the target rejected any, or if any was held back because the target might drop it as a repeat.

URL is amqp, amqps, ws or wss://[USER[:PASSWORD]@]HOST[:PORT]. For a cluster give several, as in amqp://a,b,c/orders, or repeat the flag. Passwords are safer in JPMQ_FROM_PASSWORD and JPMQ_TO_PASSWORD, or in files.

Examples:

  jpmq shovel --from amqp://app@rabbit/queues/orders --to amqp://localhost/orders --reject orders.rejected --create
  jpmq shovel --from 'amqp://localhost/orders?sp=COUNT(lines) > 3' --to amqp://artemis:61616/orders --follow`
}

func (c *shovelCmd) Validate() error {
	if c.Window > largestWindow {
		return fmt.Errorf("--window must be at most %d", largestWindow)
	}
	return cmp.Or(checkEnd("--from", c.From), checkEnd("--to", c.To))
}

// checkEnd leaves a flag that is missing for kong to report.
func checkEnd(flag string, lists []string) error {
	if _, _, err := shovel.Split(lists...); err != nil && len(lists) > 0 {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

func (c *shovelCmd) Run() error {
	cfg, err := c.config()
	if err != nil {
		return err
	}
	bar := newProgress()
	cfg.Note = func(text string) {
		bar.clear()
		notef("%s", text)
	}
	cfg.Progress = func(moved int) {
		select {
		case <-bar.due.C:
			bar.show(moved)
		default:
		}
	}
	result, err := shovel.Run(interruptible(), cfg)
	bar.clear()

	if _, stopped := errors.AsType[interruption](err); stopped && c.Follow {
		err = nil // that is how such a run ends
	}
	if err == nil || result != (shovel.Result{}) {
		notef("%s", shovelSummary(result))
	}
	if err == nil && result.Diverted+result.Left+result.Lost+result.HeldBack > 0 {
		return errReported
	}
	return err
}

func shovelSummary(r shovel.Result) string {
	return "moved " + plural(r.Moved, "message") +
		counted(r.AlreadyThere, "already at the target") +
		counted(r.Dropped, "dropped (--allow-drops)") +
		counted(r.HeldBack, "held back, still at the source") +
		counted(r.Diverted, "rejected, now at the reject address") +
		counted(r.Left, "rejected, still at the source") +
		counted(r.Lost, "rejected and lost")
}

func (c *shovelCmd) config() (cfg shovel.Config, err error) {
	cfg = shovel.Config{
		Create: c.Create, Durable: c.Durable, AllowDrops: c.AllowDrops, Window: int(c.Window),
		Follow: c.Follow, Quiet: cmp.Or(time.Duration(c.Wait), time.Second), GiveUp: time.Duration(c.GiveUp),
	}
	if cfg.From, err = c.Source.endpoint("from", c.From, c.Timeout); err != nil {
		return cfg, err
	}
	if cfg.To, err = c.Target.endpoint("to", c.To, c.Timeout); err != nil || c.Reject == "" {
		return cfg, err
	}
	if cfg.Reject, err = rejectEndpoint(string(c.Reject), cfg.To, cfg.From); err != nil {
		return cfg, fmt.Errorf("--reject: %w", err)
	}
	return cfg, nil
}

func (s *shovelSide) endpoint(side client.Side, lists []string, timeout positiveTime) (e shovel.Endpoint, err error) {
	e.Broker = client.Config{Side: side, VirtualHost: s.Vhost, WebSocketPath: s.WSPath, Timeout: time.Duration(timeout)}
	if e.Broker.Password, err = s.password(side); err != nil {
		return e, fmt.Errorf("%s: %w", side.Flag("password-file"), err)
	}
	if e.Broker.TLS, err = loadTLS(side, s.TLSCA, s.TLSCert, s.TLSKey); err != nil {
		return e, err
	}
	urls, address, err := shovel.Split(lists...)
	if err == nil {
		e.Broker.URL, e.Broker.Others, e.Address = urls[0], urls[1:], address
		_, err = e.Broker.Brokers()
	}
	if err != nil {
		return e, fmt.Errorf("--%s: %w", side, err)
	}
	return e, nil
}

func (s *shovelSide) password(side client.Side) (string, error) {
	if s.PasswordFile == "" {
		return os.Getenv(side.PasswordVariable()), nil
	}
	file, err := os.Open(s.PasswordFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	// Editors on Windows add a byte order mark, and its shells write UTF-16.
	password, err := readPassword(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil || password == "" {
		return "", fmt.Errorf("%s must hold the password alone, on one short line", s.PasswordFile)
	}
	return password, nil
}

// rejectEndpoint gives the reject address the connection settings of its broker.
func rejectEndpoint(text string, to, from shovel.Endpoint) (*shovel.Endpoint, error) {
	if !strings.Contains(text, "://") || strings.HasPrefix(text, "queue://") || strings.HasPrefix(text, "topic://") {
		if shovel.HoldsLogin(text) {
			return nil, errors.New("a URL must start with its scheme, such as amqp://")
		}
		return &shovel.Endpoint{Broker: to.Broker, Address: text}, nil
	}
	urls, address, err := shovel.Split(text)
	if err != nil {
		return nil, err
	}
	wanted, err := client.Config{URL: urls[0], Others: urls[1:]}.Brokers()
	if err != nil {
		return nil, err
	}
	for _, side := range []shovel.Endpoint{to, from} {
		brokers, _ := side.Broker.Brokers()
		matches := true
		for i, url := range urls {
			// A user in the URL has to be that side's, whose login it gets.
			sameBroker := slices.Contains(brokers, wanted[i]) && !strings.Contains(url, "@")
			matches = matches && (sameBroker || slices.Contains(side.Broker.URLs(), url))
		}
		if matches {
			return &shovel.Endpoint{Broker: side.Broker, Address: address}, nil
		}
	}
	return nil, errors.New("its URL must be that of --from or --to, whose login it uses")
}
