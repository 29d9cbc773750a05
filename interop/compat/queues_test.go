package compat

import (
	"time"

	"github.com/Azure/go-amqp"
)

const definitions = `
DEFINE MESSAGETYPE Job;
  NODE job; n: INTEGER; parts: REFERENCE TO part [0..3]; END;
  NODE part; tags: LIST OF STRING; END;
  ROOT job;
END;
DEFINE MESSAGETYPE Unused; NODE unused; n: INTEGER; END; ROOT unused; END;
DEFINE QUEUE jobs; ACCEPT Job PRIORITY n; SET ttl = '2h'; END;
DEFINE VIEW big; FROM jobs; SP n > 2; END;
DEFINE TOPIC events; ACCEPT Job; END;
DEFINE QUEUE plain; END;
DEFINE QUEUE spare; END;`

// fillQueues brings the broker to a state in which every optional field has a value.
func (p *probe) fillQueues() {
	t, ctx := p.t, p.ctx
	conn, err := amqp.Dial(ctx, p.amqpURL, &amqp.ConnOptions{ContainerID: "app", SASLType: amqp.SASLTypePlain(user, password)})
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	check(t, err)
	send := func(address string, body any, delay time.Duration) error {
		sender, err := session.NewSender(ctx, address, nil)
		check(t, err)
		return sender.Send(ctx, &amqp.Message{
			Value:                 body,
			Annotations:           amqp.Annotations{"x-opt-delivery-delay": delay.Milliseconds()},
			ApplicationProperties: map[string]any{"region": "north"},
			Properties: &amqp.MessageProperties{
				MessageID: "m", UserID: []byte(user), To: &address, Subject: new("s"), ReplyTo: new("r"), CorrelationID: "c",
				ContentType: new("application/x-job"), ContentEncoding: new("identity"),
				AbsoluteExpiryTime: new(time.Now().Add(2 * time.Hour)), CreationTime: new(time.Now()),
				GroupID: new("g"), GroupSequence: new(uint32(1)), ReplyToGroupID: new("h"),
			},
		}, nil)
	}

	job := map[string]any{"n": 1}
	check(t, send("jobs", job, 0))
	receiver, err := session.NewReceiver(ctx, "jobs", nil)
	check(t, err)
	m, err := receiver.Receive(ctx, nil)
	check(t, err)
	check(t, receiver.RejectMessage(ctx, m, nil))
	check(t, receiver.Close(ctx))

	check(t, send("jobs", job, time.Hour))
	tooLargeToShow := make([]byte, 5<<20)
	for _, body := range []any{"no Job", tooLargeToShow} {
		check(t, send("plain", body, 0))
		if send("jobs", body, 0) == nil {
			t.Fatal("jobs accepted a message that is no Job")
		}
	}

	for _, address := range []string{"big", "events"} {
		_, err := session.NewReceiver(ctx, address+"?type=Job&sp=n > 5&of=n", &amqp.ReceiverOptions{
			Name: address, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
			Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("region = 'north'")},
		})
		check(t, err)
	}
}
