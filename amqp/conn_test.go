package amqp

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
)

func TestWrongHeaderIsNamed(t *testing.T) {
	for sent, name := range map[string]string{
		"AMQP\x00\x00\x09\x01":     "AMQP 0-9-1",
		"AMQP\x01\x01\x00\x0a":     "AMQP 0-10",
		"AMQP\x00\x02\x00\x00":     "unknown AMQP version",
		headerTLS:                  "TLS",
		"\x16\x03\x01\x02\x00\x01": "TLS handshake",
		"GET / HTTP/1.1\r\n":       "HTTP",
		"\x1b[2J":                  `"\x1b[2J"`,
	} {
		s := newScript(t, Config{})
		s.input([]byte(sent))
		wantError(t, s.event(EventDone).Err, FramingError, name)
		s.expect("header 0")
	}
}

func TestSASLCanBeRequired(t *testing.T) {
	s := newScript(t, Config{SASL: true})
	s.input(append([]byte(headerAMQP), frame(0, "open", f{"container-id": "peer"})...))
	wantError(t, s.event(EventDone).Err, UnauthorizedAccess, "without SASL")
	s.expect("header 3")

	client := newScript(t, Config{Client: true})
	client.input([]byte(headerSASL))
	wantError(t, client.event(EventDone).Err, UnauthorizedAccess, "the peer wants AMQP 1.0 with SASL")
}

func startedSASL(t *testing.T, config Config) *script {
	t.Helper()
	s := newScript(t, config)
	s.input([]byte(headerSASL))
	s.expect("header 3", "sasl-mechanisms(")
	s.send("sasl-init", f{"mechanism": codec.Symbol("PLAIN"), "initial-response": []byte("\x00me\x00secret"), "hostname": "h"})
	init := s.event(EventSASLInit).SASL
	if init.Mechanism != "PLAIN" || string(init.Data) != "\x00me\x00secret" || init.Hostname != "h" {
		t.Fatalf("%+v", init)
	}
	return s
}

func TestPipelinedInputWaitsForTheApplication(t *testing.T) {
	s := startedSASL(t, Config{})
	s.send("sasl-response", f{"response": []byte("r")})
	s.input([]byte(headerAMQP))
	s.send("open", f{"container-id": "peer"})
	s.send("begin", f{"next-outgoing-id": 0, "incoming-window": 1, "outgoing-window": 1})
	s.take()
	s.conn.SASLResponse(nil) // out of turn
	s.expect()

	s.conn.SASLChallenge(nil)
	equal(t, "response", string(s.event(EventSASLResponse).SASL.Data), "r")
	s.conn.SASLOutcome(SASLOK, nil)
	s.event(EventOpen)
	s.expect("sasl-challenge(", "sasl-outcome(code=0)", "header 0")
	if err := s.conn.Open(Open{OfferedCapabilities: []codec.Symbol{"ANONYMOUS-RELAY"}}); err != nil {
		t.Fatal(err)
	}
	s.expect("open(*max-frame-size=131072 *ANONYMOUS-RELAY", "begin(")
}

func TestPipelinedInputIsBounded(t *testing.T) {
	s := startedSASL(t, Config{})
	s.input(make([]byte, maxHeldInput))
	s.take()
	s.input([]byte{0})
	wantError(t, s.event(EventDone).Err, ResourceLimitExceeded, "without waiting")
}

func TestFailedSASLLetsNothingThrough(t *testing.T) {
	s := startedSASL(t, Config{})
	s.input([]byte(headerAMQP))
	s.send("open", f{"container-id": "peer"})
	s.conn.SASLOutcome(SASLAuth, nil)
	s.conn.SASLOutcome(SASLOK, nil)
	wantError(t, s.event(EventDone).Err, UnauthorizedAccess, "refused")
	s.expect("sasl-outcome(code=1)")
}

func TestSASLCannotBeSkipped(t *testing.T) {
	for _, next := range [][]byte{
		frame(0, "sasl-outcome", f{"code": uint8(0)}),
		frame(0, "sasl-response", f{"response": []byte{}}),
		frame(0, "open", f{"container-id": "peer"}),
		rawFrame(frameTypeSASL, 0, nil),
		[]byte(headerAMQP),
	} {
		s := newScript(t, Config{SASL: true})
		s.input(append([]byte(headerSASL), next...))
		equal(t, "orderly", s.event(EventDone).Orderly, false)
	}
}

func TestRefusedOpen(t *testing.T) {
	s := newScript(t, Config{})
	s.input([]byte(headerAMQP))
	s.send("open", f{"container-id": "taken"})
	s.send("begin", f{"next-outgoing-id": 0, "incoming-window": 1, "outgoing-window": 1})
	s.event(EventOpen)
	s.conn.Close(&Error{Condition: InvalidField, Info: codec.Map{{Key: codec.Symbol("invalid-field"), Value: codec.Symbol("container-id")}}})
	s.expect("header 0", `open(*"amqp:connection-establishment-failed"=true`, `close(*info={:"invalid-field"=:"container-id"}`)
	s.take()
	s.send("close", nil)
	wantError(t, s.event(EventDone).Err, InvalidField, "")
}

func TestBadOpen(t *testing.T) {
	for want, first := range map[string][]byte{
		"container-id is missing": frame(0, "open", nil),
		"max-frame-size is 511":   frame(0, "open", f{"container-id": "", "max-frame-size": 511}),
		"idle-time-out is 1ms":    frame(0, "open", f{"container-id": "", "idle-time-out": 1}),
		"must be on channel 0":    frame(1, "open", f{"container-id": ""}),
		"must be open":            frame(0, "end", nil),
	} {
		s := newScript(t, Config{})
		s.input(append([]byte(headerAMQP), first...))
		s.expect("header 0", "open(", "close(*"+want)
		s.event(EventDone)
	}
}

func TestBadInputEndsTheNarrowestScope(t *testing.T) {
	const link, session, connection = "detach(handle=0 ", "[0] end(", "close("
	flow := func(fields f) []byte {
		return frame(0, "flow", with(f{"incoming-window": 1, "next-outgoing-id": 1, "outgoing-window": 1}, fields))
	}
	transfer := func(fields f) []byte { return frame(0, "transfer", with(firstTransfer(0, 6), fields)) }
	begin := f{"next-outgoing-id": 0, "incoming-window": 1, "outgoing-window": 1}
	nested := composite("transactional-state", f{"txn-id": []byte("t"), "outcome": composite("transactional-state", f{"txn-id": []byte("t")})})
	for _, c := range []struct {
		scope, want string
		input       []byte
	}{
		{link, "invalid-field*needs a delivery-id", transfer(f{"delivery-id": nil})},
		{link, "invalid-field*delivery-tag", transfer(f{"delivery-tag": nil})},
		{link, "invalid-field*5 does not follow 5", transfer(f{"delivery-id": 5})},
		{link, "invalid-field*7 began before delivery 6", append(transfer(f{"more": true}), transfer(f{"delivery-id": 7})...)},
		{link, "invalid-field*message-format of delivery 6 changed from 0 to 7", append(transfer(f{"more": true}), transfer(f{"message-format": 7})...)},
		{link, "invalid-field*delivery-tag of delivery 6 changed", append(transfer(f{"more": true}), transfer(f{"delivery-tag": []byte("other")})...)},
		{link, "invalid-field*rcv-settle-mode second", transfer(f{"rcv-settle-mode": uint8(1)})},
		{link, "invalid-field*6 asks for rcv-settle-mode second", append(transfer(f{"rcv-settle-mode": uint8(1), "more": true}), transfer(nil)...)},
		{link, "decode-error*settled must be a boolean, found string", transfer(f{"settled": "yes"})},
		{link, "decode-error*not a known delivery state", transfer(f{"state": composite("end", nil)})},
		{link, "decode-error*itself transactional", transfer(f{"state": nested})},

		{session, "unattached-handle*transfer names handle 9", transfer(f{"handle": 9})},
		{session, "unattached-handle*flow", flow(f{"handle": 9})},
		{session, "unattached-handle*detach", frame(0, "detach", f{"handle": 9})},
		{session, "decode-error*incoming-window is missing", flow(f{"incoming-window": nil})},
		{session, "decode-error*link-credit must be an integer", flow(f{"handle": 0, "link-credit": int32(-1)})},
		{session, "decode-error*name is missing", frame(0, "attach", f{"handle": 1, "role": true})},
		{session, "decode-error*claims 9 items", rawFrame(0, 0, []byte{0, 0x53, codeFlow, 0xc0, 2, 9, 0x40})},
		{session, "invalid-field*comes before", frame(0, "disposition", f{"role": true, "first": 5, "last": 3})},

		{connection, "framing-error*131073 bytes exceeds", []byte{0, 2, 0, 1, 2, 0, 0, 0}},
		{connection, "framing-error*body at byte 4", []byte{0, 0, 0, 8, 1, 0, 0, 0}},
		{connection, "framing-error*body at byte 12", []byte{0, 0, 0, 8, 3, 0, 0, 0}},
		{connection, "framing-error*type 1", frame(0, "sasl-init", nil)},
		{connection, "framing-error*channel-max of 8191", frame(8192, "begin", begin)},
		{connection, "decode-error*performative", rawFrame(0, 0, encode("text"))},
		{connection, "decode-error*unknown format code", rawFrame(0, 0, []byte{0xff})},
		{connection, "illegal-state*open twice", frame(0, "open", f{"container-id": ""})},
		{connection, "illegal-state*already has a session", frame(0, "begin", begin)},
		{connection, "illegal-state*no session is beginning", frame(1, "begin", with(f{"remote-channel": uint16(0)}, begin))},
		{connection, "illegal-state*channel 4", frame(4, "end", nil)},
		{connection, "handle-in-use", frame(0, "attach", attachFields(0, Sender))},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := begun(t, Config{})
			s.receiver(0, 10, nil)
			s.transfer(0, 5, "m", nil)
			s.event(EventMessage)
			s.input(c.input)
			s.expect(c.scope + "*" + c.want)
			switch c.scope {
			case link:
				s.event(EventLinkEnded)
				s.receiver(1, 1, nil)
			case session:
				s.take(EventLinkEnded, EventSessionEnded)
				s.channel = 1
				s.begin(nil)
			default:
				s.take(EventLinkEnded, EventDone)
			}
		})
	}
}

func TestBadAttachIsRefused(t *testing.T) {
	for want, fields := range map[string]f{
		"source is of an unknown type": {"source": accepted},
		"source: filter must be a map": {"source": composite("source", f{"filter": "a = 1"})},
		"address: *UTF-8":              {"target": composite("target", f{"address": "\xff"})},
		"snd-settle-mode":              {"snd-settle-mode": uint8(3)},
	} {
		s := begun(t, Config{})
		s.send("attach", with(attachFields(0, Receiver), fields))
		s.expect("attach(", "detach(*decode-error*"+want)
		s.take()
	}
}

func TestHeartbeats(t *testing.T) {
	s := opened(t, Config{}, f{"idle-time-out": 1000})
	last := epoch
	next := s.conn.Tick(epoch)
	for range 5 {
		if gap := next.Sub(last); gap > 500*time.Millisecond || gap < 250*time.Millisecond {
			t.Fatalf("%v between frames", gap)
		}
		equal(t, "next tick", s.conn.Tick(next.Add(-1)), next)
		s.expect()
		last, next = next, s.conn.Tick(next)
		s.expect("heartbeat")
	}

	// Any frame does as well, and they go on while a close waits for its answer.
	s.now = last.Add(400 * time.Millisecond)
	s.begin(nil).send("close", nil)
	later := s.conn.Tick(next)
	s.expect()
	s.conn.Tick(later)
	s.expect("heartbeat")
}

func TestIdleTimeout(t *testing.T) {
	s := begun(t, Config{IdleTimeout: time.Minute})
	s.sender(0, 1, nil)
	s.now = epoch.Add(50 * time.Second)
	s.input(rawFrame(frameTypeAMQP, 0, nil))
	next := s.conn.Tick(epoch.Add(time.Minute))
	equal(t, "deadline", next, s.now.Add(time.Minute))
	equal(t, "next tick", s.conn.Tick(next), time.Time{})
	wantError(t, s.take(EventLinkEnded, EventDone)[0].Err, ResourceLimitExceeded, "1m0s, the idle timeout")
	s.expect("close(")
}

func TestHandshakeAndCloseTimeouts(t *testing.T) {
	s := startedSASL(t, Config{HandshakeTimeoutHint: "--handshake-timeout"})
	equal(t, "deadline", s.conn.Tick(epoch), epoch.Add(10*time.Second))
	s.conn.Tick(epoch.Add(10 * time.Second))
	wantError(t, s.event(EventDone).Err, ResourceLimitExceeded, "10s (--handshake-timeout)")

	s = begun(t, Config{})
	equal(t, "next tick", s.conn.Tick(epoch), time.Time{})
	s.conn.Close(nil)
	next := s.conn.Tick(epoch.Add(time.Hour))
	s.take()
	s.conn.Tick(next)
	wantError(t, s.event(EventDone).Err, ResourceLimitExceeded, "did not answer our close")
}

func TestTraceHidesSecretsAndEscapesText(t *testing.T) {
	var lines []string
	config := Config{Trace: func(line string) { lines = append(lines, line) }}
	s := startedSASL(t, config)
	s.conn.SASLChallenge([]byte("secret"))
	s.input(rawFrame(frameTypeSASL, 0, append(encode(composite("sasl-response", f{"response": "secret"})), "secret"...)))

	s = begun(t, config)
	s.receiver(0, 1, f{"name": "a\nb\x1b"})
	s.transfer(0, 0, strings.Repeat("\n", 5000), nil)
	for _, line := range lines {
		if strings.Contains(line, "secret") || strings.ContainsAny(line, "\n\x1b") || len(line) > 400 {
			t.Errorf("%q", line)
		}
	}
	if want := `<- [0] sasl-init(mechanism=:"PLAIN"*<- [0] attach(name="a\nb\x1b"*-> [0] flow(* 5000 bytes "\n\n`; !matches(strings.Join(lines, "\n"), want) {
		t.Errorf("trace:\n%s", strings.Join(lines, "\n"))
	}
}

func TestIdleConnectionIsSmall(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	conns := make([]*Conn, 200)
	before := heap()
	for i := range conns {
		s := begun(t, Config{})
		l := s.sender(0, 200, nil)
		for range 200 {
			s.deliver(l, "m")
		}
		s.send("disposition", f{"role": true, "first": 0, "last": 199, "settled": true})
		s.conn.TakeOutput(nil)
		conns[i] = s.conn
	}
	each := (heap() - before) / len(conns)
	runtime.KeepAlive(conns)
	if t.Logf("%d bytes for a connection with one link", each); each > 4096 {
		t.Fail()
	}
}
