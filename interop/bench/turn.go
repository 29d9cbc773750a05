//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jpmq/jpmq/internal/freeport"
	"github.com/jpmq/jpmq/interop/internal/peers"
)

// A contender is a broker, and how to run it.
type contender struct {
	name string
	// install makes the broker ready to start, and says which version it is.
	install func(ctx context.Context, t *turn) (version string, err error)
	// create prepares an empty folder, and returns how to start the broker on it.
	create func(ctx context.Context, t *turn) (peers.Launch, error)

	prefix string // of a queue's address
	// Warm-ups after a start and before each throughput case, as multiples of -duration.
	firstWarmUp, caseWarmUp float64
	// staysUp keeps the broker running from one repeat to the next, for its JIT's sake.
	staysUp bool
}

var contenders = []*contender{jpmq, rabbitMQ, artemis, postgreSQL}

// A turn is one broker's share of the run.
type turn struct {
	*settings
	*contender
	results *results
	work    string
	repeat  int
	current string // the case
	cgroup  string // the folder of the one that a rig's broker starts in, if any

	// These describe the broker that is running, if any.
	site    peers.Site
	launch  peers.Launch
	broker  *peers.Process
	helpers []*peers.Process
	filled  bool // the backlog is waiting
}

// enter installs the broker, and reports whether it has cases to run.
func (t *turn) enter(ctx context.Context) bool {
	hasCases := slices.ContainsFunc(t.cases, func(c benchCase) bool { return slices.Contains(c.on, t.contender) })
	if !hasCases || t.repeats == 0 || ctx.Err() != nil {
		return false
	}
	log.Printf("%s: installing", t.name)
	t.results.forget(t.name, "install")
	version, err := t.install(ctx, t)
	if err != nil {
		t.results.fail(t.name, "install", err)
		return false
	}
	t.results.setVersion(t.name, version)
	return true
}

// play runs one case.
func (t *turn) play(ctx context.Context, c benchCase) {
	t.current = c.name
	if t.repeat == 0 && !t.add {
		t.results.forget(t.name, c.name)
	}
	start := time.Now()
	err := c.run(ctx, t)
	if ctx.Err() != nil {
		return
	}
	log.Printf("%s: %s took %v", t.name, c.name, time.Since(start).Round(time.Second))
	if err != nil {
		t.results.fail(t.name, c.name, t.withLog(err))
		t.stop()
	}
	// A run that is killed keeps what it has measured.
	if err := t.results.save(t.out); err != nil {
		log.Print(err)
	}
}

func (t *turn) record(f *figure, value float64) {
	log.Printf("%s %d/%d  %s: %s %s", t.name, t.repeat+1, t.repeats, f.label, round(value), f.unit)
	t.results.add(t.name, t.current, f, value)
}

func (t *turn) url() string { return "amqp://" + t.site.Address() }

// withLog keeps the broker's log beside the results, and says so in err.
func (t *turn) withLog(err error) error {
	text, readErr := os.ReadFile(t.site.LogFile())
	if t.site.Dir == "" || readErr != nil {
		return err
	}
	name := fmt.Sprintf("%s-%s.log", t.name, t.current)
	if os.MkdirAll(t.out, 0o755) != nil || os.WriteFile(filepath.Join(t.out, name), text, 0o644) != nil {
		return err
	}
	return fmt.Errorf("%w (see %s)", err, name)
}

// up starts the broker on an empty folder and warms it up, unless it is running.
func (t *turn) up(ctx context.Context) (err error) {
	if t.broker != nil {
		return nil
	}
	if err := t.makeDir(); err != nil {
		return err
	}
	if t.site.Port, err = freeport.Next(); err != nil {
		return err
	}
	if t.launch, err = t.create(ctx, t); err != nil {
		return err
	}
	if err := t.start(ctx); err != nil {
		return err
	}
	if t.firstWarmUp > 0 {
		log.Printf("%s: warming up", t.name)
		_, err = t.generate(ctx, "flow", mainQueue, "--duration", t.times(t.firstWarmUp))
	}
	return err
}

func (t *turn) makeDir() (err error) {
	t.site.Dir, err = os.MkdirTemp(t.work, "broker-")
	return err
}

func (t *turn) times(factor float64) time.Duration {
	return time.Duration(factor * float64(t.duration))
}

func (t *turn) start(ctx context.Context) (err error) {
	if t.broker, err = t.launch(); err != nil {
		return err
	}
	return t.broker.AwaitListener(ctx, t.site.Address())
}

// stop ends the broker and deletes its data. Nothing there is needed again, so
// it need not shut down in good order.
func (t *turn) stop() {
	if t.broker != nil {
		t.broker.Kill()
	}
	for _, p := range t.helpers {
		p.Kill()
	}
	if err := os.RemoveAll(t.site.Dir); err != nil {
		log.Print(err)
	}
	t.site.Dir, t.broker, t.helpers, t.filled = "", nil, nil, false
}
