package inspect

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys/source"
)

const unknown = "?"

// readMessageID notes the message-id of a body that the report will list.
func (p *plan) readMessageID(id uint64, _ byte, data []byte) error {
	if _, listed := p.messageIDs[id]; listed {
		p.messageIDs[id] = messageID(data)
	}
	return nil
}

func messageID(raw []byte) string {
	var m message.Message
	if m.Parse(raw) != nil {
		return unknown
	}
	switch id, _ := m.Property(message.MessageID).Decode(); id := id.(type) {
	case nil:
		return "none"
	case []byte:
		return source.Quote(fmt.Sprintf("%x", id))
	default:
		return source.Quote(fmt.Sprint(id))
	}
}

// write writes the report. newDir is where the store was salvaged to, if it was.
func (p *plan) write(to io.Writer, newDir string) error {
	w := bufio.NewWriter(to)
	if p.sound() {
		fmt.Fprintf(w, "%s is sound, and holds %s.\n", p.dir, messages(p.unaffected))
	} else {
		fmt.Fprintf(w, "%s is damaged:\n", p.dir)
		p.writeFaults(w)
		p.writeCasualties(w)
		p.writeOutlook(w)
	}
	switch {
	case newDir != "":
		fmt.Fprintf(w, "Copied %s to %s. Serve it with: jpmq serve --data %[2]s\n", messages(p.survivors()), newDir)
	case len(p.Damage)+len(p.flawed)+len(p.affected) > 0:
		fmt.Fprintf(w, "To copy out all that is intact: jpmq check %s --salvage NEWDIR\n", p.dir)
	}
	return w.Flush()
}

func messages(n int) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", n)
}

func (p *plan) survivors() int {
	n := p.unaffected
	for _, c := range p.affected {
		if c.fate != bodyLost {
			n++
		}
	}
	return n
}

func (p *plan) writeFaults(w io.Writer) {
	for _, d := range p.Damage {
		fmt.Fprintf(w, "  %s: %s\n", extent(d), d.Cause)
	}
	for _, d := range p.flawed {
		fmt.Fprintf(w, "  %s cannot be restored: %s\n", d.title, rootCause(d.flaw))
	}
	if p.users.fileErr != nil {
		fmt.Fprintf(w, "  %v\n", p.users.fileErr)
	}
}

func extent(d persist.Damage) string {
	switch d.Last {
	case 0:
		return "the file"
	case d.First:
		return fmt.Sprintf("record %d", d.First)
	case math.MaxUint64:
		return fmt.Sprintf("records from %d on", d.First)
	}
	return fmt.Sprintf("records %d to %d", d.First, d.Last)
}

// rootCause strips recovery's advice, and places in a text that the user never saw.
func rootCause(err error) string {
	if located, ok := errors.AsType[*source.Error](err); ok {
		return located.Message
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func (p *plan) writeCasualties(w io.Writer) {
	if len(p.affected) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nIN\tTYPE\tARRIVED\tMESSAGE-ID\tFATE")
	for _, c := range p.affected {
		in, typ, arrived, id := unknown, unknown, unknown, unknown
		if q := p.queues[c.queue]; q != nil {
			in = q.title
		}
		if t := p.types[uint64(c.typ)]; t != nil {
			typ = source.Quote(t.name)
		} else if c.typ == 0 && c.fate != entryLost {
			typ = "none"
		}
		if c.fate != entryLost {
			arrived = time.UnixMilli(c.enqueued).UTC().Format("2006-01-02T15:04:05.000Z")
		}
		if c.fate != bodyLost {
			id = p.messageIDs[c.body]
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", in, typ, arrived, id, p.explain(c))
	}
	table.Flush()
}

func (p *plan) explain(c casualty) string {
	switch c.fate {
	case bodyLost:
		return "lost"
	case typeLost:
		return "its type is lost; salvage keeps it, untyped"
	case entryLost:
		return "its place is lost; salvage moves it to " + source.Quote(p.shelters[c.queue])
	default:
		return "its queue is lost; salvage moves it to " + source.Quote(p.shelters[c.queue])
	}
}

func (p *plan) writeOutlook(w io.Writer) {
	fmt.Fprintf(w, "\nMessages: %d unaffected, %d affected but intact, %d known to be lost.\n",
		p.unaffected, p.survivors()-p.unaffected, p.unaffected+len(p.affected)-p.survivors())
	if p.unexplained {
		fmt.Fprintln(w, "The lost records may have held more: messages, dedup keys, definitions or durable subscriptions.")
	}
	if p.RemovalsLost {
		fmt.Fprintln(w, "The log of removals is damaged, so some of these messages may have been consumed already.")
	}
	p.users.writeOutlook(w)
	if p.definitionsInDoubt() {
		fmt.Fprintln(w, "After a salvage, apply your definitions again. jpmq serve will not skip the files that it applied before.")
	}
}
