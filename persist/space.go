package persist

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
func (r room) budgetFor(d demand) budget {
	b := budget{run: maxRun, compactionPages: min(d.compactionPages(), r.usable()-d.pages())}
	for b.run > 1 && r.tail+max(0, r.free-r.fragments*int64(b.run-1)) < d.pages()+b.compactionPages {
		b.run /= 2
	}
	return b
}

// space accounts for the file's pages. It is safe for concurrent use.
//
//  1. The file's blocks up to size are allocated, and size never falls while the store is open.
//  2. The other counts are those of the last write transaction; only the committer updates them.
//  3. mu guards the counts. The callers of roomAt, sizeLimit, growthStep and extend hold it.
type space struct {
	file  *os.File
	limit int64 // MaxSize in bytes, or 0

	mu          sync.Mutex
	size        int64 // of the file
	highWater   int64 // the first page that bbolt has never used
	free        int64
	pinned      int64
	overflow    int64
	reserve     int64
	reclaimable int64 // by urgent compaction, roughly
	growthErr   error // why the file last failed to grow
}

func (s *space) init(f *os.File, limit, fileBytes int64) {
	s.file, s.limit, s.size = f, limit, fileBytes/pageSize
	fillHoles(f, fileBytes)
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

// sizeLimit returns the size to which the file could grow, and what stops it there.
func (s *space) sizeLimit(limit int64) (int64, error) {
	dir := filepath.Dir(s.file.Name())
	bytes, err := diskFree(dir)
	if err != nil {
		bytes = 1 << 60 // find out by trying
	}
	size := s.size + max(0, bytes-diskMargin)/pageSize
	if limit != 0 && limit/pageSize <= size {
		return max(s.size, fileSizeAtMost(limit)/pageSize), s.overLimit()
	}
	return max(s.size, fileSizeAtMost(size*pageSize)/pageSize), errors.New("its disk has no space left")
}

func (s *space) overLimit() error {
	return fmt.Errorf("it has reached --max-store-size (%d bytes)", s.limit)
}

// grow tries to make the tail hold want and the reserve.
func (s *space) grow(want int64) room {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.roomAt(s.size); r.tail < want || r.unreserved < want {
		s.extend(max(s.highWater+1+want+s.reserve, s.size+s.growthStep()), s.limit)
	}
	return s.roomAt(s.size)
}

// growthStep is the least by which the file grows, if it can.
func (s *space) growthStep() int64 { return min(max(s.size/8, minGrowth), maxGrowth) }

// headroom is the bytes of the disk that an export leaves for the file to grow.
func (s *space) headroom() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return 2*s.growthStep()*pageSize + diskMargin
}

// extend grows the file towards size.
func (s *space) extend(size, limit int64) {
	largest, cause := s.sizeLimit(limit)
	s.growthErr = cause
	size = min(fileSizeAtLeast(size*pageSize)/pageSize, largest)
	// A quota, or another program, may leave less than the disk reported.
	for ; size > s.size; size = fileSizeAtMost((s.size+size)/2*pageSize) / pageSize {
		err := allocate(s.file, s.size*pageSize, size*pageSize)
		if err == nil {
			s.size = size
			return
		}
		s.growthErr = fmt.Errorf("its file cannot grow (%w)", err)
	}
}

// growPastLimit makes the tail hold need, whatever the limit.
func (s *space) growPastLimit(need int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.extend(s.highWater+1+need, 0)
	if s.roomAt(s.size).usable() < need {
		return fmt.Errorf("its reserve is spent and %w; free some space and start again", s.growthErr)
	}
	return nil
}

// trim gives back the tail of a store that is closed. It cannot be done sooner, because
// Windows refuses to shorten a file that is mapped.
func (s *space) trim() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := fileSizeAtLeast((s.highWater+1)*pageSize) / pageSize
	if size >= s.size {
		return nil
	}
	s.size = size
	return truncate(s.file.Name(), size*pageSize)
}

// truncate is replaced by a test that holds it to the rule of Windows.
var truncate = os.Truncate

// full is the error for a refused batch.
func (s *space) full() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fullError(s.growthErr)
}

func fullError(growthErr error) error {
	return fmt.Errorf("%w: %w; it takes more once messages are consumed or it is given more room", ErrFull, growthErr)
}

// checkRoom guesses whether a Refusable batch of that many bytes would fit.
func (s *space) checkRoom(bytes int64) error {
	need := demand{bytes: min(bytes, 1<<60)}.pages()
	s.mu.Lock()
	defer s.mu.Unlock()
	if need <= s.roomAt(s.size).unreserved {
		return nil
	}
	size, growthErr := s.sizeLimit(s.limit)
	if need <= s.roomAt(size).unreserved+s.reclaimable {
		return nil
	}
	return fullError(growthErr)
}

// writeZeros allocates blocks where the system has no call for it.
func writeZeros(f *os.File, from, to int64) error {
	zeros := make([]byte, min(to-from, 1<<20))
	for from < to {
		n, err := f.WriteAt(zeros[:min(to-from, int64(len(zeros)))], from)
		if err != nil {
			return err
		}
		from += int64(n)
	}
	return nil
}
