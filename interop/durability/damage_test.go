//go:build linux

package durability

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A sample is a compact store with one queue, "q".
type sample struct {
	ids  []string
	file []byte
}

func newSample(t *testing.T) sample {
	dir := t.TempDir()
	p, c := serve(t, nil, dir)
	ids := c.fill("q", "m", 400, 500)
	check(t, c.err)
	p.stop()
	jpmq(t, 0, "compact", dir)
	file, err := os.ReadFile(filepath.Join(dir, storeName))
	check(t, err)
	return sample{ids, file}
}

// bodyOf returns where a message's body is in the file.
func (s sample) bodyOf(id string) int { return bytes.Index(s.file, []byte(`{"id":"`+id)) }

func (s sample) flipped(at, bit int) []byte {
	file := bytes.Clone(s.file)
	file[at] ^= 1 << bit
	return file
}

func folderWith(t *testing.T, file []byte) string {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, storeName), file, 0o600))
	return dir
}

// wantRefusal checks that every command fails on a damaged folder and leaves it
// alone. It returns the report of jpmq check, and the ids that a salvage saves.
func (s sample) wantRefusal(t *testing.T, dir string) (report string, saved []string) {
	t.Helper()
	before := fingerprint(t, dir)
	wantText(t, jpmq(t, 1, serveArgs(dir)...), "the store is damaged", "jpmq check "+dir)
	wantText(t, jpmq(t, 1, "compact", dir), "the store is damaged", "jpmq check "+dir)
	report = jpmq(t, 1, "check", dir)
	wantText(t, report, "is damaged", "--salvage")
	newDir := filepath.Join(t.TempDir(), "new")
	jpmq(t, 0, "check", dir, "--salvage", newDir)
	if fingerprint(t, dir) != before {
		t.Error("the damaged folder was changed")
	}

	p, c := serve(t, nil, newDir)
	defer p.kill()
	shelters := regexp.MustCompile(`salvaged\.\w+`).FindAllString(report, -1)
	for _, queue := range append(slices.Compact(shelters), "q") {
		saved = append(saved, idsOf(c.drain(queue))...)
	}
	check(t, c.err)
	slices.Sort(saved)
	for i, id := range saved {
		if !slices.Contains(s.ids, id) || i > 0 && id == saved[i-1] {
			t.Errorf("the salvage serves %s, which is damaged or a repeat", id)
		}
	}
	return report, saved
}

func TestFlippedBitInAMessage(t *testing.T) {
	s := newSample(t)
	report, saved := s.wantRefusal(t, folderWith(t, s.flipped(s.bodyOf(s.ids[7])+100, 0)))
	wantText(t, report, "fails its checksum", `queue "q"`, "399 unaffected", "1 known to be lost")
	if !slices.Equal(saved, slices.Delete(slices.Clone(s.ids), 7, 8)) {
		t.Errorf("the salvage saved %d messages, want all but %s", len(saved), s.ids[7])
	}
}

func TestFlippedBitAnywhere(t *testing.T) {
	t.Parallel()
	s, random := newSample(t), seeded(t)
	var structure []int // the starts of pages that are not message text
	for at := 0; at < len(s.file); at += pageSize {
		if binary.NativeEndian.Uint64(s.file[at:]) == uint64(at/pageSize) {
			structure = append(structure, at)
		}
	}
	harmless, refused := 0, 0
	for i := range scale(40, 600) {
		at, bit := random.IntN(len(s.file)), random.IntN(8)
		if i%2 == 0 {
			at = structure[random.IntN(len(structure))] + random.IntN(128)
		}
		t.Run(fmt.Sprintf("byte %d bit %d", at, bit), func(t *testing.T) {
			dir := folderWith(t, s.flipped(at, bit))
			if launch(t, nil, "check", dir).wait() == 0 {
				harmless++
				_, c := serve(t, nil, dir)
				c.wantQueue(t, "q", s.ids...)
				return
			}
			refused++
			if report, saved := s.wantRefusal(t, dir); len(saved) < len(s.ids)-1 {
				t.Errorf("one bit cost %d messages:\n%s", len(s.ids)-len(saved), report)
			}
		})
	}
	t.Logf("%d flips were reported, and %d hit unused bytes", refused, harmless)
}

func TestFlippedBitWhileServing(t *testing.T) {
	s := newSample(t)
	dir := folderWith(t, s.file)
	p, c := serve(t, nil, dir)
	f, err := os.OpenFile(filepath.Join(dir, storeName), os.O_WRONLY, 0)
	check(t, err)
	defer f.Close()
	at := s.bodyOf(s.ids[7]) + 100
	_, err = f.WriteAt([]byte{s.file[at] ^ 1}, int64(at))
	check(t, err)

	c.wantQueue(t, "q", slices.Delete(slices.Clone(s.ids), 7, 8)...)
	p.stop()
	wantText(t, p.output(), "damaged and will not be delivered", "jpmq check")
	wantText(t, jpmq(t, 1, "check", dir), `queue "q"`, "1 known to be lost")
}

// No later append vouches for the last one, and still it must not pass for a torn one.
func TestFlippedBitInTheLastAppend(t *testing.T) {
	dir := t.TempDir()
	p, c := serve(t, nil, dir)
	s := sample{ids: append(c.fill("q", "a", 20, 100), c.fill("q", "last", 1, 100)...)}
	check(t, c.err)
	p.kill()
	p.wait()
	var err error
	s.file, err = os.ReadFile(filepath.Join(dir, logName))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, logName), s.flipped(s.bodyOf("last")+20, 3), 0o600))

	report, saved := s.wantRefusal(t, dir)
	wantText(t, report, "the log fails its checksum", "21 unaffected")
	if !slices.Equal(saved, s.ids) {
		t.Errorf("the salvage saved %q", saved)
	}
}

func TestTruncatedFile(t *testing.T) {
	s := newSample(t)
	for _, size := range []int{0, 100, pageSize, 2*pageSize + 1, len(s.file) / 3, len(s.file) / 2, len(s.file) - 3*pageSize} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			report, saved := s.wantRefusal(t, folderWith(t, s.file[:size]))
			if size == 0 {
				wantText(t, report, "the file is empty")
			} else {
				wantText(t, report, "truncated")
			}
			for _, id := range s.ids {
				const record = 600 // a body and the entry after it
				if s.bodyOf(id)+record < size && !slices.Contains(saved, id) {
					t.Fatalf("%s is whole, and was not saved:\n%s", id, report)
				}
			}
		})
	}
}

// The broker stops if a checkpoint needs a page that is gone, at the latest when it is asked
// to. Until then it goes on without the messages that it cannot read.
func TestFileTruncatedWhileServing(t *testing.T) {
	s := newSample(t)
	for _, size := range []int{0, 2 * pageSize, len(s.file) / 2} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			dir := folderWith(t, s.file)
			p, c := serve(t, nil, dir)
			check(t, os.Truncate(filepath.Join(dir, storeName), int64(size)))
			for _, id := range idsOf(c.drain("q")) {
				if !slices.Contains(s.ids, id) {
					t.Errorf("the broker delivered %s", id)
				}
			}
			c.close()
			c, err := dial(p.address())
			accepted := err == nil && c.expect(c.send("q", "", newItem("new", 100))...)
			if err == nil {
				c.close()
			}
			if accepted {
				_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have stopped by itself
			}
			if code := p.wait(); code != 1 && (code != 0 || !accepted) {
				t.Errorf("got exit code %d, want 1", code)
			}
			wantText(t, p.output(), "damaged", "jpmq check")
			_, saved := sample{ids: append(s.ids, "new")}.wantRefusal(t, dir)
			if accepted && !slices.Contains(saved, "new") {
				t.Error("a message that was accepted after the damage is lost")
			}
		})
	}
}

func TestNewerFormat(t *testing.T) {
	file := newSample(t).file
	for s := range segments(file) {
		if s.class() == 'h' {
			setVersion(s.payload(), 99)
		}
	}
	dir := folderWith(t, file)
	before := fingerprint(t, dir)
	wantAllToFail(t, dir, "format 99", "upgrade jpmq")
	if fingerprint(t, dir) != before {
		t.Error("the folder was changed")
	}
}

func TestSecondBrokerOnAFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, c := serve(t, nil, dir)
	ids := c.fill("q", "before", 1, 100)
	wantAllToFail(t, dir, "another process has "+dir, "stop the other broker")
	c.wantQueue(t, "q", append(ids, c.fill("q", "after", 1, 100)...)...)
}

func wantAllToFail(t *testing.T, dir string, text ...string) {
	t.Helper()
	for _, args := range [][]string{serveArgs(dir), {"check", dir}, {"check", dir, "--salvage", t.TempDir()}, {"compact", dir}} {
		out := jpmq(t, 1, args...)
		if wantText(t, out, text...); strings.Count(out, "\n") != 1 {
			t.Errorf("jpmq %s: want one line, got:\n%s", args[0], out)
		}
	}
}
