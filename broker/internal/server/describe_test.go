package server_test

import (
	"testing"
	"time"
)

func TestLinkCanAskAboutItsNode(t *testing.T) {
	const desiredCapabilities = 12
	p := start(t).dial()
	asking := attachWith(fields{desiredCapabilities: sym("jpmq:describe-node")})
	fact := func(l *link, key string) any { return lookUp(at(l.attached, attachProperties), key) }

	before := time.Now().Truncate(time.Millisecond)
	jobs := p.sender("jobs", asking)
	if now := fact(jobs, "jpmq:time").(time.Time); now.Before(before) || now.After(time.Now()) {
		t.Errorf("the broker's time is %v", now)
	}
	want(t, "a queue is a topic", fact(jobs, "jpmq:topic"), false)
	want(t, "a view's node", fact(p.receiver("jobs.small", asking), "jpmq:node-id"), fact(jobs, "jpmq:node-id"))

	events := p.sender("events", asking)
	want(t, "two nodes share a number", fact(events, "jpmq:node-id") == fact(jobs, "jpmq:node-id"), false)
	want(t, "a topic is a topic", fact(events, "jpmq:topic"), true)
	want(t, "subscribed at first", fact(events, "jpmq:subscribed"), false)
	p.receiver("events")
	want(t, "subscribed", fact(p.sender("events", asking), "jpmq:subscribed"), true)

	want(t, "properties that nobody asked for", at(p.sender("jobs").attached, attachProperties), nil)
}
