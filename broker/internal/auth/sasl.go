package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/xdg-go/scram"
)

const (
	mechanismAnonymous = "ANONYMOUS"
	mechanismExternal  = "EXTERNAL"
	mechanismPlain     = "PLAIN"
	mechanismSCRAM     = "SCRAM-SHA-256"
	mechanismXOAUTH2   = "XOAUTH2"
)

// maxResponseSize holds the longest names and password with room to spare.
const maxResponseSize = 4096

// Mechanisms returns the SASL mechanisms to offer a peer, best first.
func (d *Directory) Mechanisms(peer Peer) []string {
	r := d.current.Load()
	open := r.openTo(peer.Policy)
	var offer []string
	if peer.Certificate != nil {
		offer = append(offer, mechanismExternal)
	}
	// SCRAM has the server prove that it knows the password. A client with a token would choose it in vain.
	if !open && (len(r.users) > 0 || d.cfg.Tokens == nil) {
		offer = append(offer, mechanismSCRAM)
	}
	offer = append(offer, mechanismPlain)
	if d.cfg.Tokens != nil {
		offer = append(offer, mechanismXOAUTH2)
	}
	if open || r.admitsGuests(peer.Policy) {
		offer = append(offer, mechanismAnonymous)
	}
	return offer
}

// An Exchange is the server's side of one SASL login. It belongs to one
// goroutine and needs no closing.
type Exchange struct {
	attempt
	ctx       context.Context
	started   bool
	finished  bool
	scram     *scram.ServerConversation // set once the first challenge is out
	shown     *verifier                 // the one behind that challenge
	principal *Principal
}

// Start begins a SASL exchange in the mechanism that the client chose. An
// unknown mechanism fails at the first Step. Any wait in Step ends with ctx.
func (d *Directory) Start(ctx context.Context, peer Peer, mechanism string) *Exchange {
	return &Exchange{attempt: attempt{d, peer, mechanism}, ctx: ctx}
}

// Step takes the client's next response. The first is the initial response: nil
// if it was absent, and empty but not nil if it was empty.
//
// While done is false, send the challenge, even an empty one, and call Step with
// the answer. When done is true and err is nil the client is in, and a challenge
// that is not nil goes in the outcome's additional-data. An error ends the
// exchange, and comes with done true. Step blocks to slow failed logins.
func (e *Exchange) Step(response []byte) (challenge []byte, done bool, err error) {
	if e.finished {
		return nil, true, errors.New("the SASL exchange is already over")
	}
	if !e.started {
		e.started = true
		if e.lacksInitial(response) {
			return []byte{}, false, nil
		}
	}
	challenge, e.principal, err = e.step(string(response))
	e.finished = e.principal != nil || err != nil
	return challenge, e.finished, err
}

// Principal returns the client that the exchange admitted, or nil if it has not.
func (e *Exchange) Principal() *Principal { return e.principal }

// lacksInitial reports whether the client must be prompted to speak first, as in
// RFC 4422 section 5. ANONYMOUS has nothing to say that is worth a round trip.
func (e *Exchange) lacksInitial(response []byte) bool {
	switch e.mechanism {
	case mechanismPlain, mechanismSCRAM, mechanismXOAUTH2:
		return len(response) == 0 // never a valid message, so it means absent
	case mechanismExternal:
		return response == nil
	}
	return false
}

func (e *Exchange) step(response string) (challenge []byte, p *Principal, err error) {
	switch e.mechanism {
	case mechanismAnonymous:
		p, err = e.anonymously()
	case mechanismExternal:
		p, err = e.byCertificate(e.ctx, response)
	case mechanismPlain:
		p, err = e.plain(response)
	case mechanismXOAUTH2:
		p, err = e.xoauth2(response)
	case mechanismSCRAM:
		if e.scram != nil {
			return e.scramFinal(response)
		}
		challenge, err = e.scramFirst(response)
	default:
		e.mechanism = quote(e.mechanism)
		err = e.refuse(e.ctx, "", errors.New("unknown SASL mechanism"))
	}
	return challenge, p, err
}

func (e *Exchange) plain(response string) (*Principal, error) {
	if parts := strings.SplitN(response, "\x00", 3); len(parts) == 3 {
		return e.byPassword(e.ctx, parts[0], parts[1], parts[2])
	}
	if e.directory.current.Load().openTo(e.peer.Policy) {
		return e.admitAnonymous(whileOpen), nil
	}
	// There is no telling which part is the password, so none is logged.
	return nil, e.refuse(e.ctx, "", errors.New("malformed PLAIN response"))
}

func (e *Exchange) scramFirst(response string) ([]byte, error) {
	if len(response) > maxResponseSize {
		return nil, e.refuse(e.ctx, "", fmt.Errorf("SCRAM message over %d bytes", maxResponseSize))
	}
	server, err := scram.SHA256.NewServer(func(name string) (scram.StoredCredentials, error) {
		e.shown = e.directory.current.Load().verifierFor(name)
		return e.shown.credentials(), nil
	})
	if err != nil {
		return nil, err
	}
	e.scram = server.NewConversation()
	challenge, err := e.scram.Step(response)
	if err != nil { // its text repeats the client's, which may be anything
		return nil, e.refuse(e.ctx, e.scram.Username(), errors.New("malformed SCRAM message, or one that demands channel binding"))
	}
	return []byte(challenge), nil
}

func (e *Exchange) scramFinal(response string) ([]byte, *Principal, error) {
	var signature string
	p, err := e.byProof(e.ctx, e.scram.AuthzID(), e.scram.Username(), func(current *verifier) bool {
		var err error
		signature, err = e.scram.Step(response)
		// The password may have changed since the challenge went out.
		return err == nil && e.scram.Valid() && bytes.Equal(current.StoredKey, e.shown.StoredKey)
	})
	if err != nil {
		return nil, nil, err
	}
	return []byte(signature), p, nil
}
