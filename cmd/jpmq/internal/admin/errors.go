package admin

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"strings"
	"syscall"
)

// maxErrorSize is far above the broker's longest error, which quotes lines of a text.
const maxErrorSize = 16 << 20

// An Error is the broker's refusal of a request.
type Error struct {
	// Code is one of the API's error codes, such as "not_found".
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

// A cutOff is the error of a request that was sent, and got no whole answer.
type cutOff struct{ error }

func (e cutOff) Unwrap() error { return e.error }

var errHungUp = errors.New("ended the connection without an HTTP answer: the broker has stopped, or the port is not that of its HTTP API")

// IsStalePlan reports whether err says that a dry run no longer holds.
func IsStalePlan(err error) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Code == "stale_plan"
}

// refusal explains a response that is not a success.
func (n *node) refusal(response *http.Response) error {
	text, err := io.ReadAll(io.LimitReader(response.Body, maxErrorSize))
	if err != nil {
		return err
	}
	var answer struct{ Error Error }
	switch refused := &answer.Error; {
	case response.StatusCode/100 == 3:
		return fmt.Errorf("%s answers with a redirect, which is not followed: give --http the broker's own address", n)
	case strings.HasPrefix(string(text), "Client sent an HTTP request to an HTTPS server"):
		return fmt.Errorf("%s speaks TLS: write the address as https://HOST:PORT", n)
	case json.Unmarshal(text, &answer) != nil || refused.Code == "" || refused.Message == "":
		return n.foreign(response)
	case response.StatusCode == http.StatusUnauthorized && n.password == "":
		refused.Message = "the broker requires a login: write --http or JPMQ_HTTP as USER@HOST:PORT or https://USER@HOST:PORT, and set JPMQ_PASSWORD"
	}
	return &answer.Error
}

// foreign reports an answer that JPMQ would not give. It leaves the answer's own words
// out, since they may echo the request's password.
func (n *node) foreign(response *http.Response) error {
	status := strings.TrimSpace(fmt.Sprintf("%d %s", response.StatusCode, http.StatusText(response.StatusCode)))
	return fmt.Errorf("%s does not answer as JPMQ's HTTP API does (status %s); is the address in --http or JPMQ_HTTP wrong?", n, status)
}

// unreachable explains a request that got no HTTP response.
func (n *node) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: %w (--tls-ca names the authorities to trust)", n, untrusted)
	}
	record, plain := errors.AsType[tls.RecordHeaderError](err)
	network, _ := errors.AsType[*net.OpError](err)
	switch {
	// An AMQP peer answers with its protocol header, which net/http only quotes.
	case strings.HasPrefix(string(record.RecordHeader[:]), "AMQP"), strings.Contains(err.Error(), `"AMQP`):
		return fmt.Errorf("%s is an AMQP port; --http needs the broker's HTTP port, which is %s by default", n, defaultPort)
	case plain:
		return fmt.Errorf("%s does not speak TLS; is the scheme or the port wrong?", n)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("cannot connect to %s: connection refused; start a broker with `jpmq serve`, or name its HTTP address with --http", n)
	case network != nil && (network.Op == "dial" || network.Op == "remote error"):
		return fmt.Errorf("cannot connect to %s: %w", n, err)
	}
	return fmt.Errorf("%s %w", n, errHungUp)
}

func mediaType(response *http.Response) string {
	media, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // a malformed one is none
	return media
}
