package persist

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// sizeLimit returns the size to which the file could grow, and what stops it there.
func (s *space) sizeLimit(limit int64) (int64, error) {
	dir := filepath.Dir(s.file.Name())
	bytes, err := diskFree(dir)
	if err != nil {
		bytes = 1 << 60 // find out by trying
	}
	current := s.bytes() / pageSize
	size := current + max(0, bytes-diskMargin)/pageSize
	if limit != 0 && limit/pageSize <= size {
		return max(current, fileSizeAtMost(limit)/pageSize), s.overLimit()
	}
	return max(current, fileSizeAtMost(size*pageSize)/pageSize), errors.New("its disk has no space left")
}

func (s *space) overLimit() error {
	return fmt.Errorf("it has reached --max-store-size (%d bytes)", s.maxSize)
}

// grow tries to make the tail hold want and the reserve.
func (s *space) grow(want int64) room {
	s.growMu.Lock()
	defer s.growMu.Unlock()
	s.mu.Lock()
	r, size := s.roomAt(s.size), max(s.highWater+1+want+s.reserve, s.size+s.growthStep())
	s.mu.Unlock()
	if r.tail < want || r.unreserved < want {
		s.extend(size, s.limit)
	}
	return s.room()
}

// durableRoom is the unreserved room that would survive a power loss. The caller holds mu.
func (s *space) durableRoom() int64 {
	return s.roomAt(s.size).unreserved - max(0, s.size-max(s.synced, s.highWater))
}

// secureDurably reports whether need is unreserved, and would be after a power loss. If
// it must and can, it grows the file and syncs it.
func (s *space) secureDurably(need int64) (bool, error) {
	s.mu.Lock()
	durable, unreserved := s.durableRoom(), s.roomAt(s.size).unreserved
	s.mu.Unlock()
	if need <= durable {
		return true, nil
	}
	if need > unreserved {
		unreserved = s.grow(need).unreserved
	}
	size := s.bytes() / pageSize
	if need > unreserved {
		return false, nil
	}
	// A failed write-back is reported once to each descriptor, so bbolt's will hear of it too.
	if err := s.file.Sync(); err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.synced = max(s.synced, size)
	return true, nil
}

// spareNeed is the room to have beside owed bytes, so that no sender waits for the
// file to grow. The caller holds mu.
func (s *space) spareNeed(owed int64) int64 { return demand{bytes: owed}.pages() + s.growthStep()/2 }

// isLow reports whether it is time for growAhead.
func (s *space) isLow(owed int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.durableRoom() < s.spareNeed(owed)
}

func (s *space) growAhead(owed int64) error {
	s.mu.Lock()
	need := s.spareNeed(owed)
	s.mu.Unlock()
	_, err := s.secureDurably(need)
	return err
}

// growthStep is the least by which the file grows, if it can.
func (s *space) growthStep() int64 { return min(max(s.size/8, minGrowth), maxGrowth) }

// headroom is the bytes of the disk that an export leaves for the file to grow.
func (s *space) headroom() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return 2*s.growthStep()*pageSize + diskMargin
}

// extend grows the file towards size. The caller holds growMu.
func (s *space) extend(size, limit int64) {
	largest, cause := s.sizeLimit(limit)
	current := s.bytes() / pageSize
	size = min(fileSizeAtLeast(size*pageSize)/pageSize, largest)
	// A quota, or another program, may leave less than the disk reported.
	for ; size > current; size = fileSizeAtMost((current+size)/2*pageSize) / pageSize {
		err := allocate(s.file, current*pageSize, size*pageSize)
		if err == nil {
			current = size
			break
		}
		cause = fmt.Errorf("its file cannot grow (%w)", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size, s.growthErr = max(s.size, current), cause
}

// growPastLimit makes the tail hold need, whatever the limit. Only the writer calls it.
func (s *space) growPastLimit(need int64) error {
	s.growMu.Lock()
	defer s.growMu.Unlock()
	s.extend(s.highWater+1+need, 0)
	if s.room().usable() < need {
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
	need := demand{bytes: bytes}.pages()
	if need <= s.room().unreserved {
		return nil
	}
	size, growthErr := s.sizeLimit(s.limit)
	s.mu.Lock()
	defer s.mu.Unlock()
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
