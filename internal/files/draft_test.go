package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func start(t *testing.T, path string, replace bool, content string) *Draft {
	t.Helper()
	f, err := Create(path, replace)
	if err == nil {
		_, err = f.WriteString(content)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Discard)
	return f
}

func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	files, _ := os.ReadDir(filepath.Dir(path))
	if got, err := os.ReadFile(path); string(got) != content || len(files) != 1 {
		t.Errorf("want only %q, got %q (%v) among %v", content, got, err, files)
	}
}

func TestANameIsTakenOnlyOnRequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	first, second := start(t, path, false, "first"), start(t, path, false, "second")
	if _, err := os.Stat(path); err == nil {
		t.Error("a draft has the final name")
	}
	if err := first.Publish(); err != nil {
		t.Fatal(err)
	}
	if err := second.Publish(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("the loser of a race got %v", err)
	}
	second.Discard()
	if _, err := Create(path, false); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Create gave %v", err)
	}
	start(t, path, true, "abandoned").Discard()
	wantOnly(t, path, "first")

	if err := start(t, path, true, "third").Publish(); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, path, "third")
	if _, err := Create(filepath.Dir(path), true); err == nil {
		t.Error("a folder can be replaced")
	}
}

func TestTheDraftOfADeadWriterIsSwept(t *testing.T) {
	dir := t.TempDir()
	start(t, filepath.Join(dir, "monday"), false, "half").Close() // as its death would
	path := filepath.Join(dir, "tuesday")
	if err := start(t, path, false, "whole").Publish(); err != nil {
		t.Fatal(err)
	}
	wantOnly(t, path, "whole")
}
