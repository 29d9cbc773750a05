//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

var (
	sizingFormula = newFigure("Every strain at once: the manual's formula", "MiB")
	sizingPeak    = newFigure("Every strain at once: peak memory", "MiB")
)

// neededMemory is the formula in docs/operations.md, in bytes.
func neededMemory(messages, viewMemory, pendingBytes, connections int) int {
	return 256*mib + 2*(125*messages+viewMemory+pendingBytes) + connections*mib
}

// sizing presses on every limit at once. With -cgroup, the kernel kills a broker that outgrows the formula.
func sizing(ctx context.Context, t *turn) (err error) {
	const viewMemory, pendingBytes, connections = 64 * mib, 128 * mib, 130
	needed := neededMemory(t.backlogSize(), viewMemory, pendingBytes, connections)
	if t.cgroupParent != "" {
		t.cgroup, err = makeCgroup(t.cgroupParent, needed)
		if err != nil {
			return fmt.Errorf("-cgroup: %w", err)
		}
		defer func() {
			err = errors.Join(err, os.Remove(t.cgroup))
			t.cgroup = ""
		}()
	}
	flags := []string{fmt.Sprintf("%s=%d", viewFlag, viewMemory), fmt.Sprintf("%s=%d", pendingFlag, pendingBytes)}
	t.row(ctx, "sizing", flags, func(r *rig) {
		_, peak := r.peakMemory(func() {
			r.fillWith(backlogQueue, r.backlogSize())
			r.stall(62 * mib)
			loads := []func(){stuckSubscribers(r), hugeSenders(r), r.newSPs}
			together(len(loads), func(i int) { loads[i]() })
		})
		if r.ok(nil) {
			t.record(sizingFormula, float64(needed)/mib)
			t.record(sizingPeak, peak/mib)
		}
	})
	return nil
}

// makeCgroup makes a child of a cgroup, of either version, with a cap on its memory.
func makeCgroup(parent string, bytes int) (dir string, err error) {
	dir, err = os.MkdirTemp(parent, "jpmq-bench-")
	if err != nil {
		return "", err
	}
	for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
		file := filepath.Join(dir, name)
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.WriteFile(file, []byte(strconv.Itoa(bytes)), 0o644); err != nil {
			return "", errors.Join(err, os.Remove(dir))
		}
		return dir, nil
	}
	return "", errors.Join(fmt.Errorf("%s is not a cgroup whose children have the memory controller", parent), os.Remove(dir))
}

// spawn starts the broker. If the turn has a cgroup, the broker is in it before it reads its cap.
func (t *turn) spawn(args []string) (*peers.Process, error) {
	if t.cgroup == "" {
		return peers.Spawn(t.site.LogFile(), nil, t.binary, args...)
	}
	enter := []string{"-c", `echo $$ > "$0/cgroup.procs" && exec "$@"`, t.cgroup, t.binary}
	return peers.Spawn(t.site.LogFile(), nil, "sh", append(enter, args...)...)
}
