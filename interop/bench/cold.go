//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/jpmq/jpmq/broker"
)

// A coldDrain is one order of draining, from the page cache and from the disk.
type coldDrain struct {
	order      string
	args       []any
	warm, cold *figure
}

func newColdDrain(order string, args ...any) coldDrain {
	label := "Drain 1M in " + order + " order, embedded: "
	return coldDrain{order, args, newFigure(label+"file cached", perSecond), newFigure(label+"file evicted", perSecond)}
}

var coldDrains = []coldDrain{newColdDrain("PCF"), newColdDrain("OF", "--of")}

// cold embeds the broker. The kernel evicts no page that is mapped, and without
// privileges only the process that maps a page can let go of it.
func cold(ctx context.Context, t *turn) error {
	defer debug.FreeOSMemory()
	defer t.stop()
	for _, d := range coldDrains {
		for _, f := range []*figure{d.warm, d.cold} {
			t.stop()
			if err := t.fillAndClose(ctx); err != nil {
				return err
			}
			rate, err := t.reopenAndDrain(ctx, f == d.cold, d.args)
			if err != nil {
				return err
			}
			t.record(f, rate)
		}
	}
	return nil
}

// fillAndClose leaves a backlog that is wholly in the store's file, with none of it in the log.
func (t *turn) fillAndClose(ctx context.Context) error {
	if err := t.makeDir(); err != nil {
		return err
	}
	b, err := broker.Start(broker.Config{DataDir: t.site.Dir})
	if err != nil {
		return err
	}
	_, err = runClient(t.generator(ctx, b.URL(), "fill", backlogQueue, "--count", t.backlogSize()))
	return errors.Join(err, b.Close())
}

func (t *turn) reopenAndDrain(ctx context.Context, evicted bool, args []any) (rate float64, err error) {
	b, err := broker.Start(broker.Config{DataDir: t.site.Dir})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	if evicted {
		if err := evictFolder(t.site.Dir); err != nil {
			return 0, err
		}
	}
	o, err := runClient(t.generator(ctx, b.URL(), "drain", backlogQueue, append([]any{"--count", t.backlogSize()}, args...)...))
	return o.Rate, err
}

// evictFolder drops a folder's files from the page cache, and no others.
func evictFolder(dir string) error {
	dir, err := filepath.EvalSymlinks(dir) // as /proc names it
	if err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		if err := evict(path); err != nil {
			return fmt.Errorf("evicting %s: %w", entry.Name(), err)
		}
		return nil
	})
}

// evict fails if more than a twentieth of the file stays cached, as on a file system in memory.
func evict(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(file.Sync(), releasePages(path)); err != nil {
		return err
	}
	if err := unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil {
		return err
	}
	cached, total, err := cachedPages(file)
	if err == nil && cached > total/20 {
		return fmt.Errorf("%d of its %d pages are still cached", cached, total)
	}
	return err
}

// releasePages empties this process's shared mappings of a file. They stay valid, and fill again on use.
func releasePages(path string) error {
	mappings, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(mappings)) {
		if !strings.HasSuffix(line, " "+path+"\n") {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return err
		}
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED); errno != 0 {
			return os.NewSyscallError("madvise", errno)
		}
	}
	return nil
}

func cachedPages(file *os.File) (cached, total int, err error) {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return 0, 0, err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, unix.Munmap(data)) }()
	pages := make([]byte, (len(data)-1)/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), uintptr(unsafe.Pointer(&pages[0])))
	if errno != 0 {
		return 0, 0, os.NewSyscallError("mincore", errno)
	}
	for _, page := range pages {
		cached += int(page & 1)
	}
	return cached, len(pages), nil
}
