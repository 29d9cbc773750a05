package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample returns a backup with one user and one queue, and what more adds from id 2 on.
func sample(t *testing.T, more func(*persist.Batch)) []byte {
	t.Helper()
	dir := t.TempDir()
	ann, err := auth.NewRequest(auth.Add, "ann", "", auth.Rights{}, nil)
	ok(t, err)
	_, err = auth.Submit(dir, ann)
	ok(t, err)
	store, err := persist.Open(dir, persist.Options{}, nil)
	ok(t, err)
	defer store.Close()
	var b persist.Batch
	b.Put(1, record.KindNode, record.Encode(record.Node{ID: 1, Name: "q", Origin: record.Automatic}))
	if more != nil {
		more(&b)
	}
	done := make(chan error)
	store.Propose(&b, func(err error) { done <- err })
	ok(t, <-done)
	var backup bytes.Buffer
	ok(t, Write(t.Context(), &backup, store, dir))
	return backup.Bytes()
}

// resealed gives an edited backup the checksum that its writer would have.
func resealed(backup []byte) []byte {
	content := slices.Clone(backup[:len(backup)-sha256.Size])
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func wantRefused(t *testing.T, source io.Reader, want string) {
	t.Helper()
	parent := t.TempDir()
	_, err := Restore(t.Context(), source, filepath.Join(parent, "new", "data"))
	wantError(t, err, want)
	if left, _ := os.ReadDir(parent); len(left) > 0 {
		t.Errorf("%q left %v", err, left)
	}
}

func TestRestoreGivesAPrivateFolder(t *testing.T) {
	backup, dir := sample(t, nil), filepath.Join(t.TempDir(), "data")
	info, err := Verify(bytes.NewReader(backup))
	ok(t, err)
	restored, err := Restore(t.Context(), iotest.OneByteReader(bytes.NewReader(backup)), dir)
	ok(t, err)
	if restored != (Restored{Info: info, Users: 1}) || info.Size != int64(len(backup)) {
		t.Errorf("got %+v of %+v", restored, info)
	}
	files, err := os.ReadDir(dir)
	ok(t, err)
	for _, f := range files {
		if info, err := f.Info(); err != nil || filepath.Separator == '/' && info.Mode() != 0o600 {
			t.Errorf("%s is not private", f.Name())
		}
	}

	_, err = Restore(t.Context(), bytes.NewReader(backup), dir)
	wantError(t, err, "is not empty")
	if after, _ := os.ReadDir(dir); len(files) != 2 || len(after) != 2 {
		t.Errorf("the folder held %v, and after a refused restore %v", files, after)
	}
}

func TestEveryFlippedBitAndEveryCutIsFound(t *testing.T) {
	t.Parallel()
	backup := sample(t, nil)
	records := len(backup) - sha256.Size - int(le.Uint64(backup[headerSize-12:]))
	for at := range backup {
		want, short := "it is damaged", "it is cut short"
		if at < len(magic) {
			want = "not a jpmq backup"
		}
		if at == 0 {
			short = "it is empty"
		}
		flipped := slices.Clone(backup)
		for bit := range 8 {
			flipped[at] = backup[at] ^ 1<<bit
			_, err := Verify(bytes.NewReader(flipped))
			wantError(t, err, want)
		}
		_, err := Verify(bytes.NewReader(backup[:at]))
		wantError(t, err, short)

		// A restore costs syncs, so it gets every byte only where it parses them.
		if at%37 == 0 || at >= records && at < records+24 {
			wantRefused(t, bytes.NewReader(flipped), want)
			wantRefused(t, bytes.NewReader(backup[:at]), short)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	backup := sample(t, nil)
	h, err := parseHeader(backup[:headerSize])
	ok(t, err)
	withHeader := func(h header) []byte { return resealed(append(h.encode(), backup[headerSize:]...)) }
	orphan := record.Entry{Queue: 1, Seq: 3, Body: 2, Size: 1}

	for want, source := range map[string][]byte{
		"not a jpmq backup":     []byte(`{"id": 1}`),
		"compressed with gzip":  []byte("\x1f\x8b\x08"),
		"goes on past its end":  append(slices.Clone(backup), '\n'),
		"backup of version 3":   withHeader(header{3, h.taken, h.users, h.records}),
		"header is malformed":   withHeader(header{1, h.taken, -1, h.records}),
		"cut short":             withHeader(header{1, h.taken, h.users, 1 << 50}),
		"users.json is damaged": resealed(bytes.Replace(backup, []byte(`"users"`), []byte(`"usurp"`), 1)),
		"unknown kind 99":       sample(t, func(b *persist.Batch) { b.Put(2, 99, nil) }),
		"checks of jpmq check":  sample(t, func(b *persist.Batch) { b.Put(3, record.KindEntry, orphan.Append(nil, 3)) }),
	} {
		wantRefused(t, bytes.NewReader(source), want)
	}
	wantRefused(t, io.MultiReader(bytes.NewReader(backup[:len(backup)-40]), iotest.ErrReader(errors.New("a bad sector"))), "a bad sector")
}
