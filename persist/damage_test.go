package persist

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

var long = flag.Int("long", 1, "multiply the number of seeded cases by this")

// A fixture is the file of a store that has seen some life.
type fixture struct {
	file  []byte
	sizes map[uint64]int
	scan  *scan
}

func newFixture(t testing.TB, seed uint64) fixture {
	m := newModel(t, t.TempDir(), Options{}, seed)
	for range 3 {
		must(t, m.offer(250, 200))
		for range 45 {
			var b Batch
			m.put(&b, m.rng.IntN(1200))
			m.deleteRandom(&b, m.rng.IntN(8))
			must(t, commit(m.Store, &b))
			m.flush()
		}
	}
	must(t, m.offer(1, 100<<10))
	m.next += 1 << 20
	must(t, m.offer(3, 10))
	m.drain(3)
	must(t, m.Close())

	file, err := os.ReadFile(m.path())
	must(t, err)
	s, err := scanFile(file)
	must(t, err)
	return fixture{file: file[:s.pages*pageSize], sizes: m.sizes, scan: s}
}

func writeStoreFile(t testing.TB, dir string, file []byte) string {
	must(t, os.WriteFile(filepath.Join(dir, fileName), file, 0o600))
	return dir
}

// An outcome is what checking a damaged file came to.
type outcome struct {
	*Report
	lost int
}

// checkReport requires that report owns up to every difference between got and the fixture.
func (sp fixture) checkReport(t *testing.T, what string, report *Report, got map[uint64]int) outcome {
	t.Helper()
	o := outcome{Report: report}
	for id, size := range sp.sizes {
		if n, ok := got[id]; ok && n == size {
			continue
		}
		o.lost++
		if !slices.ContainsFunc(report.Damage, func(d Damage) bool { return d.First <= id && id <= d.Last }) {
			t.Fatalf("%s: record %d is lost, and the report does not say so: %+v", what, id, report)
		}
	}
	if extra := len(got) + o.lost - len(sp.sizes); extra > 0 && !report.RemovalsLost {
		t.Fatalf("%s: %d deleted records are back, and the report does not say so: %+v", what, extra, report)
	}
	return o
}

// judge holds Open and Check to their promises on a damaged copy of the fixture.
func (sp fixture) judge(t *testing.T, dir, what string, file []byte) outcome {
	t.Helper()
	writeStoreFile(t, dir, file)
	got := map[uint64]int{}
	report, err := Check(dir, collector(got))
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	o := sp.checkReport(t, what, report, got)

	s, err := Open(dir, Options{}, nil)
	if len(report.Damage) > 0 {
		if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "jpmq check "+dir+" --salvage NEWDIR") {
			t.Fatalf("%s: Check found %+v, but Open gave %v", what, report.Damage, err)
		}
		return o
	}
	if err != nil {
		t.Fatalf("%s: Check found nothing, but Open gave %v", what, err)
	}
	// Harmless means that bbolt can work with the file, too.
	var b Batch
	for id := range sp.sizes {
		b.Delete(id)
	}
	if err := errors.Join(commit(s, &b), s.Close()); err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	return o
}

func flipped(file []byte, bit int) []byte {
	file = slices.Clone(file)
	file[bit/8] ^= 1 << (bit % 8)
	return file
}

// anyBit favours structure, which is a small part of the file.
func (sp fixture) anyBit(rng *rand.Rand) int {
	for {
		page := rng.IntN(len(sp.file) / pageSize)
		switch n := rng.IntN(8); {
		case n == 0:
			return rng.IntN(len(sp.file) * 8)
		case page < 2 || n < 3 && sp.scan.accounted[page]:
			return page*pageSize*8 + rng.IntN(128*8)
		case sp.scan.seen[page]:
			return page*pageSize*8 + rng.IntN(8<<(4+rng.IntN(9)))
		}
	}
}

func TestFlippedBitIsHarmlessOrReported(t *testing.T) {
	t.Parallel()
	sp, dir, rng := newFixture(t, 1), t.TempDir(), rand.New(rand.NewPCG(1, 1))
	var reported, doubtful int
	cases := 150 * *long
	for range cases {
		bit := sp.anyBit(rng)
		what := fmt.Sprintf("bit %d of byte %d of page %d", bit%8, bit/8%pageSize, bit/8/pageSize)
		o := sp.judge(t, dir, what, flipped(sp.file, bit))
		if o.lost > 1 {
			t.Errorf("%s cost %d records: %+v", what, o.lost, o.Report)
		}
		if len(o.Damage) > 0 {
			reported++
		}
		if o.RemovalsLost {
			doubtful++
		}
	}
	t.Logf("of %d flips %d were reported, and %d left removals in doubt", cases, reported, doubtful)
	if reported < cases/3 || doubtful > reported/4 {
		t.Error("too few flips were reported, or too many left removals in doubt")
	}
}

// intactIn counts the live records whose bytes are, in one piece, somewhere in file.
func (sp fixture) intactIn(file []byte) (n int) {
	for _, src := range sp.scan.sources {
		for slot := range src.chunk.count() {
			start, end := src.chunk.extent(slot)
			if src.chunk.isDead(slot) || len(src.blob) > 1 {
				continue
			}
			payload := src.blob[0].payload
			at := cap(sp.file) - cap(payload)
			if at+end <= len(file) && bytes.Equal(file[at+start:at+end], payload[start:end]) {
				n++
			}
		}
	}
	return n
}

func TestTruncationKeepsWhatIsLeft(t *testing.T) {
	t.Parallel()
	sp, dir, rng := newFixture(t, 2), t.TempDir(), rand.New(rand.NewPCG(2, 2))
	sizes := []int{0, 1, 100, pageSize, 2 * pageSize, len(sp.file) - 1}
	for range 30 * *long {
		sizes = append(sizes, rng.IntN(len(sp.file)))
	}
	for _, size := range sizes {
		o := sp.judge(t, dir, fmt.Sprint("cut to ", size), sp.file[:size])
		if len(o.Damage) == 0 || !strings.Contains(o.Damage[0].Cause, "truncated") && size > 0 {
			t.Errorf("cut to %d: %+v", size, o.Damage)
		}
		if got, want := len(sp.sizes)-o.lost, sp.intactIn(sp.file[:size]); got < want {
			t.Errorf("cut to %d: found %d of %d intact records", size, got, want)
		}
	}
}

func TestWipedPageKeepsTheRest(t *testing.T) {
	t.Parallel()
	sp, dir := newFixture(t, 3), t.TempDir()
	for page := range len(sp.file) / pageSize {
		file := slices.Clone(sp.file)
		clear(file[page*pageSize:][:pageSize])
		o := sp.judge(t, dir, fmt.Sprint("page ", page), file)
		if got, want := len(sp.sizes)-o.lost, sp.intactIn(file); got < want {
			t.Errorf("page %d: found %d of %d intact records: %+v", page, got, want, o.Report)
		}
	}
}

func TestLastCommitOutlivesItsMetaPage(t *testing.T) {
	t.Parallel()
	sp := newFixture(t, 4)
	file := slices.Clone(sp.file)
	clear(file[sp.scan.commit%2*pageSize:][:pageSize])
	if o := sp.judge(t, t.TempDir(), "newest meta page", file); len(o.Damage) != 1 || o.Records != len(sp.sizes) || o.lost > 0 || o.RemovalsLost {
		t.Errorf("lost %d: %+v", o.lost, o.Report)
	}
}

// rewrite changes a copy of the fixture through bbolt, and keeps the head current.
func (sp fixture) rewrite(t *testing.T, change func(b *bolt.Bucket, head []byte) error) []byte {
	path := filepath.Join(writeStoreFile(t, t.TempDir(), sp.file), fileName)
	db, err := openBolt(path, nil)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error {
		b, blob := tx.Bucket(storeBucket), sp.scan.head.append(nil)
		must(t, change(b, blob))
		setChecksum(blob)
		seg := segment{key: headKey, store: sp.scan.store, commit: uint64(tx.ID()), total: len(blob), payload: blob}
		return putSegment(b, headKey, seg.encode())
	}))
	must(t, db.Close())
	file, err := os.ReadFile(path)
	must(t, err)
	return file
}

func TestMissingBlobIsReported(t *testing.T) {
	t.Parallel()
	sp := newFixture(t, 5)
	for name, k := range map[string]key{"chunks": sp.scan.sources[0].chunk.key(), "tombstones": sp.scan.index.tombstones[0].key()} {
		file := sp.rewrite(t, func(b *bolt.Bucket, _ []byte) error {
			if b.Bucket(k[:]) != nil {
				return b.DeleteBucket(k[:])
			}
			return b.Delete(k[:])
		})
		if o := sp.judge(t, t.TempDir(), name, file); len(o.Damage) == 0 || !strings.Contains(o.Damage[0].Cause, name) {
			t.Errorf("%s: %+v", name, o.Damage)
		}
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	sp := newFixture(t, 6)
	other := filepath.Join(t.TempDir(), "other.db")
	db, err := bolt.Open(other, 0o600, nil)
	must(t, err)
	must(t, db.Close())
	otherFile, err := os.ReadFile(other)
	must(t, err)

	for name, c := range map[string]struct {
		file []byte
		is   error
		says string
	}{
		"empty":       {nil, ErrDamaged, "the file is empty"},
		"text":        {[]byte("hello\n"), ErrFormat, "not a jpmq store"},
		"noise":       {noise[:100_000], ErrFormat, "not a jpmq store"},
		"other bbolt": {otherFile, ErrFormat, "not a jpmq store"},
		"newer": {sp.rewrite(t, func(_ *bolt.Bucket, head []byte) error {
			le.PutUint32(head[4:], formatVersion+1)
			return nil
		}), ErrFormat, "format 3, and this jpmq reads format 2; upgrade"},
	} {
		dir := writeStoreFile(t, t.TempDir(), c.file)
		_, openErr := Open(dir, Options{}, nil)
		_, _, compactErr := Compact(dir)
		for _, err := range []error{openErr, compactErr} {
			if !errors.Is(err, c.is) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%s: %v", name, err)
			}
		}
		assertUnchanged(t, dir, c.file)
	}
}

func assertUnchanged(t *testing.T, dir string, file []byte) {
	t.Helper()
	now, err := os.ReadFile(filepath.Join(dir, fileName))
	must(t, err)
	entries, err := os.ReadDir(dir)
	must(t, err)
	if !bytes.Equal(now, file) || len(entries) != 1 {
		t.Errorf("the folder has changed: %v", entries)
	}
}
