package core

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/jpmq/jpmq/broker/internal/alarm"
	"github.com/jpmq/jpmq/broker/internal/background"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rejection"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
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
	StoreSize       int64 // 0 for none; the store keeps to it by itself
	// StagedBytes bounds all open transactions together, and apart from those all
	// temporary queues together.
	StagedBytes int64
}

// Expression returns the limits on the text of an expression.
func (l Limits) Expression() oql.Limits { return oql.Limits{Size: l.ExpressionSize, Depth: l.Depth} }

// Message returns the limits on the work for one message.
func (l Limits) Message() ingest.Limits { return ingest.Limits{Depth: l.Depth, Steps: l.Steps} }

// Config is what Open needs.
type Config struct {
	// OpenLog opens the store and replays it. The caller closes the store, after the core.
	OpenLog      func(journal.Replay) (journal.Log, error)
	Clock        alarm.Clock
	Log          *zap.Logger
	Limits       Limits
	NoAutoCreate bool
	// OnViewBuilt, if set, hears how long each new SP/OF pair took to build.
	OnViewBuilt func(time.Duration)
}

// A Core holds every queue of one broker. Its methods may be called concurrently.
type Core struct {
	cfg      Config
	tasks    *background.Tasks
	cpus     *background.CPUs // for the work that needs no lock
	overruns ingest.OverrunLog
	// published is rules for those without the lock. It is nil while a definition is installed.
	published     atomic.Pointer[rules.Rules]
	branchVersion atomic.Uint64 // see branches.go

	defining     *semaphore.Weighted // held for a whole definition or drop
	largeCommits sync.RWMutex        // read by each large commit; written to change the rules
	lockTurn     *semaphore.Weighted // so that a client waits for one slice of one long job at most

	mu  sync.Mutex
	now int64 // in milliseconds; it stands still while mu is held

	journal         *journal.Journal
	space           space
	rules           *rules.Rules
	typeRecords     map[string]uint64
	defaultsRecords map[string]uint64
	files           map[string]appliedFile
	narrowings      int     // how often a type has changed so that a valid message might not be
	survey          *survey // of a definition that is being checked against the backlog
	gates           []*gate

	directory  directory
	views      viewCache
	alarm      *alarm.Alarm[*queue]
	effects    effects
	rejections rejection.Log
	stalled    map[*queue]struct{} // see backlog.Backlog.Stalled

	openTxns              map[*Txn]struct{} // that are not empty
	lastTxn, lastConsumer uint64

	stagedBytes    int64  // the memory of the sends in open transactions
	temporaryBytes int64  // and of the messages in temporary queues
	runRecord      uint64 // the id of the record.Run
	seqAtCrash     uint64 // an entry up to this Seq may have been delivered before the latest crash
}

// Open recovers a core from its store.
func Open(cfg Config) (*Core, error) {
	return newCore(cfg).start(func(queues journal.Queues) (*journal.Journal, *journal.Contents, error) {
		return journal.Open(cfg.OpenLog, queues)
	})
}

func newCore(cfg Config) *Core {
	c := &Core{
		cfg:             cfg,
		tasks:           background.NewTasks(),
		cpus:            background.NewCPUs(runtime.GOMAXPROCS(0)),
		overruns:        ingest.OverrunLog{Log: cfg.Log},
		defining:        semaphore.NewWeighted(1),
		lockTurn:        semaphore.NewWeighted(1),
		typeRecords:     map[string]uint64{},
		defaultsRecords: map[string]uint64{},
		files:           map[string]appliedFile{},
		openTxns:        map[*Txn]struct{}{},
		stalled:         map[*queue]struct{}{},
	}
	c.branchVersion.Add(1) // routes without branches have 0
	c.space.init(c)
	c.directory.init(c)
	c.views.init(c)
	c.alarm = alarm.New[*queue](cfg.Clock, c.fireTimers)
	return c
}

type openJournal func(journal.Queues) (*journal.Journal, *journal.Contents, error)

func (c *Core) start(open openJournal) (*Core, error) {
	err := recoverFromLog(c, open)
	if err == nil {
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
	// Without room for the record, the next start takes this for a crash, which is safe.
	_ = c.space.withRoom(func() error { return c.writeRun(true) })
	return c.Sync()
}

// stop ends all background work. It takes the lock.
func (c *Core) stop() {
	c.lock()
	c.tasks.Stop()
	c.alarm.Disarm()
	c.mu.Unlock()
	c.tasks.Wait()
}

// writeRun replaces the record that tells the next start how this run ended.
func (c *Core) writeRun(stopped bool) error {
	c.journal.Erase(c.runRecord)
	c.runRecord = 0
	data := record.Encode(record.Run{Stopped: stopped, Suspect: c.seqAtCrash})
	if err := c.space.admit(journal.Cost(len(data))); err != nil {
		return err
	}
	c.runRecord = c.journal.Put(record.KindRun, data)
	return nil
}

// Barrier calls done once everything that took effect so far is on disk.
func (c *Core) Barrier(done func(error)) {
	c.lock()
	defer c.unlock()
	c.journal.Flush(done)
}

// Sync waits for a Barrier.
func (c *Core) Sync() error { return await(c.Barrier) }

// await starts something that ends with a callback, and waits for that.
func await(start func(done func(error))) error {
	result := make(chan error, 1)
	start(func(err error) { result <- err })
	return <-result
}

// Rules returns the present definitions.
func (c *Core) Rules() *rules.Rules {
	if rs := c.published.Load(); rs != nil {
		return rs
	}
	c.lock()
	defer c.unlock()
	return c.rules
}

// Limits returns those of the core's Config.
func (c *Core) Limits() Limits { return c.cfg.Limits }

// Now returns the time in milliseconds since 1970.
func (c *Core) Now() int64 { return c.cfg.Clock.Now().UnixMilli() }
