package interop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// A request asks a driver for one step, and its reply comes when the step is done. A driver in
// another process reads requests from standard input and writes replies to standard output, as JSON,
// one a line.
//
//	Op           On          The step
//	connect      -           opens a connection and a session, and gives a handle; Spring Boot listens at Address
//	sender       connection  attaches and gives a handle; without an Address, to the anonymous relay
//	receiver     connection  attaches, and gives a handle and the Address
//	begin        connection  starts a transaction, which later sends and accepts join
//	commit       connection
//	rollback     connection  also returns the transaction's deliveries to their queues
//	close        connection  waits for the broker's answer
//	send         sender      sends a durable message, and fails unless it is accepted
//	receive      receiver    waits for a Message, and gives a handle for its delivery
//	drain        receiver    asks for a message if one is waiting, and says whether the node was Empty
//	detach       receiver    waits for the broker's answer
//	settle       delivery    gives an Outcome, and waits for no answer
//	recover      connection  JMS only: delivers the unacknowledged messages again
//	unsubscribe  connection  JMS only: deletes a durable Subscription
//	delete       connection  JMS only: deletes the temporary destination at Address
type request struct {
	Op string `json:"op"`
	On int    `json:"on"`
	dial
	attach
	Message *message `json:"message,omitzero"`
	Outcome outcome  `json:"outcome,omitzero"`
}

// dial says how to connect.
type dial struct {
	Scheme    string `json:"scheme,omitzero"`
	Host      string `json:"host,omitzero"`
	Port      int    `json:"port,omitzero"`
	Mechanism string `json:"mechanism,omitzero"` // the only one that SASL may use
	User      string `json:"user,omitzero"`
	Password  string `json:"password,omitzero"`
	CA        string `json:"ca,omitzero"` // CA, Cert and Key are PEM files
	Cert      string `json:"cert,omitzero"`
	Key       string `json:"key,omitzero"`
	Prefetch  int    `json:"prefetch,omitzero"` // 0: each receive gives one credit

	// Only JMS reads these.
	ClientID string `json:"clientId,omitzero"`
	// Mode is the session's; by default each message is acknowledged alone.
	// For Spring Boot it is the connection factory: plain, caching or pooled.
	Mode string `json:"mode,omitzero"`
}

// attach describes a link.
type attach struct {
	Address    string            `json:"address,omitzero"`
	Properties map[string]string `json:"properties,omitzero"`
	Selector   string            `json:"selector,omitzero"`
	Topic      bool              `json:"topic,omitzero"`
	Temporary  bool              `json:"temporary,omitzero"`
	Browse     bool              `json:"browse,omitzero"`

	// Only JMS reads these.
	Subscription string `json:"subscription,omitzero"`
	Durable      bool   `json:"durable,omitzero"`
	Shared       bool   `json:"shared,omitzero"`
	NoLocal      bool   `json:"noLocal,omitzero"`
}

type message struct {
	Body          value            `json:"body"`
	Properties    map[string]value `json:"properties,omitzero"`
	Annotations   map[string]value `json:"annotations,omitzero"`
	To            string           `json:"to,omitzero"`
	Subject       string           `json:"subject,omitzero"`
	ReplyTo       string           `json:"replyTo,omitzero"`
	CorrelationID string           `json:"correlationId,omitzero"`
	GroupID       string           `json:"groupId,omitzero"`
	Priority      int              `json:"priority,omitzero"` // 0: the library's default
	DeliveryCount int              `json:"deliveryCount,omitzero"`

	JMSClass string `json:"jmsClass,omitzero"` // by default the class that suits Body
	JMSDelay int64  `json:"jmsDelay,omitzero"` // milliseconds

	Expires time.Time `json:"-"` // the absolute-expiry-time, which only go-amqp sends
}

type outcome string

const (
	accepted      outcome = "accepted"
	released      outcome = "released"
	rejected      outcome = "rejected"
	failed        outcome = "failed"        // modified, with delivery-failed
	undeliverable outcome = "undeliverable" // failed, with undeliverable-here
)

type reply struct {
	Error   string  `json:"error"` // what the library reported, with any AMQP condition and description
	Handle  int     `json:"handle"`
	Address string  `json:"address"`
	Empty   bool    `json:"empty"`
	Message message `json:"message"`
}

// A driver serves requests with one client library. An error means that the driver itself has
// failed; what the library reports is in the reply.
type driver interface {
	do(request) (reply, error)
}

// A pipeDriver is a driver in another process.
type pipeDriver struct {
	*process
	mu       sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

func startDriver(argv []string) (*pipeDriver, error) {
	cmd := command(context.Background(), argv...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p, err := start(cmd)
	if err != nil {
		return nil, err
	}
	return &pipeDriver{process: p, requests: json.NewEncoder(in), replies: json.NewDecoder(out)}, nil
}

func (d *pipeDriver) do(r request) (reply, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	watchdog := time.AfterFunc(*patience, d.kill)
	var answer reply
	err := d.requests.Encode(r)
	if err == nil {
		err = d.replies.Decode(&answer)
	}
	if !watchdog.Stop() {
		err = os.ErrDeadlineExceeded
	}
	if err != nil {
		d.kill()
		return reply{}, fmt.Errorf("%w\n%s", err, d.process)
	}
	return answer, nil
}

func (d *pipeDriver) alive() bool {
	select {
	case <-d.exited:
		return false
	default:
		return true
	}
}
