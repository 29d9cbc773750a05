package shovel

import (
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jpmq/jpmq/amqp/message"
)

const dedupQueue = "DEFINE QUEUE q; ACCEPT Job; SET dedup_by = n; SET dedup_window = '1h'; END;"

func TestSecondCutOverIsHeldBack(t *testing.T) {
	t.Parallel()
	old, current := newTestBroker(t, plainQueue), newTestBroker(t, dedupQueue+"DEFINE QUEUE bad; END;")
	old.send(jobs(120)...)
	cutOver := Config{From: old.at("q"), To: current.at("q"), Reject: new(current.at("bad"))}
	start(t, cutOver).gives(Result{Moved: 120})
	start(t, Config{From: current.at("q"), To: old.at("q")}).gives(Result{Moved: 120})
	old.send(job(120))
	start(t, cutOver).gives(Result{Moved: 1, HeldBack: 120}).says(`(id "job-7") is held back at the source: dedup_by takes it for a repeat`)
	old.holds("q", jobs(120)...)
	current.holds("q", job(120))

	cutOver.AllowDrops = true
	start(t, cutOver).gives(Result{Dropped: 120})
	old.holds("q")
}

func TestShovelsInACircleLoseNothing(t *testing.T) {
	t.Parallel()
	old, current := newTestBroker(t, plainQueue), newTestBroker(t, dedupQueue)
	old.send(jobs(3)...)
	forward := start(t, Config{From: old.at("q"), To: current.at("q"), Follow: true}).moves(3)
	start(t, Config{From: current.at("q"), To: old.at("q")}).gives(Result{Moved: 3})
	forward.says(`(id "job-2") is held back`).stop()
	forward.gives(Result{Moved: 3, HeldBack: 3})
	old.holds("q", jobs(3)...)
}

// This is what a shovel finds after the one before it was killed.
func TestRepeatOfAWaitingMessageLeavesTheSource(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, touchyQueue), newTestBroker(t, dedupQueue)
	to.send(jobs(5)...)
	to.read("q", 1)
	sameKey := encode(message.Builder{Data: []byte(`{"n": 4}`)})
	from.send(append(jobs(4), sameKey, job(5))...)
	start(t, Config{From: from.at("q"), To: to.at("q")}).gives(Result{Moved: 1, AlreadyThere: 3, HeldBack: 2})
	from.holds("q", job(0), sameKey)
	to.holds("q", jobs(6)[1:]...)
}

func TestRepeatFromATopicGoesToTheRejectAddress(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, "DEFINE TOPIC q; END;"), newTestBroker(t, dedupQueue+"DEFINE QUEUE bad; END;")
	r := start(t, Config{From: from.at("q"), To: to.at("q"), Reject: new(to.at("bad")), Follow: true}).says("it is a topic")
	from.send(job(1), job(1))
	r.says("went to the reject address: dedup_by takes it for a repeat").stop()
	r.gives(Result{Moved: 1, Diverted: 1})
	to.holds("bad", job(1))
}

// A proxy can lose what goes one way, and then cut its connections.
type proxy struct {
	url                         string
	losesRequests, losesAnswers atomic.Bool
	lost                        chan struct{} // has a value once something was
	mu                          sync.Mutex
	sockets                     []net.Conn
}

func newProxy(t *testing.T, to *testBroker) *proxy {
	p := &proxy{lost: make(chan struct{}, 1)}
	p.url = serveLoopback(t, func(shovel net.Conn) {
		broker := must(net.Dial("tcp", strings.TrimPrefix(to.URL(), "amqp://")))
		p.mu.Lock()
		p.sockets = append(p.sockets, shovel)
		p.mu.Unlock()
		var answers sync.WaitGroup
		answers.Go(func() { _, _ = io.Copy(lossyWriter{shovel, &p.losesAnswers, p.lost}, broker) })
		_, _ = io.Copy(lossyWriter{broker, &p.losesRequests, p.lost}, shovel)
		broker.Close()
		answers.Wait()
	})
	return p
}

func (p *proxy) cut() {
	<-p.lost
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, socket := range p.sockets {
		socket.Close()
	}
	p.losesRequests.Store(false)
	p.losesAnswers.Store(false)
}

type lossyWriter struct {
	io.Writer
	loses *atomic.Bool
	lost  chan<- struct{}
}

func (w lossyWriter) Write(b []byte) (int, error) {
	if !w.loses.Load() {
		return w.Writer.Write(b)
	}
	select {
	case w.lost <- struct{}{}:
	default:
	}
	return len(b), nil
}

// A consumer takes the message before it is sent again, so no browse could find it.
func TestResendAfterAFailureIsKnownForOne(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, plainQueue), newTestBroker(t, dedupQueue)
	source, target := newProxy(t, from), newProxy(t, to)
	from.send(job(0))
	r := start(t, Config{From: endpoint(source.url, "q"), To: endpoint(target.url, "q"), Follow: true}).moves(1)
	to.read("q", 1)

	target.losesAnswers.Store(true)
	from.send(job(1))
	to.read("q", 1)
	target.cut()
	r.moves(2)

	source.losesRequests.Store(true)
	from.send(job(2))
	to.read("q", 1)
	r.moves(3)
	source.cut()
	r.says("source: connected again").moves(4).stop()
	if <-r.done; r.result.HeldBack > 0 {
		t.Errorf("the run gave %+v:\n%s", r.result, r.notes)
	}
	start(t, Config{From: from.at("q"), To: to.at("q")}).gives(Result{})
	to.holds("q")
}

func TestResendOfAnOldRepeatIsHeldBack(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, plainQueue), newTestBroker(t, dedupQueue)
	to.send(job(1))
	to.read("q", 1)
	target := newProxy(t, to)
	from.send(job(0))
	r := start(t, Config{From: from.at("q"), To: endpoint(target.url, "q"), Follow: true}).moves(1)
	target.losesAnswers.Store(true)
	from.send(job(1))
	target.cut()
	r.says(`(id "job-1") is held back`).stop()
	r.gives(Result{Moved: 1, HeldBack: 1})
	from.holds("q", job(1))
}
