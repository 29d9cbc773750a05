// Package admin is the command line's client of a broker's HTTP API.
//
// Credentials go only to the host that the user named: it follows no redirect and uses
// no proxy. No error holds a password, or the text of an answer that is not JPMQ's.
package admin

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const apiRoot = "/api/v1"

// Config says where and how to connect.
type Config struct {
	// Address is [http[s]://][USER[:PASSWORD]@]HOST[:PORT][/PREFIX].
	Address string
	// Others are the addresses of more nodes of its cluster. A request goes to the first that is ready.
	Others []string
	// Password serves when the address has a user and no password.
	Password string
	// TLS is for https. It may be nil.
	TLS *tls.Config
	// Timeout bounds any silence of the broker. A broker that is busy with a long
	// request is not silent, as long as it answers health checks.
	Timeout time.Duration
}

// A Client talks to one broker, or one cluster. Its methods may be called concurrently.
type Client struct {
	nodes   []*node
	current atomic.Int64 // the one that was last found ready
}

// A node is one address of a Client.
type node struct {
	endpoint
	timeout   time.Duration
	transport *http.Transport
}

// New checks cfg. It does not connect.
func New(cfg Config) (*Client, error) {
	c := &Client{}
	for _, cfg.Address = range append([]string{cfg.Address}, cfg.Others...) {
		e, err := parseAddress(cfg)
		if err != nil {
			return nil, err
		}
		c.nodes = append(c.nodes, &node{e, cfg.Timeout, &http.Transport{TLSClientConfig: cfg.TLS}})
	}
	return c, nil
}

// String returns the URL of the node in use, without credentials.
func (c *Client) String() string { return c.nodes[c.current.Load()].String() }

// Path joins segments into a path, and keeps each one whole, whatever it holds.
func Path(segments ...string) string {
	var path strings.Builder
	for _, s := range segments {
		if s = url.PathEscape(s); s == "." || s == ".." {
			s = strings.ReplaceAll(s, ".", "%2E")
		}
		path.WriteString("/" + s)
	}
	return path.String()
}

// JSON calls a path under /api/v1, such as "/queues" or one made by [Path]. It sends in
// and decodes the answer into out; either may be nil. The broker's refusal is an [*Error].
func (c *Client) JSON(ctx context.Context, method, path string, query url.Values, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false) // the broker stores a message's text as it is sent
		if err := encoder.Encode(in); err != nil {
			return err
		}
	}
	n, err := c.choose(ctx)
	if err != nil {
		return err
	}
	err = n.json(ctx, method, path, query, body.Bytes(), out)
	if _, cut := errors.AsType[cutOff](err); cut && changes(method, query, in) {
		return fmt.Errorf("%w; the request may or may not have taken effect", err)
	}
	return err
}

// changes reports whether a request does more than look.
func changes(method string, query url.Values, in any) bool {
	switch in := in.(type) {
	case Question:
		return false
	case Selection:
		return !in.DryRun
	}
	return method != http.MethodGet && !query.Has("dry_run")
}

func (n *node) json(ctx context.Context, method, path string, query url.Values, body []byte, out any) error {
	response, err := n.do(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if out != nil && mediaType(response) != "application/json" {
		return n.foreign(response)
	}
	answer, err := io.ReadAll(response.Body)
	if err == nil && out != nil && json.Unmarshal(answer, out) != nil {
		return n.foreign(response)
	}
	return err
}

// Open is like [Client.JSON] for an answer of any size and kind, which the caller reads
// and closes. An answer that is cut short ends in an error, never in io.EOF.
func (c *Client) Open(ctx context.Context, method, path string, query url.Values) (io.ReadCloser, error) {
	n, err := c.choose(ctx)
	if err != nil {
		return nil, err
	}
	response, err := n.do(ctx, method, path, query, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// do returns only a successful response.
func (n *node) do(ctx context.Context, method, path string, query url.Values, body []byte) (*http.Response, error) {
	target := n.base + apiRoot + "/" + strings.TrimPrefix(path, "/")
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	if len(body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	if n.password != "" {
		request.SetBasicAuth(n.user, n.password)
	}
	go n.watch(ctx, cancel)
	response, err := n.transport.RoundTrip(request) // unlike an http.Client, it follows no redirect
	if err != nil {
		defer cancel(nil)
		err = n.unreachable(ctx, err)
		if sent.Load() && (ctx.Err() != nil || errors.Is(err, errHungUp)) {
			err = cutOff{err}
		}
		return nil, err
	}
	response.Body = &watchedBody{response.Body, ctx, cancel, n.endpoint}
	if response.StatusCode/100 != 2 || mediaType(response) == "text/html" {
		defer response.Body.Close()
		return nil, n.refusal(response)
	}
	return response, nil
}

// watch cancels a request if the broker falls silent. A purge or a backup may take any
// time, so it is health checks alongside that have the deadline.
func (n *node) watch(ctx context.Context, cancel context.CancelCauseFunc) {
	pause := n.timeout / 5
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if n.silentFor(ctx, n.timeout-pause) {
			cancel(n.silence())
		}
	}
}

func (n *node) silence() error {
	return fmt.Errorf("%s: no answer within %v (--timeout)", n, n.timeout)
}

func (n *node) silentFor(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.base+"/healthz", nil)
	if err != nil {
		return false
	}
	response, err := n.transport.RoundTrip(request)
	if err == nil {
		response.Body.Close()
	}
	return err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded)
}

// A watchedBody keeps the watch on a request until it is closed.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	from   endpoint
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	switch {
	case err == nil, err == io.EOF:
		return n, err
	case b.ctx.Err() != nil:
		return n, cutOff{context.Cause(b.ctx)}
	}
	return n, cutOff{fmt.Errorf("the answer of %s was cut short: %w", b.from, err)}
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
