package persist

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
)

// A visitor is given each live record. data is valid during the call.
type visitor = func(id uint64, kind byte, data []byte) error

// A scan is what a reading of the whole file found, without bbolt's help.
type scan struct {
	fileSize int64
	pages    int64  // bbolt's high-water mark
	commit   uint64 // the newest; 0 if unknown
	store    uint64
	head     head
	hasHead  bool

	*walk
	contents
	metaLost   bool
	unfinished []key // segments in the tree that the head does not include
	lazyKind   byte
}

// withImage maps f for the duration of fn.
func withImage(f *os.File, fn func(image) error) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return &fs.PathError{Op: "open", Path: f.Name(), Err: errors.New("not a regular file")}
	}
	if info.Size() == 0 {
		return fn(nil)
	}
	im, err := mapFile(f, int(min(info.Size(), math.MaxInt)))
	if err != nil {
		return fmt.Errorf("cannot map %s: %w", f.Name(), err)
	}
	defer unmap(im)
	return catchFaults(filepath.Dir(f.Name()), func() error { return fn(im) })
}

// scanFile reads the file's structure. Damage goes in the scan's corruptions; an
// error means that the file is not a store that this program can read.
func scanFile(im image) (*scan, error) { return scanLazily(im, 0) }

// scanLazily is scanFile for a replay that skips long records of that kind, unless it is 0.
func scanLazily(im image, lazyKind byte) (*scan, error) {
	s := &scan{fileSize: int64(len(im)), lazyKind: lazyKind}
	m, corruptions := newestMeta(im)
	s.commit, s.pages, s.metaLost = m.commit, int64(m.pages), len(corruptions) > 0
	if m.commit != 0 {
		if m.pages > uint64(len(im))/pageSize {
			corruptions = append(corruptions, fmt.Errorf("the file is truncated: it has %d bytes of %d", len(im), m.pages*pageSize))
		} else if !s.metaLost {
			im = im[:m.pages*pageSize]
		}
		if m.freelist != noFreelist || m.pageSize != pageSize {
			corruptions = append(corruptions, errors.New("another program has written to the file"))
		}
	}
	s.walk = newWalk(im)
	s.sparse = lazyKind != 0 && holdsFewRecords(im, m)
	if s.sparse {
		forbidReadAhead(im)
	} else {
		prefetch(im)
	}

	if root, err := im.storeRoot(m.root); err != nil {
		s.markLost(allKeys, err)
	} else {
		_ = s.markUsed(m.root, 1) // the first claim
		s.visit(root, nil, allKeys, 0)
	}
	s.corruptions = append(corruptions, s.corruptions...)
	if len(s.segments) == 0 && isForeign(im) {
		return nil, errForeign
	}
	return s, s.decode()
}

// holdsFewRecords reports whether it is quicker to read just the pages that a lazy replay
// needs than the whole file in order.
func holdsFewRecords(im image, m meta) bool {
	const pagesPerRecord = 4
	root, err := im.storeRoot(m.root)
	if err != nil {
		return false
	}
	tree := snapshot{image: im, root: root}
	seg, err := tree.floor(headKey)
	if err != nil {
		return false
	}
	h, err := parseHead(seg.payload)
	return err == nil && h.records > 0 && h.records < m.pages/pagesPerRecord
}

// newestMeta returns the newest intact meta page, or a zero one.
//
// bbolt would quietly use the other if one is damaged, and so lose a commit.
// No crash explains a bad one: its 64 bytes lie in one sector.
func newestMeta(im image) (newest meta, corruptions []error) {
	if len(im) == 0 {
		return meta{}, []error{errors.New("the file is empty")}
	}
	if len(im) < 2*pageSize {
		corruptions = append(corruptions, fmt.Errorf("the file is truncated: it has only %d bytes", len(im)))
	}
	for i := range 2 {
		if m, ok := im.meta(i); !ok {
			corruptions = append(corruptions, fmt.Errorf("meta page %d fails its checksum", i))
		} else if m.commit >= newest.commit {
			newest = m
		}
	}
	return newest, corruptions
}

// decode decodes the head and the other segments that the walk found.
func (s *scan) decode() error {
	for _, seg := range s.segments {
		if seg.key != headKey {
			continue
		}
		h, err := parseHead(seg.payload)
		switch {
		case errors.Is(err, ErrFormat):
			return err
		case err != nil:
			s.corruptions = append(s.corruptions, err)
		case seg.commit != s.commit:
			s.markLost(allKeys, errors.New("the tree is that of another commit"))
		default:
			s.head, s.store, s.hasHead = h, seg.store, true
		}
	}
	if !s.hasHead {
		s.corruptions = append(s.corruptions, errors.New("the head is missing"))
	}
	s.segments = slices.DeleteFunc(s.segments, s.noteUnfinished)
	s.contents = decodeContents(s.segments)
	s.corruptions = append(s.corruptions, s.blobErrors...)
	if s.hasHead && s.index.digest != s.head.chunks {
		s.corruptions = append(s.corruptions, errors.New("the chunks are not those that the last commit left"))
	}
	if s.hasHead && s.logged != s.head.tombstones {
		s.corruptions = append(s.corruptions, errors.New("the tombstones are not those that the last commit left"))
	}
	return nil
}

// noteUnfinished notes a segment that the head does not include, and reports whether it is one.
func (s *scan) noteUnfinished(seg segment) bool {
	if !s.hasHead || !s.head.unfinished(seg) {
		return false
	}
	s.unfinished = append(s.unfinished, seg.key)
	return true
}

// isForeign tells another program's file from a store that is damaged or cut short.
func isForeign(im image) bool {
	for range newWalk(im).orphans() {
		return false
	}
	m, _ := newestMeta(im)
	if m.commit != 0 { // bbolt's: ours if the part that would tell is gone
		n, err := im.node(m.root)
		return m.pageSize != pageSize || err == nil && n.verify(nil) == nil && !bytes.Equal(firstKey(n), storeBucket)
	}
	start := native.AppendUint32(native.AppendUint64(nil, 0), metaFlag)
	return !bytes.HasPrefix(im, start[:min(len(start), len(im))])
}

func firstKey(n node) []byte {
	e, _ := n.element(0)
	return e.key
}
