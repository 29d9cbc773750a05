package admin

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:1":               "http://127.0.0.1:1",
		"mq.example":                "http://mq.example:8672",
		":9":                        "http://127.0.0.1:9",
		"[::1]":                     "http://[::1]:8672",
		"HTTPS://mq.example/jp%20/": "https://mq.example/jp%20",
		"ann:s3%2Fcret@mq:1":        "http://mq:1 ann s3/cret",
		"off":                       `"off"`,
		"amqp://ann:s3cret@mq":      "not AMQP",
		"http://ann:s3/cret@mq":     "percent-encoded",
		"http://ann:3/s3cret@mq":    "percent-encoded",
		"http://ann:3?s3cret@mq":    "percent-encoded",
		"http://ann:3#s3cret@mq":    "percent-encoded",
		"http://:s3cret@mq":         "a password needs a user",
		"ann@mq":                    "set JPMQ_PASSWORD",
	} {
		e, err := parseAddress(Config{Address: address})
		if err != nil {
			if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "cret") {
				t.Errorf("%s: got the error %q, want %q and no password", address, err, want)
			}
		} else if got := strings.TrimSpace(fmt.Sprint(e, " ", e.user, " ", e.password)); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func clientOf(t *testing.T, timeout time.Duration, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(Config{Address: "ann@" + server.Listener.Addr().String(), Password: "s3cret", Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got the error %v, want %q and no password", err, want)
	}
}

func TestAnswersThatAreNotTheBrokers(t *testing.T) {
	for _, answer := range []struct {
		status          int
		mediaType, body string
	}{
		{200, "text/html", "<p>s3cret"},
		{200, "text/plain", "[]"},
		{200, "application/json", `{"s3cret":1}`},
		{401, "application/json", `{"error":"s3cret"}`},
		{404, "application/json", `{}`},
		{502, "text/plain", "s3cret"},
	} {
		c := clientOf(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", answer.mediaType)
			w.WriteHeader(answer.status)
			fmt.Fprint(w, answer.body)
		})
		wantError(t, c.JSON(t.Context(), http.MethodGet, "/queues", nil, nil, new([]Queue)), fmt.Sprint("as JPMQ's HTTP API does (status ", answer.status))
	}
}

func TestCredentialsGoOnlyWhereTheUserSaid(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("another server got %s", r.URL) }))
	defer elsewhere.Close()
	c := clientOf(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "s3cret" {
			t.Errorf("the login was %q, %q", user, password)
		}
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	wantError(t, c.JSON(t.Context(), http.MethodGet, "/queues", nil, nil, nil), "redirect")
	if c.nodes[0].transport.Proxy != nil { // no request can show this, since loopback is never proxied
		t.Error("the transport may use a proxy")
	}
}

func TestABusyBrokerIsWaitedForAndASilentOneIsNot(t *testing.T) {
	var checks atomic.Int32
	done := make(chan struct{})
	const timeout = time.Second
	busy := clientOf(t, timeout, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			select {
			case <-done:
			case <-r.Context().Done():
			}
		} else if checks.Add(1) == 6 { // more than fit in the timeout
			close(done)
		}
	})
	if err := busy.JSON(t.Context(), http.MethodPost, "/queues/q/purge", nil, nil, nil); err != nil {
		t.Error(err)
	}

	silent := clientOf(t, 50*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	wantError(t, silent.JSON(t.Context(), http.MethodGet, "/queues", nil, nil, nil), "no answer within 50ms (--timeout)")
}

func TestADownloadThatIsCutShortFails(t *testing.T) {
	c := clientOf(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "half")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	body, err := c.Open(t.Context(), http.MethodGet, "/backup", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	_, err = io.ReadAll(body)
	wantError(t, err, "cut short")
}

func TestOnlyAChangeThatIsCutOffIsInDoubt(t *testing.T) {
	var requests atomic.Int32
	cutter := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/readyz" {
			requests.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	defer cutter.Close()
	c, err := New(Config{Address: cutter.URL, Others: []string{cutter.URL}, Timeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	const doubt = "may or may not have taken effect"
	wantError(t, c.JSON(t.Context(), http.MethodPost, "/queues/q/purge", nil, Selection{Limit: 1}, nil), doubt)
	if n := requests.Load(); n != 1 {
		t.Errorf("the purge was sent %d times", n)
	}
	harmless := []error{
		c.JSON(t.Context(), http.MethodPost, "/queues/q/purge", nil, Selection{DryRun: true}, nil),
		c.JSON(t.Context(), http.MethodGet, "/queues", nil, nil, nil),
	}
	cutter.Close()
	for _, err := range append(harmless, c.JSON(t.Context(), http.MethodDelete, "/queues/q", nil, nil, nil)) {
		if err == nil || strings.Contains(err.Error(), doubt) {
			t.Errorf("got the error %v, want one without doubt", err)
		}
	}
}
