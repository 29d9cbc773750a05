package server

import "github.com/jpmq/jpmq/amqp"

// noteRefusal records a send that the core has not seen. name is where it was going, as far
// as that is known, and raw is nil if there was no whole message.
func (l *inLink) noteRefusal(name string, raw []byte, err error) {
	isControl := l.coordinator || l.link.Remote().Coordinator != nil || isOwnAddress(name)
	if !isControl {
		l.conn.inCore.NoteRefusal(name, raw, err)
	}
}

// noteRefusedLink records a sender's link that was not attached. The operator would
// otherwise find no trace of a producer that can send nothing.
func noteRefusedLink(refused opener, err error, refusal *amqp.Error) {
	l, isSender := refused.(*inLink)
	if !isSender {
		return
	}
	if err == nil {
		err = refusal
	}
	name := l.to.Name
	if target := l.link.Remote().Target; name == "" && target != nil {
		name = target.Address
	}
	l.noteRefusal(name, nil, err)
}
