package interop

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
)

// goDriver serves the requests of one connection with go-amqp.
type goDriver struct {
	conn     *amqp.Conn
	session  *amqp.Session
	prefetch int
	handles  []any // *amqp.Sender, *amqp.Receiver or goDelivery

	control *amqp.Sender // to $txn
	txn     *goTransaction
}

type goDelivery struct {
	from *amqp.Receiver
	*amqp.Message
}

type goTransaction struct {
	sends      int64
	deliveries []goDelivery
}

const goTransactionName = "work"

func (d *goDriver) do(r request) (reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), *patience)
	defer cancel()
	var answer reply
	if err := d.serve(ctx, r, &answer); ctx.Err() != nil {
		return reply{}, ctx.Err()
	} else if remote, ok := errors.AsType[*amqp.Error](err); ok {
		answer.Error = fmt.Sprintf("%s: %s", remote.Condition, remote.Description)
	} else if err != nil {
		answer.Error = err.Error()
	}
	answer.Handle = len(d.handles) - 1
	return answer, nil
}

func (d *goDriver) serve(ctx context.Context, r request, answer *reply) error {
	switch r.Op {
	case "connect":
		return d.connect(ctx, r.dial)
	case "close":
		// Closing the connection does not wait for the broker; ending the session does.
		defer d.conn.Close()
		return d.session.Close(ctx)
	case "sender":
		sender, err := d.session.NewSender(ctx, r.Address, &amqp.SenderOptions{
			Properties: linkProperties(r.attach), TargetCapabilities: capabilities(r.attach),
		})
		d.handles = append(d.handles, sender)
		return err
	case "receiver":
		return d.attachReceiver(ctx, r.attach, answer)
	case "send":
		return d.send(ctx, d.handles[r.On].(*amqp.Sender), composeGo(r.Message))
	case "receive":
		return d.receive(ctx, d.handles[r.On].(*amqp.Receiver), answer)
	case "drain":
		return d.drain(ctx, d.handles[r.On].(*amqp.Receiver), answer)
	case "detach":
		return d.handles[r.On].(*amqp.Receiver).Close(ctx)
	case "settle":
		return d.settle(ctx, d.handles[r.On].(goDelivery), r.Outcome)
	case "begin":
		d.txn = &goTransaction{}
		return d.command(ctx, r.Op, &goTransaction{})
	case "commit", "rollback":
		return d.endTransaction(ctx, r.Op)
	}
	return fmt.Errorf("unknown op %s", r.Op)
}

func (d *goDriver) connect(ctx context.Context, to dial) error {
	config, err := tlsConfig(to)
	if err != nil {
		return err
	}
	options := &amqp.ConnOptions{TLSConfig: config, SASLType: map[string]amqp.SASLType{
		"PLAIN":    amqp.SASLTypePlain(to.User, to.Password),
		"XOAUTH2":  amqp.SASLTypeXOAUTH2(to.User, to.Password, 16<<10),
		"EXTERNAL": amqp.SASLTypeExternal(""),
	}[to.Mechanism]}
	url := fmt.Sprintf("%s://%s:%d", to.Scheme, to.Host, to.Port)
	if strings.HasPrefix(to.Scheme, "ws") {
		d.conn, err = dialWebSocket(ctx, url, options)
	} else {
		d.conn, err = amqp.Dial(ctx, url, options)
	}
	if err != nil {
		return err
	}
	d.prefetch = to.Prefetch
	d.session, err = d.conn.NewSession(ctx, nil)
	return err
}

func dialWebSocket(ctx context.Context, url string, options *amqp.ConnOptions) (*amqp.Conn, error) {
	ws, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{
		Subprotocols: []string{"amqp"},
		HTTPClient:   &http.Client{Transport: &http.Transport{TLSClientConfig: options.TLSConfig}},
	})
	if err != nil {
		return nil, err
	}
	return amqp.NewConn(ctx, websocket.NetConn(context.Background(), ws, websocket.MessageBinary), options)
}

func tlsConfig(to dial) (*tls.Config, error) {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if to.CA != "" {
		ca, err := os.ReadFile(to.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs.AppendCertsFromPEM(ca)
	}
	if to.Cert != "" {
		pair, err := tls.LoadX509KeyPair(to.Cert, to.Key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func linkProperties(a attach) map[string]any {
	properties := map[string]any{}
	for key, text := range a.Properties {
		properties[key] = text
	}
	return properties
}

func capabilities(a attach) []string {
	if a.Topic {
		return []string{"topic"}
	}
	return nil
}

func (d *goDriver) attachReceiver(ctx context.Context, a attach, answer *reply) error {
	options := &amqp.ReceiverOptions{
		Credit: -1, DynamicAddress: a.Temporary, Properties: linkProperties(a), SourceCapabilities: capabilities(a),
	}
	if d.prefetch > 0 {
		options.Credit = int32(d.prefetch)
	}
	if a.Browse {
		options.SourceDistributionMode = amqp.SourceDistributionModeCopy
	}
	if a.Selector != "" {
		options.Filters = []amqp.LinkFilter{amqp.NewSelectorFilter(a.Selector)}
	}
	receiver, err := d.session.NewReceiver(ctx, a.Address, options)
	if err != nil {
		return err
	}
	d.handles = append(d.handles, receiver)
	answer.Address = receiver.Address()
	return nil
}

func (d *goDriver) send(ctx context.Context, sender *amqp.Sender, m *amqp.Message) error {
	if d.txn != nil {
		d.txn.sends++
		m.DeliveryAnnotations = amqp.Annotations{"x-opt-jpmq-txn": goTransactionName}
	}
	return sendAccepted(ctx, sender, m)
}

// sendAccepted is stricter than Sender.Send, which also succeeds on released and modified.
func sendAccepted(ctx context.Context, sender *amqp.Sender, m *amqp.Message) error {
	receipt, err := sender.SendWithReceipt(ctx, m, nil)
	if err != nil {
		return err
	}
	state, err := receipt.Wait(ctx)
	if err != nil {
		return err
	}
	if refusal, ok := state.(*amqp.StateRejected); ok && refusal.Error != nil {
		return refusal.Error
	}
	if _, ok := state.(*amqp.StateAccepted); !ok {
		return fmt.Errorf("the outcome was %v", state)
	}
	return nil
}

func (d *goDriver) receive(ctx context.Context, receiver *amqp.Receiver, answer *reply) error {
	if d.prefetch == 0 {
		if err := receiver.IssueCredit(1); err != nil {
			return err
		}
	}
	m, err := receiver.Receive(ctx, nil)
	if err != nil {
		return err
	}
	d.handles = append(d.handles, goDelivery{receiver, m})
	answer.Message = describeGo(m)
	return nil
}

// drain has to make do: go-amqp's drain takes back the link's credit where the standard's would use it
// up. So it gives a waiting message two round trips in which to arrive first.
func (d *goDriver) drain(ctx context.Context, receiver *amqp.Receiver, answer *reply) error {
	if err := receiver.IssueCredit(1); err != nil {
		return err
	}
	session, err := d.conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	err = session.Close(ctx)
	if !*artemis { // which never answers a drain without credit
		err = errors.Join(err, receiver.DrainCredit(ctx, nil))
	}
	answer.Empty = receiver.Prefetched() == nil
	return err
}

func (d *goDriver) settle(ctx context.Context, held goDelivery, o outcome) error {
	switch {
	case d.txn != nil:
		d.txn.deliveries = append(d.txn.deliveries, held)
		return nil
	case o == accepted:
		return held.from.AcceptMessage(ctx, held.Message)
	case o == released:
		return held.from.ReleaseMessage(ctx, held.Message)
	case o == rejected:
		return held.from.RejectMessage(ctx, held.Message, nil)
	}
	return held.from.ModifyMessage(ctx, held.Message, &amqp.ModifyMessageOptions{
		DeliveryFailed: true, UndeliverableHere: o == undeliverable,
	})
}

func (d *goDriver) endTransaction(ctx context.Context, subject string) error {
	txn := d.txn
	d.txn = nil
	err := d.command(ctx, subject, txn)
	o := released
	if subject == "commit" && err == nil {
		o = accepted
	}
	for _, held := range txn.deliveries {
		err = errors.Join(err, d.settle(ctx, held, o))
	}
	return err
}

// command sends a control message to $txn.
func (d *goDriver) command(ctx context.Context, subject string, txn *goTransaction) (err error) {
	if d.control == nil {
		if d.control, err = d.session.NewSender(ctx, "$txn", nil); err != nil {
			return err
		}
	}
	var tags [][]byte
	for _, held := range txn.deliveries {
		tags = append(tags, held.DeliveryTag)
	}
	return sendAccepted(ctx, d.control, &amqp.Message{
		Properties:            &amqp.MessageProperties{Subject: &subject},
		ApplicationProperties: map[string]any{"jpmq_txn": goTransactionName, "jpmq_sends": txn.sends},
		Value:                 tags,
	})
}
