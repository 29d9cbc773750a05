//go:build linux

package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

var (
	soakMedian  = newFigure("Ten minutes past 1M waiting: the median 10 s", perSecond)
	soakSlowest = newFigure("Ten minutes past 1M waiting: the slowest 10 s", perSecond)
	soakMemory  = inBothQuarters("Ten minutes past 1M waiting: peak memory")
	soakDisk    = inBothQuarters("Ten minutes past 1M waiting: peak disk")
)

func inBothQuarters(label string) [2]*figure {
	return [2]*figure{newFigure(label+", second quarter", "MiB"), newFigure(label+", last quarter", "MiB")}
}

// soak sends and receives at full rate through a queue whose backlog stays, and
// then drains the backlog to see that it is whole.
func soak(ctx context.Context, t *turn) error {
	if t.repeat >= t.deepRepeats {
		return nil
	}
	t.stop()
	if err := t.fill(ctx); err != nil {
		return err
	}
	length := t.times(200)
	log.Printf("%s: sending and receiving for %v", t.name, length)
	var o outcome
	var err error
	memory, disk, watchErr := t.watchLevels(length/600, func() {
		o, err = runClient(t.generator(ctx, t.url(), "soak", backlogQueue, "--duration", length))
	})
	if err := errors.Join(err, watchErr); err != nil {
		return err
	}
	if _, err := t.onBacklog(ctx, "drain"); err != nil {
		return err
	}

	t.record(soakMedian, median(o.Rates))
	t.record(soakSlowest, slices.Min(o.Rates))
	quarter := length / 4
	for i, from := range []time.Time{o.Start.Add(quarter), o.Start.Add(3 * quarter)} {
		t.record(soakMemory[i], peakBetween(memory, from, from.Add(quarter))/mib)
		t.record(soakDisk[i], peakBetween(disk, from, from.Add(quarter))/mib)
	}
	return nil
}

// A level is how many bytes were in use at one moment.
type level struct {
	at    time.Time
	bytes float64
}

// watchLevels notes the broker's memory and disk at intervals, until task ends.
func (t *turn) watchLevels(interval time.Duration, task func()) (memory, disk []level, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		task()
	}()
	for {
		select {
		case <-done:
			return memory, disk, err
		case <-time.After(interval):
		}
		s, memoryErr := sampleOf(t.broker)
		used, diskErr := diskUsage(t.site.Dir)
		if err == nil {
			err = errors.Join(memoryErr, diskErr)
		}
		memory = append(memory, level{s.at, s.memory})
		disk = append(disk, level{s.at, used})
	}
}

func peakBetween(levels []level, start, end time.Time) (peak float64) {
	for _, l := range levels {
		if l.at.After(start) && l.at.Before(end) {
			peak = max(peak, l.bytes)
		}
	}
	return peak
}

// diskUsage adds up the blocks of a folder's files, as du does.
func diskUsage(dir string) (bytes float64, err error) {
	const blockSize = 512
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		bytes += float64(stat.Blocks * blockSize)
		if errors.Is(err, fs.ErrNotExist) { // removed meanwhile
			return nil
		}
		return err
	})
	return bytes, err
}
