package main

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
)

func TestInferFromFiles(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	definition := s.run("", "infer", exampleOrders).exits(0, "the type fits").stdout
	s.run(definition+"DEFINE QUEUE inferred; ACCEPT Order; END;", "define", "-").exits(0)
	s.run("", "send", "inferred", exampleOrders).exits(0)

	const typeText = "DEFINE MESSAGETYPE Message;\n  NODE message;\n    n: REAL;\n  END;\n  ROOT message;\nEND;\n"
	s.run("[\n {\"n\": 1},\n {\n  \"n\": 2.5\n }\n]", "infer").prints(typeText)
	if r := s.run("{\"n\":1.5}\n{oops}\n7\n", "infer").exits(1, "stdin:2: not valid JSON", "stdin:3: a body must be", "2 could not be read"); r.stdout != typeText {
		t.Errorf("with unreadable samples: %s", r.stdout)
	}
	first := s.file("a.json", "{}\n"+`{"lines":[{"price":9.8}]}`)
	if r := s.run(`{"lines":{"price":"9,80"}}`, "infer", first, "-").exits(1, "lines.price: no type fits both 9.8 ("+first+`:2) and "9,80" (stdin:1)`); r.stdout != "" {
		t.Errorf("with a conflict: %s", r.stdout)
	}
	s.run("", "infer").exits(1, "there are no samples")
	s.run("", "infer", "--name", "a\nb").exits(2, "--name", "control characters")
}

func TestInferOpen(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	const samples = `{"id":1, "total":"409.94", "note":7, "customer":{"id":"a", "tier":"gold"}}
{"id":2, "total":"1200.00", "note":"x", "customer":{"id":"b"}}
`
	s.run(samples, "infer").exits(0)
	s.run(samples+`{"note":true}`, "infer").exits(1, "no type fits both", "With --open")

	definition := s.run(samples, "infer", "--open", "--name", "Payment").exits(0, "fits 2 samples").stdout
	s.run(definition+"DEFINE QUEUE payments; ACCEPT Payment PRIORITY id; END;", "define", "-").exits(0)
	const grown = `{"id":3, "note":[true], "customer":{"since":2020}, "coupon":"new"}` + "\n"
	s.run(samples+grown, "send", "payments").exits(0)
	s.run(`{"total":"free"}`, "send", "payments").exits(1, "expected", "DECIMAL")

	s.run(samples, "infer", "--fields", "total,customer.id").prints(`DEFINE MESSAGETYPE Message;
  NODE message OPEN;
    total: OPTIONAL DECIMAL;
    customer: REFERENCE TO customer [0..1];
  END;
  NODE customer OPEN;
    id: OPTIONAL STRING;
  END;
  ROOT message;
END;
`)
	s.run(samples, "infer", "--fields", "id", "--fields", "totl").exits(1, `no sample has the field totl; did you mean "total"?`)
	s.run(samples, "infer", "--fields", "").exits(2, "--fields", "cannot be empty")
	deep := `{"v":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}"
	s.run(samples+deep, "infer", "--open").exits(0, "stdin:3: no type accepts it", "fits 2 samples; 1 would be rejected")
}

func TestInferFromQueue(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	s.run(numbered(600, 1), "send", "jobs", "--create").exits(0)
	sender := must(s.goAMQP().NewSender(t.Context(), "jobs", nil))
	for _, body := range []any{`{"id":600,"text":true}`, map[string]any{"id": int32(601), "hash": []byte{1}}, "<xml/>"} {
		if err := sender.Send(t.Context(), &amqp.Message{Value: body}, nil); err != nil {
			t.Fatal(err)
		}
	}
	before := s.run("", "browse", "jobs", "--meta").exits(0).stdout

	definition := s.run("", "infer", "--queue", "jobs").exits(1, "message 603 of jobs: not valid JSON", "fits 602 samples").stdout
	for _, want := range []string{"MESSAGETYPE Job;", "id: INTEGER;", "text: OPTIONAL BOOLEAN;", "hash: OPTIONAL BINARY;"} {
		if !strings.Contains(definition, want) {
			t.Errorf("no %s in\n%s", want, definition)
		}
	}
	s.run("", "infer", "--queue", "job").exits(1, `"job"`)
	s.run("", "infer", "--queue", "jobs", "--url", disguise(t, s.url)).exits(1, "browses only a JPMQ broker", `"Hare"`)
	s.run("", "browse", "jobs", "--meta").prints(before)
}

// disguise returns the URL of a proxy through which a broker gives another product's name.
func disguise(t *testing.T, url string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far := must(net.Dial("tcp", strings.TrimPrefix(url, "amqp://")))
		go func() { _, _ = io.Copy(far, near); far.Close() }()
		for buffer := make([]byte, 1<<16); err == nil; {
			var n int
			n, err = far.Read(buffer)
			_, _ = near.Write(bytes.ReplaceAll(buffer[:n], []byte("JPMQ"), []byte("Hare")))
		}
	}()
	return "amqp://" + listener.Addr().String()
}
