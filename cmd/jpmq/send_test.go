//go:build unix

package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
)

func (s shell) goAMQP() *amqp.Session {
	conn := must(amqp.Dial(s.Context(), s.url, nil))
	s.Cleanup(func() { conn.Close() })
	return must(conn.NewSession(s.Context(), nil))
}

func TestSendReportsEachProblemAndSendsTheRest(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir(), "--max-message-size=1KiB")
	order := func(id int) string { return fmt.Sprintf(`{"id":%d,"date":"2026-01-01"}`+"\r\n", id) }
	file := s.file("in.jsonl", "\ufeff"+order(1)+"\r\n"+`{"id":2}`+"\n"+`{"id":`+"\n"+numbered(1, 2000)+numbered(1, 1000)+order(3))
	s.run("["+order(4)+","+order(5)+"]", "send", "orders", file, "-").exits(1,
		"in.jsonl:3: rejected: OrderMessage: date", "in.jsonl:4: not valid JSON", "in.jsonl:5: the text is over the broker's limit",
		"in.jsonl:6: rejected: the message has", "sent 4 messages", "2 rejected; 2 unreadable")
	s.run(order(6), "send", "orders", "--priority", "-0.5", "--type", "OrderMessage").exits(0)
	s.run("", "browse", "orders").printsIDs("1 3 4 5 6")
	s.run("", "receive", "orders", "--meta", "--of", "-@priority", "-n", "1").
		prints(`{"priority":-0.5,"type":"OrderMessage","body":{"id":6,"date":"2026-01-01"}}` + "\n")
}

func TestSendSaysWhatWasNotStored(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	s.run("", "define", s.file("once.jpmq", onceQueue+"DEFINE TOPIC news; END;")).exits(0)
	s.run(`{"n": 1} {"n": 2} {"n": 1} {"n": 1}`, "send", "once").exits(0, "sent 4 messages", "; 2 of them dropped by dedup_by as repeats")
	s.run("{}", "send", "news").exits(0, "sent 1 message", "; 1 of them taken by no subscription")
}

const onceQueue = "DEFINE MESSAGETYPE N; NODE n; n: INTEGER; END; ROOT n; END; DEFINE QUEUE once; ACCEPT N; SET dedup_by = n; END;"

func TestSendKeepsEveryByte(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	const text = "{\r\n\t\"n\": 1.10e2, \"s\": \"\\u00e9\"\r\n}"
	s.run(text, "send", "jobs").exits(1, `no queue "jobs"`)
	s.run(text+"\r\n", "send", "jobs", "--create").exits(0)
	m := must(must(s.goAMQP().NewReceiver(t.Context(), "jobs", nil)).Receive(t.Context(), nil))
	if got := string(m.GetData()); got != text {
		t.Errorf("got %q", got)
	}
}

func TestSendSaysHowFarItGot(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s, server := startBroker(t, data)
	send := s.start("send", "jobs", "--create")
	go send.write("oops\n" + numbered(100, 0) + "oops\n" + numbered(100_000, 0))
	send.line(send.stderr)
	send.line(send.stderr) // by now the first hundred are accepted
	server.signal(os.Kill).finish()
	report := send.finish().exits(1, "nothing after the message at stdin:", "the connection was lost").stderr

	count := func(pattern string) (n int) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(report); match != nil {
			n = must(strconv.Atoi(match[1]))
		}
		return n
	}
	accepted, inDoubt := count(`sent (\d+) messages`), count(`(\d+) messages? from`)
	s, _ = startBroker(t, data)
	stored := strings.Count(s.run("", "browse", "jobs").exits(0).stdout, "\n")
	if accepted < 100 || stored < accepted || stored > accepted+inDoubt || count(`at stdin:(\d+)`) != accepted+inDoubt+2 {
		t.Errorf("%d are stored, and the report was:\n%s", stored, report)
	}
}

func TestSendStopsWhileItWaitsForInput(t *testing.T) {
	t.Parallel()
	s, server := startBroker(t, t.TempDir())
	waiting := func() *process {
		p := s.start("send", "jobs", "--create")
		p.write("{}\noops\n")
		p.line(p.stderr)
		return p
	}
	waiting().signal(os.Interrupt).finish().exits(130, "sent 1 message ", "nothing after the message at stdin:2")
	p := waiting()
	server.signal(os.Interrupt)
	p.finish().exits(1, "sent 1 message ", "shutting down")
}
