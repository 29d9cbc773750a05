package server_test

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/xdg-go/scram"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/auth"
)

// logIn runs SCRAM on a new socket, and returns the code of the outcome.
func (r *rig) logIn(user, password string) (socket net.Conn, code any) {
	const saslHeader, saslFrame, codeInit, codeResponse = "AMQP\x03\x01\x00\x00", 1, 0x41, 0x43
	t := r.t
	socket, err := net.Dial("tcp", r.address)
	check(t, err)
	t.Cleanup(func() { socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(patience)))
	read := func(n uint32) []byte {
		b := make([]byte, n)
		_, err := io.ReadFull(socket, b)
		check(t, err)
		return b
	}
	hear := func() any {
		f, _, err := codec.Decode(read(binary.BigEndian.Uint32(read(8)) - 8))
		check(t, err)
		return f
	}
	ask := func(performative any) any {
		frame := frameOf(0, performative, nil)
		frame[5] = saslFrame
		_, err := socket.Write(frame)
		check(t, err)
		return hear()
	}
	client, err := scram.SHA256.NewClient(user, password, "")
	check(t, err)
	conversation := client.NewConversation()
	step := func(challenge []byte) []byte {
		response, err := conversation.Step(string(challenge))
		check(t, err)
		return []byte(response)
	}

	_, err = io.WriteString(socket, saslHeader)
	check(t, err)
	want(t, "header", string(read(8)), saslHeader)
	want(t, "mechanisms", at(hear(), 0).(codec.Array).Items, []any{sym("SCRAM-SHA-256"), sym("PLAIN")})
	challenge := ask(list(codeInit, sym("SCRAM-SHA-256"), step(nil)))
	outcome := ask(list(codeResponse, step(at(challenge, 0).([]byte))))
	if signature, ok := at(outcome, 1).([]byte); ok {
		step(signature)
	}
	want(t, "the broker proved itself", conversation.Valid(), at(outcome, 0) == uint8(0))
	return socket, at(outcome, 0)
}

func TestSCRAMLogin(t *testing.T) {
	r := start(t)
	ann, err := auth.NewRequest(auth.Add, "ann", "secret", auth.Rights{Send: []string{"plain"}}, nil)
	check(t, err)
	check(t, r.users.Apply(ann))
	for user, password := range map[string]string{"ann": "guess", "bob": "secret"} {
		socket, code := r.logIn(user, password)
		want(t, "outcome", code, uint8(1))
		rest, _ := io.ReadAll(socket)
		want(t, "what follows a refusal", string(rest), "")
	}
	socket, code := r.logIn("ann", "secret")
	want(t, "outcome", code, uint8(0))
	p := r.openOn(socket)
	p.session = p.begin()
	p.sender("plain").put(text("m"))
	p.attach(asReceiver, "plain").wantRefused("amqp:unauthorized-access", "ann")
}
