package clusterdemo

import (
	"context"

	"github.com/Azure/go-amqp"
)

// receiveAll takes every message of the queue, and returns their bodies. go-amqp cannot ask
// whether more is waiting, so it first puts a mark behind them.
func receiveAll(ctx context.Context, url string) (bodies []any, _ error) {
	const mark = "end"
	conn, err := amqp.Dial(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return nil, err
	}
	sender, err := session.NewSender(ctx, queue, nil)
	if err != nil {
		return nil, err
	}
	if err := sender.Send(ctx, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: mark}, Value: mark}, nil); err != nil {
		return nil, err
	}
	receiver, err := session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: 1000})
	if err != nil {
		return nil, err
	}
	for {
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return nil, err
		}
		if m.Value == mark {
			return bodies, nil
		}
		bodies = append(bodies, m.Value)
		if err := receiver.AcceptMessage(ctx, m); err != nil {
			return nil, err
		}
	}
}

type tally struct{ lost, duplicated, unexpected int }

// compare holds the bodies against the numbers below sent.
func compare(sent int, bodies []any) tally {
	t := tally{lost: sent}
	seen := make([]bool, sent)
	for _, body := range bodies {
		switch number, ok := body.(int64); {
		case !ok || number < 0 || number >= int64(sent):
			t.unexpected++
		case seen[number]:
			t.duplicated++
		default:
			seen[number] = true
			t.lost--
		}
	}
	return t
}
