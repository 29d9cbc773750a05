package main

import (
	"errors"
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

// respectMemoryCap has the garbage collector work harder as the process nears the
// memory cap of its cgroup, where the kernel would kill it. GOMEMLIMIT overrides this.
func respectMemoryCap(log *zap.Logger) {
	limit, err := memlimit.Set()
	switch {
	case errors.Is(err, memlimit.ErrCgroupsNotSupported), errors.Is(err, memlimit.ErrNoCgroup):
		log.Debug("found no cgroup to take a memory cap from")
	case err != nil:
		log.Warn("cannot read the memory cap; if there is one, set GOMEMLIMIT a little below it", zap.Error(err))
	case limit < math.MaxInt64:
		log.Info("set a soft limit on memory", zap.Int64("bytes", limit))
	}
}

// reserveHeap keeps the garbage collector from running dozens of times a second
// while the queues are short and the heap is tiny. Go has no setting for a least
// heap size, but it counts these bytes, which are never touched and so take no memory.
func reserveHeap() (ballast []byte) {
	return make([]byte, 24<<20)
}
