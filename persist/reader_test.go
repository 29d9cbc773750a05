package persist

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

// overwrite changes the file under a running store.
func (m *model) overwrite(at int, b ...byte) {
	_, err := m.file.WriteAt(b, int64(at))
	must(m, err)
}

// get reads one record in a transaction of its own.
func (m *model) get(id uint64) error {
	return m.Read(func(r *Reader) error {
		data, err := r.Get(id)
		if !bytes.Equal(data, content(id, len(data))) {
			return fmt.Errorf("record %d is wrong", id)
		}
		return err
	})
}

func TestCompactionDoesNotLaunderDamage(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(4000, 500))
	m.flush()
	const victim = 3
	file, err := os.ReadFile(m.path())
	must(t, err)
	at := bytes.Index(file, content(victim, 500))
	m.overwrite(at, ^file[at])

	var b Batch
	for id := range m.sizes {
		if id%100 != victim {
			b.Delete(id)
		}
	}
	must(t, commit(m.Store, &b))
	m.settle()
	m.inspect(func() {
		if c := m.index.floor(victim); c.first() != victim {
			t.Error("the record was not moved")
		}
	})
	if err := m.get(victim); !errors.Is(err, ErrDamaged) {
		t.Errorf("Get gave %v", err)
	}
	must(t, m.get(victim+100))
	must(t, m.Close())

	report, err := Check(m.dir, nil)
	must(t, err)
	if d := report.Damage; len(d) != 1 || d[0].First != victim || d[0].Last != victim || report.Records != 39 {
		t.Errorf("%+v", report)
	}
}

func TestDamageWhileRunning(t *testing.T) {
	t.Parallel()
	sp, rng := newFixture(t, 7), rand.New(rand.NewPCG(7, 7))
	ids, dir, noticed := slices.Sorted(maps.Keys(sp.sizes)), t.TempDir(), 0
	for i := range 60 * *long {
		s, err := Open(writeStoreFile(t, dir, sp.file), Options{}, nil)
		must(t, err)
		m := &model{TB: t, Store: s}
		bit := sp.anyBit(rng)
		what := fmt.Sprint("bit ", bit)
		if i%10 == 0 {
			size := rng.IntN(len(sp.file)) >> rng.IntN(10) / pageSize * pageSize
			what = fmt.Sprint("cut to ", size)
			if s.file.Truncate(int64(size)) != nil { // Windows does not allow it
				must(t, s.Close())
				continue
			}
		} else {
			m.overwrite(bit/8, sp.file[bit/8]^1<<(bit%8))
		}

		var b Batch
		readErr := s.Read(func(r *Reader) (damage error) {
			for _, id := range ids {
				b.Delete(id)
				if i%3 == 0 {
					r.Prefetch([]uint64{id, ids[rng.IntN(len(ids))], id + scattered})
				}
				if data, err := r.Get(id); errors.Is(err, ErrDamaged) {
					damage = err
				} else if err != nil || !bytes.Equal(data, content(id, sp.sizes[id])) {
					t.Fatalf("%s: record %d is wrong (%v)", what, id, err)
				}
			}
			return damage
		})
		for _, err := range []error{readErr, commit(s, &b), s.Close()} {
			if errors.Is(err, ErrDamaged) {
				noticed++
			} else if err != nil {
				t.Fatalf("%s: %v", what, err)
			}
		}
	}
	if noticed == 0 {
		t.Error("no damage was noticed")
	}
}

func TestADamagedDirectoryHidesNoOtherChunk(t *testing.T) {
	t.Parallel()
	m := newModel(t, t.TempDir(), Options{}, 1)
	must(t, m.offer(8000, 500))
	var first directory
	m.inspect(func() { first = m.index.floor(1).directory })
	file, err := os.ReadFile(m.path())
	must(t, err)
	lastID := bytes.Index(file, first) + directoryHeader + (first.count()-1)*first.width()
	m.overwrite(lastID+1, file[lastID+1]^0x80) // now the chunk claims every record

	must(t, m.Read(func(r *Reader) (all error) {
		ids := []uint64{3, 7000, 5000}
		r.Prefetch(ids)
		for _, id := range ids {
			_, err := r.Get(id)
			all = errors.Join(all, err)
		}
		return all
	}))
	m.overwrite(lastID+1, file[lastID+1])
}
