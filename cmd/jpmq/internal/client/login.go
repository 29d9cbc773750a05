package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xdg-go/scram"
	"github.com/xdg-go/stringprep"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/internal/jwt"
)

var errLoginFailed = errors.New("login failed")

// A login is the client's side of SASL.
type login struct {
	user, password string
	side           Side
	mechanism      codec.Symbol
	scram          *scram.ClientConversation
}

func (l *login) step(engine *amqp.Conn, ev *amqp.Event) error {
	switch ev.Kind {
	case amqp.EventSASLMechanisms:
		response, err := l.start(ev.SASL.Mechanisms)
		if err != nil {
			return err
		}
		engine.SASLInit(l.mechanism, []byte(response), "")
	case amqp.EventSASLChallenge:
		response, err := l.answer(ev.SASL.Data)
		if err != nil {
			return err
		}
		engine.SASLResponse([]byte(response))
	default:
		return l.finish(ev.SASL)
	}
	return nil
}

// start picks the best mechanism that fits the credentials. A user's name is never
// dropped in favour of anonymous entry.
func (l *login) start(offered []codec.Symbol) (response string, err error) {
	choose := func(mechanism codec.Symbol) bool {
		l.mechanism = mechanism
		return slices.Contains(offered, mechanism)
	}
	isToken := slices.Contains(offered, "XOAUTH2") && jwt.Is(l.password) // the broker must see it whole
	switch {
	case l.password != "" && !isToken && choose("SCRAM-SHA-256"):
		client, err := scram.SHA256.NewClientUnprepped(l.user, prepared(l.password), "")
		if err != nil {
			return "", err
		}
		l.scram = client.NewConversation()
		return l.scram.Step("")
	case l.password != "" && choose("PLAIN"):
		return "\x00" + l.user + "\x00" + l.password, nil
	case l.password != "":
		return "", fmt.Errorf("the broker takes neither SCRAM-SHA-256 nor PLAIN logins, only %q", offered)
	case choose("EXTERNAL"):
		return l.user, nil
	case l.user != "":
		return "", fmt.Errorf("user %q has no password: set %s", l.user, l.side.PasswordVariable())
	case choose("ANONYMOUS"):
		return "", nil
	}
	return "", fmt.Errorf("the broker requires a login: write the URL as SCHEME://USER@HOST and set %s", l.side.PasswordVariable())
}

// prepared returns a password as the broker hashes it: after SASLprep, or as it stands if
// SASLprep refuses it, as it does an emoji. A name needs none, since the broker compares its bytes.
func prepared(password string) string {
	text, err := stringprep.SASLprep.Prepare(password)
	if err != nil {
		return password
	}
	return text
}

func (l *login) answer(challenge []byte) (string, error) {
	if l.scram == nil {
		return "", nil
	}
	response, err := l.scram.Step(string(challenge))
	if err != nil {
		return "", fmt.Errorf("the broker's half of the SCRAM login is wrong: %w", err)
	}
	return response, nil
}

func (l *login) finish(outcome *amqp.SASLFrame) error {
	switch {
	case outcome.Code == amqp.SASLSysTemp && jwt.Is(l.password):
		return fmt.Errorf("%w: the broker cannot check the token, because its identity provider does not answer; try again shortly", errLoginFailed)
	case outcome.Code == amqp.SASLSysTemp:
		return fmt.Errorf("%w: the broker takes no more attempts for now; try again shortly", errLoginFailed)
	case outcome.Code != amqp.SASLOK:
		return fmt.Errorf("%w (%s): %v", errLoginFailed, l.mechanism, outcome.Code)
	case l.scram == nil || l.scram.Valid():
		return nil
	}
	if _, err := l.answer(outcome.Data); err != nil || !l.scram.Valid() {
		return errors.New("the broker did not prove that it knows the password")
	}
	return nil
}
