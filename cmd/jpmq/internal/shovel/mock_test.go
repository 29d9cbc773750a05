package shovel

import (
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// serveLoopback hands each connection to serve, until the test ends. It returns the URL.
func serveLoopback(t *testing.T, serve func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	running.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			running.Go(func() {
				defer socket.Close()
				serve(socket)
			})
		}
	})
	return "amqp://" + listener.Addr().String()
}

// mockBroker starts a broker that opens connections as a product does, and leaves the events
// of links to handle. That returns false to drop the connection.
func mockBroker(t *testing.T, product dialect, handle func(*amqp.Event) bool) (url string) {
	return serveLoopback(t, func(socket net.Conn) {
		engine := amqp.NewConn(amqp.Config{}, time.Now())
		buffer := make([]byte, 64<<10)
		for open := true; open; {
			n, err := socket.Read(buffer)
			if err != nil {
				return
			}
			engine.Input(buffer[:n], time.Now())
			for ev, ok := engine.Next(); ok && open; ev, ok = engine.Next() {
				switch ev.Kind {
				case amqp.EventSASLInit:
					engine.SASLOutcome(amqp.SASLOK, nil)
				case amqp.EventOpen:
					_ = engine.Open(amqp.Open{ContainerID: "mock", Properties: codec.Map{{Key: codec.Symbol("product"), Value: string(product)}}})
				case amqp.EventLinkEnded:
					ev.Link.Detach(nil)
				case amqp.EventClose:
					engine.Close(nil)
				default:
					open = handle(&ev)
				}
			}
			_, _ = socket.Write(engine.TakeOutput(nil))
		}
	})
}

// A mockTarget answers as a test tells it to, which no JPMQ broker would.
type mockTarget struct {
	url     string
	mu      sync.Mutex
	offered []string // the ids of all messages that came
}

// newMockTarget's answer gets each message's id and how often that has come. It returns
// false to drop the connection.
func newMockTarget(t *testing.T, product dialect, answer func(id string, times int, ev *amqp.Event) bool) *mockTarget {
	target := &mockTarget{}
	target.url = mockBroker(t, product, func(ev *amqp.Event) bool {
		switch ev.Kind {
		case amqp.EventAttach:
			_ = ev.Link.Accept(*ev.Link.Remote())
			ev.Link.SetCredit(10_000)
		case amqp.EventMessage:
			var m message.Message
			_ = m.Parse(ev.Payload)
			id := string(m.Property(message.MessageID).Bytes())
			return answer(id, target.count(id), ev)
		default:
		}
		return true
	})
	return target
}

func (m *mockTarget) count(id string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.offered = append(m.offered, id)
	return len(slices.DeleteFunc(slices.Clone(m.offered), func(other string) bool { return other != id }))
}

func (m *mockTarget) wasOffered(t *testing.T, ids ...string) {
	t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(m.offered, ids) {
		t.Errorf("the target was offered %q, want %q", m.offered, ids)
	}
}

func always(state amqp.State) func(string, int, *amqp.Event) bool {
	return func(_ string, _ int, ev *amqp.Event) bool {
		ev.Delivery.Settle(state)
		return true
	}
}

// unavailable is how RabbitMQ 4.3 rejects a message for a queue that is away.
var unavailable = &amqp.Error{
	Condition: amqp.PreconditionFailed,
	Info:      codec.Map{{Key: codec.Symbol("queue"), Value: "q"}, {Key: codec.Symbol("reason"), Value: codec.Symbol("unavailable")}},
}
