package persist

import (
	"bytes"
	"math"
	"slices"
	"testing"
)

// Each target mends the checksum of its input, or the fuzzer would never get past it.

func FuzzChunk(f *testing.F) {
	for _, gap := range []uint64{1, 1 << 20, 1 << 40} {
		blob, _ := appendChunk(nil, []record{{id: 5, data: []byte("abc")}, {id: 5 + gap, kind: 2}}, 0)
		f.Add(blob)
	}
	f.Fuzz(func(t *testing.T, blob []byte) {
		blob = slices.Clone(blob)
		new(scan).carveRecords(blob, 1, math.MaxUint64)
		d, ok := parseDirectory(blob)
		if !ok {
			return
		}
		setChecksum(d)
		for slot := range d.count() {
			if found, ok := d.search(d.id(slot)); d.intact() && (!ok || found != slot) {
				t.Errorf("slot %d is found at %d", slot, found)
			}
			if r, ok := d.record(blob, slot, 0); ok && r.id != d.id(slot) {
				t.Errorf("slot %d gives record %d", slot, r.id)
			}
		}
	})
}

func FuzzTombstones(f *testing.F) {
	var seed tombstones
	seed.add([]uint64{1, 2, 3, 900, 1 << 50})
	seed.add([]uint64{7})
	f.Add(seed.blob[4:])
	f.Fuzz(func(t *testing.T, runs []byte) {
		blob := append(make([]byte, 4), runs...)
		setChecksum(blob)
		batch, ok := parseTombstones(0, blob)
		if !ok || batch.full() {
			return
		}
		batch.add([]uint64{41, 42})
		var first, last uint64
		if !batch.runs(func(a, b uint64) { first, last = a, b }) || first != 41 || last != 42 {
			t.Errorf("the run added reads as %d to %d", first, last)
		}
	})
}

func FuzzHead(f *testing.F) {
	f.Add(head{lastID: 9}.append(nil)[4:])
	f.Fuzz(func(t *testing.T, fields []byte) {
		blob := append(make([]byte, 4), fields...)
		setChecksum(blob)
		if h, err := parseHead(blob); err == nil && le.Uint32(fields) == formatVersion && !bytes.Equal(h.append(nil), blob) {
			t.Errorf("%x reads as %+v", blob, h)
		}
	})
}

func FuzzEntry(f *testing.F) {
	f.Add(appendPayload(nil, []proposal{{puts: []record{{id: 5, data: []byte("abc")}, {id: 900, kind: 2}}, deletes: []uint64{4, 1}}}, 4))
	f.Fuzz(func(t *testing.T, payload []byte) {
		e := &entry{payload: payload}
		_, at, err := e.decode(nil)
		if err != nil {
			return
		}
		for i := range e.slots {
			s := &e.slots[i]
			if e.find(s.id) != s || int(s.start) != at {
				t.Errorf("record %d is not found, or is out of place", s.id)
			}
			at += len(e.record(s).data)
		}
	})
}

func FuzzSegment(f *testing.F) {
	f.Add(segment{key: makeKey(classChunk, 1, 2), total: 5, payload: []byte("abc")}.encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		if b = slices.Clone(b); len(b) >= segmentHeader {
			setChecksum(b[4:segmentHeader])
		}
		if seg, ok := parseSegment(b); ok && len(seg.payload) == seg.length && !bytes.HasPrefix(b, seg.encode()) {
			t.Errorf("%x reads as %+v", b, seg)
		}
	})
}

// FuzzFile patches and cuts a real file, and so reaches the parser of pages.
func FuzzFile(f *testing.F) {
	sp := newFixture(f, 1)
	var nodes []int
	for page, seen := range sp.scan.seen {
		if seen || page < 2 || sp.scan.accounted[page] && native.Uint64(sp.file[page*pageSize:]) == uint64(page) {
			nodes = append(nodes, page)
			f.Add(uint16(len(nodes)-1), uint16(10), []byte{0xff}, uint32(0))
		}
	}
	f.Fuzz(func(t *testing.T, node, offset uint16, patch []byte, cut uint32) {
		file := slices.Clone(sp.file)
		copy(file[nodes[int(node)%len(nodes)]*pageSize+int(offset)%pageSize:], patch)
		s, err := scanFile(slices.Clip(file[:len(file)-int(cut%uint32(len(file)))]))
		if err != nil {
			return
		}
		got := map[uint64]int{}
		report, err := s.report("no such folder", collector(got))
		must(t, err)
		sp.checkReport(t, "fuzzed", report, got)
	})
}
