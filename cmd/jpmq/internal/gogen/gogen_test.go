package gogen_test

import (
	"bytes"
	"fmt"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/gogen"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetest"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

const bodiesPerType = 20

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestGeneratedCode builds one package of the files for many types, and runs the tests in
// testdata there. One of them decodes each message of a queue and sends it on, encoded anew.
// What arrives must be, to the broker's validator, what was sent.
func TestGeneratedCode(t *testing.T) {
	dir := t.TempDir()
	write := func(name string, text []byte) { check(t, os.WriteFile(filepath.Join(dir, name), text, 0o600)) }
	write("go.mod", must(os.ReadFile("../../../../go.mod")))
	write("go.sum", must(os.ReadFile("../../../../go.sum")))
	check(t, os.CopyFS(filepath.Join(dir, "broker/client"), os.DirFS("../../../../broker/client")))
	write("user_test.go", must(os.ReadFile("testdata/user_test.go")))
	write("payment_test.go", must(os.ReadFile("testdata/payment_test.go")))

	b := must(broker.Start(broker.Config{DataDir: t.TempDir()}))
	defer b.Close()
	conn := must(amqp.Dial(t.Context(), b.URL(), nil))
	defer conn.Close()
	session := must(conn.NewSession(t.Context(), nil))

	g := typetest.New(1)
	types := []*typesys.Type{typetest.Parse(t, string(must(os.ReadFile("testdata/order.jpmq"))))}
	types = append(types, typetest.Parse(t, string(must(os.ReadFile("testdata/payment.jpmq")))))
	structs := []string{"Order", "Payment"}
	for name, goName := range map[string]string{"sales.invoice-v2": "SalesInvoiceV2", "func": "Func", "名前": "X名前", "éclair": "Éclair", `7 "*/\`: "X7"} {
		types, structs = append(types, typetest.New(uint64(len(name))).Type(t, name)), append(structs, goName)
	}
	for i := range 20 {
		g.AllKinds = i >= 5
		name := fmt.Sprintf("T%c%c", 'a'+i, 'a'+i)
		types, structs = append(types, g.Type(t, name)), append(structs, name)
	}

	var sent [][]*message.Message
	table := "package messages\n\nvar bodies = []func() body{\n"
	for i, typ := range types {
		code := must(gogen.File(typ, "messages"))
		if !bytes.Equal(code, must(format.Source(code))) {
			t.Errorf("gofmt would change the code for\n%s", typ)
		}
		write(fmt.Sprintf("type%d.go", i), code)
		table += fmt.Sprintf("func() body { return new(%s) },\n", structs[i])

		check(t, b.Define(fmt.Sprintf("%s DEFINE QUEUE in%d; ACCEPT %[3]s; END; DEFINE QUEUE out%[2]d; ACCEPT %[3]s; END;", typ, i, grammar.Spell(typ.Name))))
		sent = append(sent, send(t, session, fmt.Sprint("in", i), typ))
	}
	const refund = "DEFINE MESSAGETYPE Refund EXTENDS Payment; NODE payment; reason: STRING; END; CHECK reason <> ''; END;"
	check(t, b.Define(refund))
	write("refund.go", must(gogen.File(must(typesys.ParseSubtype(source.New("", refund), types[1])), "messages")))
	write("bodies_test.go", fmt.Appendf(nil, "%s}\n\nconst url, bodiesPerType = %q, %d\n", table, b.URL(), bodiesPerType))

	for _, args := range [][]string{{"vet", "."}, {"test", "-count=1", "-timeout=5m", "."}} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, out)
		}
	}

	for i, typ := range types {
		receiver := must(session.NewReceiver(t.Context(), fmt.Sprint("out", i), &amqp.ReceiverOptions{Credit: bodiesPerType}))
		for _, original := range sent[i] {
			var returned message.Message
			check(t, returned.Parse(must(must(receiver.Receive(t.Context(), nil)).MarshalBinary())))
			if got, want := typetest.Meaning(t, typ, &returned), typetest.Meaning(t, typ, original); got != want {
				t.Fatalf("%ssent %s\n got %s", typ, want, got)
			}
		}
	}
}

// send uses each form of body in turn.
func send(t *testing.T, session *amqp.Session, queue string, typ *typesys.Type) (sent []*message.Message) {
	g := typetest.New(uint64(len(typ.Name)))
	g.AllKinds = true
	sender := must(session.NewSender(t.Context(), queue, nil))
	var receipts []amqp.SendReceipt
	for i := range bodiesPerType {
		body := g.Body(typ)
		text := []byte(body.JSON)
		m := []*amqp.Message{
			{Value: native(body)}, {Data: [][]byte{text[:1], text[1:]}}, {Value: native(body)}, {Value: "\uFEFF" + body.JSON}, {Value: text},
		}[i%5]
		sent, receipts = append(sent, body.AsJSON(t)), append(receipts, must(sender.SendWithReceipt(t.Context(), m, nil)))
	}
	for _, receipt := range receipts {
		if rejected, ok := must(receipt.Wait(t.Context())).(*amqp.StateRejected); ok {
			t.Fatal(rejected.Error)
		}
	}
	return sent
}

// native returns a body as go-amqp holds it.
func native(body typetest.Value) any {
	var m amqp.Message
	if err := m.UnmarshalBinary(must((&message.Builder{Value: body.Native}).Append(nil))); err != nil {
		panic(err)
	}
	return m.Value
}

func TestPackageName(t *testing.T) {
	for _, name := range []string{"", "_", "type", "my-orders", "a; import"} {
		if err := gogen.CheckPackage(name); err == nil || !strings.Contains(err.Error(), "Go package") {
			t.Errorf("%q gave %v", name, err)
		}
	}
}
