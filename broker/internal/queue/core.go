// Package queue is the heart of the broker: queues, topics, views, consumers and
// transactions. It never sees a frame or a socket, and reaches the disk and the
// time only through Store and Clock.
//
// # Guarantees
//
//   - A send becomes visible, and is reported done, only after its records are synced.
//   - An outcome takes effect in memory at once and is logged behind it. The log
//     is ordered, so whatever is synced later implies it.
//   - A transaction changes nothing until its one batch is synced, then everything.
//   - A consumer is served only from a complete order.
//
// # Concurrency
//
// One mutex guards all state, which makes work across queues atomic for free.
// What is slow happens outside it: validation and expressions run on the sender's
// goroutine against immutable snapshots (prepare.go), views are built by
// background workers (build.go), and bodies are read by the consumer's goroutine
// (delivery.go). Callbacks given to the core may run with the mutex held. They
// must neither block nor call back in.
package queue

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// Limits bound what clients may ask of the core. Every one must be positive.
type Limits struct {
	Depth           int
	ExpressionSize  int
	DefinitionSize  int
	Steps           int
	Views           int
	ViewMemory      int64
	TransactionSize int64
	// StagedBytes bounds all open transactions together, and apart from those all
	// temporary queues together.
	StagedBytes int64
}

// Config is what Open needs.
type Config struct {
	// OpenStore opens the store and replays it. The caller closes the store, after the core.
	OpenStore    func(Replay) (Store, error)
	Clock        Clock
	Log          *zap.Logger
	Limits       Limits
	NoAutoCreate bool
	// OnViewBuilt, if set, hears how long each new SP/OF pair took to build.
	OnViewBuilt func(time.Duration)
}

// A Core holds every queue of one broker. Its methods may be called concurrently.
type Core struct {
	cfg    Config
	store  Store
	schema atomic.Pointer[schema]

	defining sync.Mutex // held for a whole Define; taken before mu
	builders sync.WaitGroup

	mu sync.Mutex

	catalog       *defs.Catalog
	nodes         map[string]*node
	definedViews  map[string]*definedView
	subscriptions map[subscriptionKey]*subscription
	queues        map[uint64]*queue
	typeRecords   map[string]uint64
	files         map[string]appliedFile

	lastID        uint64
	journal       persist.Batch    // bookkeeping already in effect, proposed at unlock
	batch         persist.Batch    // of the work being started
	encoded       []byte           // room for entry records
	sharers       map[uint64]int32 // body id → entries beyond the first
	pipeline      pipeline
	staged        int64  // weight of the sends in open transactions
	inTemporaries int64  // weight of the messages in temporary queues
	run           uint64 // id of the record.Run
	suspect       uint64 // see record.Run

	rejections []Rejection // the latest, oldest first

	timers   timers
	views    viewLedger
	dirty    laneHeap
	stalled  map[*lane]struct{} // see nextTaker
	isolated map[*Client]*Delivery
	lastTurn uint64
	closed   bool

	nowMillis int64 // the clock as first read under this hold of mu; see now
}

// Open recovers the core's state from its store.
func Open(cfg Config) (*Core, error) {
	c := &Core{
		cfg:           cfg,
		catalog:       &defs.Catalog{},
		nodes:         map[string]*node{},
		definedViews:  map[string]*definedView{},
		subscriptions: map[subscriptionKey]*subscription{},
		queues:        map[uint64]*queue{},
		typeRecords:   map[string]uint64{},
		files:         map[string]appliedFile{},
		sharers:       map[uint64]int32{},
		stalled:       map[*lane]struct{}{},
		isolated:      map[*Client]*Delivery{},
		timers:        newTimers(),
	}
	c.pipeline.idle.L = &c.mu
	r := newRecovery(c)
	store, err := cfg.OpenStore(r.replay)
	if err != nil {
		return nil, err
	}
	c.store, c.lastID = store, store.LastID()

	c.mu.Lock()
	if err = r.finish(); err != nil {
		c.closed = true // and the journal is dropped: a store that we do not understand stays as it is
		c.mu.Unlock()
	} else {
		c.logRun(false)
		c.unlock()
		err = c.Sync()
	}
	if err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

// Close records a clean stop. Every consumer must be closed, and every delivery
// settled, before it.
func (c *Core) Close() error {
	c.stop()
	c.mu.Lock()
	c.logRun(true)
	c.unlock()
	return c.Sync()
}

// stop ends all background work.
func (c *Core) stop() {
	c.mu.Lock()
	c.closed = true
	c.timers.disarm()
	c.mu.Unlock()
	c.builders.Wait()
}

func (c *Core) logRun(stopped bool) {
	c.run = c.replace(c.run, record.KindRun, record.Encode(record.Run{Stopped: stopped, Suspect: c.suspect}))
}

// Barrier calls done once everything that took effect so far is on disk.
func (c *Core) Barrier(done func(error)) {
	c.mu.Lock()
	defer c.unlock()
	c.submit(&work{done: done})
}

// Sync waits for a Barrier.
func (c *Core) Sync() error {
	result := make(chan error, 1)
	c.Barrier(func(err error) { result <- err })
	return <-result
}

// unlock releases mu after the work that any change may leave behind: serving
// consumers, proposing the journal and setting the alarm.
func (c *Core) unlock() {
	c.dispatch()
	c.flush()
	c.arm()
	c.nowMillis = 0
	c.mu.Unlock()
}

// now returns the time in milliseconds. It stands still while mu is held.
func (c *Core) now() int64 {
	if c.nowMillis == 0 {
		c.nowMillis = c.cfg.Clock.Now().UnixMilli()
	}
	return c.nowMillis
}
