package interop

import "testing"

// springBoot is Qpid JMS as most applications use it. It has cases of its own, since
// a JmsTemplate hides the links and outcomes that the shared ones are about.
var springBoot = &client{
	id: "spring", title: "Spring Boot", installed: "spring/ready",
	argv: func() []string { return javaIn("spring", "SpringDriver") },
}

func TestSpringBoot(t *testing.T) {
	t.Parallel()
	springBoot.need(t)
	t.Cleanup(springBoot.stop)
	for _, factory := range []string{"plain", "caching", "pooled"} {
		t.Run("JmsTemplate, "+factory, func(t *testing.T) { jmsTemplate(trial{t, springBoot, shared}, factory) })
		t.Run("JmsListener, "+factory, func(t *testing.T) { jmsListener(trial{t, springBoot, shared}, factory) })
	}
}

// jmsTemplate takes one message at a time, each with a consumer that prefetches the rest.
func jmsTemplate(t trial, factory string) {
	q, app := t.queueWith(threeDeliveries), t.dial(dial{Mode: factory})
	app.sender(q).send(texts(tenLabels...)...)
	r := app.receiver(q)
	for _, label := range tenLabels {
		r.hold(label).wantCount(0)
	}
	app.close()
	t.wantWaiting(q)
}

// jmsListener has a transacted listener that answers each message, and then throws for
// "flaky" unless it is marked as redelivered, and always for "poison".
func jmsListener(t trial, factory string) {
	q, answers, c := t.queueWith(threeDeliveries), unique(), t.with(goAMQP).connect()
	s := c.sender(q)
	for _, label := range []string{"a", "poison", "b", "flaky", "c"} {
		s.send(text(label).withProperty("answerTo", str(answers)))
	}
	app, err := t.tryConnect(request{dial: dial{Mode: factory}, attach: attach{Address: q}})
	t.check(err)

	c.receiver(answers).take("a", "b", "flaky", "c")
	c.receiver(deadLetters(q)).take("poison")
	c.close()
	app.close()
	t.wantWaiting(answers)
	t.wantWaiting(q)
}
