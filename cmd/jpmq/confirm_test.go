package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"
)

// onTerminal runs a command on a terminal, where its whole output is the result's standard
// error. If it asks, what reply returns is typed.
func (o operator) onTerminal(reply func() string, args ...string) result {
	o.Helper()
	return o.atKeyboard(func(keyboard io.Writer) { must(io.WriteString(keyboard, reply())) }, args...)
}

// atKeyboard is onTerminal for a test that goes on typing after the question.
func (o operator) atKeyboard(asked func(keyboard io.Writer), args ...string) result {
	o.Helper()
	ctx, cancel := context.WithTimeout(o.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, must(os.Executable()), append(args, "--http", o.http)...)
	cmd.Env = append(os.Environ(), "JPMQ_TEST_AS_COMMAND=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1", "JPMQ_PASSWORD=")
	terminal, err := pty.Start(cmd)
	if errors.Is(err, pty.ErrUnsupported) {
		o.Skip("this system has no pseudo-terminals")
	} else if err != nil {
		o.Fatal(err)
	}
	defer terminal.Close()

	var shown strings.Builder
	for screen := bufio.NewReader(terminal); err == nil; { // the end is an error on Linux
		var text string
		text, err = screen.ReadString(']')
		if shown.WriteString(text); strings.HasSuffix(text, "[y/N]") {
			asked(terminal)
		}
	}
	_ = cmd.Wait()
	return result{t: o.T, args: args, code: cmd.ProcessState.ExitCode(), stderr: shown.String()}
}

const ctrlC, ctrlD = "\x03", "\x04"

func typing(keys string) func() string { return func() string { return keys } }

func TestDestructiveCommandsAskFirst(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "DEFINE QUEUE archive; END;")
	for _, no := range []string{"\n", "yesterday\n", "y" + ctrlD + ctrlD} {
		o.onTerminal(typing(no), "purge", "orders").exits(1, "would purge 6 messages", "Go ahead on http://"+o.http, "nothing was changed")
	}
	o.onTerminal(typing(ctrlC), "purge", "orders").exits(-1)
	o.onTerminal(typing("n\n"), "move", "orders", "--to", "archive").exits(1, "would move 6 messages")
	o.onTerminal(typing("n\n"), "drop", "orders", "--discard").exits(1, `would drop queue "orders" and its 6 messages`)
	o.holds("orders", 6)

	o.onTerminal(typing("n\n"), "purge", "archive").exits(0, "purged 0 messages") // with nothing to lose, it does not ask
	o.onTerminal(typing("y\n"), "move", "orders", "--to", "archive", "-n", "2").exits(0, "moved 2 messages")
	o.onTerminal(typing(" YES \n"), "drop", "archive", "--discard").exits(0, `dropped queue "archive" and its 2 messages`)
	o.onTerminal(func() string {
		o.sendOrders()
		return "y\n"
	}, "purge", "orders").exits(0, "would purge 4 messages", "purged 4 messages")
	o.holds("orders", 6)
}

// meanwhile agrees to each question, and runs change before it answers the first.
func meanwhile(change func()) func() string {
	change = sync.OnceFunc(change)
	return func() string {
		change()
		return "y\n"
	}
}

func TestAConfirmedCommandTouchesOnlyWhatItShowed(t *testing.T) {
	t.Parallel()
	o := startOperated(t, `DEFINE MESSAGETYPE Bid; NODE bid; id: INTEGER; amount: INTEGER; END; ROOT bid; END;
		DEFINE QUEUE bids; ACCEPT Bid PRIORITY amount; END;
		DEFINE QUEUE best; ACCEPT Bid; SET last_value_by = id; END;`)
	bid := func(id, amount int) string { return fmt.Sprintf(`{"id":%d,"amount":%d}`, id, amount) }
	o.post("bids", bid(1, 1), bid(2, 1))
	o.onTerminal(meanwhile(func() { o.post("bids", bid(3, 900), bid(4, 800)) }), "purge", "bids").exits(0, "purged 2 messages")
	o.run("", "browse", "bids").printsIDs("3 4")

	o.post("best", bid(3, 5))
	o.onTerminal(meanwhile(func() { o.post("best", bid(4, 5)) }), "move", "bids", "--to", "best").exits(1,
		`would move 2 messages from "bids" to "best", replacing 1 message under last_value_by`, "did not count", "moved 1 message")
	o.run("", "browse", "bids").printsIDs("4")

	replies := []string{"y\n", "n\n"}
	o.onTerminal(func() (reply string) {
		o.post("bids", bid(5, 1))
		reply, replies = replies[0], replies[1:]
		return reply
	}, "drop", "bids", "--discard").exits(1, "and its 1 message", "nothing was dropped", "and its 2 messages", "nothing was changed")
	o.holds("bids", 3)
	o.onTerminal(meanwhile(func() { o.post("bids", bid(6, 1)) }), "drop", "bids", "--discard").exits(0, `dropped queue "bids" and its 4 messages`)
}

// stalled returns an operator whose move is held on its way to the broker until it is cancelled,
// so that no test depends on its speed. Once progress has been shown, it calls interrupt.
func (o operator) stalled(interrupt func()) operator {
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: o.http})
	cancelled := make(chan struct{})
	var posts, polls atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost && posts.Add(1) == 2:
			select {
			case <-cancelled:
			case <-o.Context().Done():
			}
		case r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/plans/"):
			if polls.Add(1) == 2 {
				interrupt()
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"total": 6, "done": 2}`)
			return
		case r.Method == http.MethodDelete:
			defer close(cancelled)
		}
		forward.ServeHTTP(w, r)
	}))
	o.Cleanup(proxy.Close)
	proxied := o
	proxied.http = proxy.URL
	return proxied
}

func TestAMoveWithYesStopsOnCtrlC(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "DEFINE QUEUE archive; END;")
	running := make(chan *process, 1)
	proxied := o.stalled(func() { _ = (<-running).Process.Signal(os.Interrupt) })
	move := o.start("move", "orders", "--to", "archive", "--yes", "--http", proxied.http)
	running <- move
	said := move.finish().exits(130, "2 moved so far").stdout
	if want := `moved 0 messages from "orders" to "archive"; stopped with 6 left in place` + "\n"; said != want {
		t.Errorf("got %q, want %q", said, want)
	}
	o.holds("orders", 6)
}

func TestAConfirmedMoveStopsOnCtrlC(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "DEFINE QUEUE archive; END;")
	terminal := make(chan io.Writer, 1)
	proxied := o.stalled(func() { must(io.WriteString(<-terminal, ctrlC)) })
	proxied.atKeyboard(func(keyboard io.Writer) {
		must(io.WriteString(keyboard, "y\n"))
		terminal <- keyboard
	}, "move", "orders", "--to", "archive").exits(130, "2 moved so far", "moved 0 messages", "stopped with 6 left in place")
	o.holds("orders", 6)
}

func TestDefinitionsCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "DEFINE VIEW odd; FROM orders; SP id = '\x1b[2J'; END;")
	o.onTerminal(nil, "definitions").exits(0, `'\u001b[2J'`)
}
