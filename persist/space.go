package persist

import (
	"os"
	"sync"

	bolt "go.etcd.io/bbolt"
)

// A commit must never run out of space half way, when bbolt could not even
// delete. So the store allocates the file's blocks ahead of bbolt, bounds what
// each commit can need, and starts only those that fit. All sizes in this file
// are in pages, unless they say bytes.
const (
	commitPages = 24 // the tree's pages that any commit may copy or split
	editPages   = 4  // and those for a change somewhere else in the tree

	minReserve     = 128
	directoryBytes = 10 // for each record in its chunk's directory, at worst
	tombstoneBytes = 12 // reserved for each live record's removal

	minGrowth = 256
	maxGrowth = 16 << 10
	// diskMargin, in bytes, is left for the file system's own bookkeeping.
	diskMargin = 256 << 10
)

// A demand is what some batches will add to the file.
type demand struct {
	bytes   int64
	deletes int64
}

func (d demand) plus(p *proposal, lastID uint64) demand {
	if p.err != nil {
		return d
	}
	for i := range p.puts {
		d.bytes += int64(p.puts[i].size()) + directoryBytes + tombstoneBytes
	}
	d.bytes += p.reclaim + tombstoneCost(len(p.deletes), lastID)
	d.deletes += int64(len(p.deletes))
	return d
}

// tombstoneCost bounds the bytes that logging n removals takes. Sorted ids are
// at most lastID/n apart on average, and a leaf may be half empty.
func tombstoneCost(n int, lastID uint64) int64 {
	if n == 0 {
		return 0
	}
	return int64(n) * int64(uvarintLen(lastID/uint64(n))+2) * 5 / 2
}

// pagesFor bounds the pages that hold that many bytes of chunks, with their
// headers, their keys and the unused ends of their runs.
func pagesFor(bytes int64) int64 { return (bytes+bytes/5)/pageSize + 1 }

func (d demand) pages() int64 { return commitPages + pagesFor(d.bytes) }

// compactionPages is how much compaction should go with d, so that it keeps pace.
func (d demand) compactionPages() int64 { return min(128+d.deletes/4, 2048) }

// room is what the file has to give.
type room struct {
	tail       int64 // beyond bbolt's high-water mark, in one run
	free       int64 // below it, in any number of fragments
	pinned     int64 // free once the readers of the moment have finished
	fragments  int64 // of free, at most
	unreserved int64 // what Refusable batches may have: all the above less the reserve
}

func (r room) usable() int64 { return r.tail + r.free }

// A budget is the space that one commit is sure to get.
type budget struct {
	run             int   // the longest run of pages that it may ask for
	compactionPages int64 // the most that compaction may use
}

// budgetFor fits d, and what compaction it can, in r. A run of n pages is found
// unless every fragment is shorter, which leaves at most n-1 pages of each unused.
// So a fragmented file with no tail gets short runs, down to single pages.
func (r room) budgetFor(d demand) budget { return r.budget(d, d.compactionPages()) }

// budget is budgetFor with up to that many pages for compaction.
func (r room) budget(d demand, compactionPages int64) budget {
	// Beyond what keeps pace, compaction gets only what costs the runs nothing.
	inRuns := r.tail + max(0, r.free-r.fragments*(maxRun-1)) - d.pages()
	compactionPages = min(compactionPages, max(d.compactionPages(), inRuns))
	b := budget{run: maxRun, compactionPages: min(compactionPages, r.usable()-d.pages())}
	for b.run > 1 && r.tail+max(0, r.free-r.fragments*int64(b.run-1)) < d.pages()+b.compactionPages {
		b.run /= 2
	}
	return b
}

// space accounts for the file's pages. It is safe for concurrent use.
//
//  1. The file's blocks up to size are allocated, and size never falls while the store is open.
//  2. The other counts are those of the last write transaction; only the writer updates them.
//  3. mu guards the counts, and is never held during I/O. The callers of roomAt and growthStep hold it.
//  4. growMu is held to grow the file, and is taken before mu.
type space struct {
	file    *os.File
	maxSize int64 // in bytes, or 0
	limit   int64 // the part of that which is not the log's

	growMu sync.Mutex

	mu          sync.Mutex
	size        int64 // of the file
	synced      int64 // the size that would survive a power loss
	highWater   int64 // the first page that bbolt has never used
	free        int64
	pinned      int64
	overflow    int64
	reserve     int64
	reclaimable int64 // by urgent compaction, roughly
	growthErr   error // why the file last failed to grow
}

func (s *space) init(f *os.File, maxSize, logBytes, fileBytes int64) {
	s.file, s.maxSize, s.size, s.synced = f, maxSize, fileBytes/pageSize, fileBytes/pageSize
	if maxSize != 0 {
		s.limit = maxSize - logBytes
	}
	fillHoles(f, fileBytes)
}

// bytes returns the size of the file.
func (s *space) bytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size * pageSize
}

// update takes the state of things after a write transaction.
func (s *space) update(db *bolt.DB, highWater int64, x *index) {
	stats := db.Stats()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size, s.highWater = max(s.size, highWater), highWater
	s.free, s.pinned, s.overflow = int64(stats.FreePageN), int64(stats.PendingPageN), x.overflow
	s.reserve = minReserve + (x.liveBytes/64+x.live*tombstoneBytes)/pageSize
	s.reclaimable = max(0, x.deadBytes-x.liveBytes/urgent.ratio) / pageSize
}

func (s *space) room() room {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.roomAt(s.size)
}

func (s *space) roomAt(size int64) room {
	r := room{tail: max(0, size-s.highWater-1), free: s.free, pinned: s.pinned} // bbolt wants one spare
	// Between any two free fragments there is the first page of a run.
	r.fragments = s.highWater - s.free - s.overflow + 1
	r.unreserved = r.usable() + r.pinned - s.reserve
	if s.limit != 0 { // the limit may have been lowered
		r.unreserved -= max(0, size-s.limit/pageSize)
	}
	return r
}
