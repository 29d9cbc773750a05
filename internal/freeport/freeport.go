// Package freeport finds ports on loopback for the servers that demos, tests and benchmarks start.
package freeport

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// Ports come from below the range that the system gives to outgoing connections, so that
// none of those takes a port before its server starts, or while that is stopped.
const first, count = 10_000, 20_000

var (
	offset = rand.Int64N(count)
	tried  atomic.Int64
)

// Next returns a port at which nothing listens, and never the same twice.
func Next() (int, error) {
	for n := tried.Add(1); n < count; n = tried.Add(1) {
		port := int(first + (offset+n)%count)
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, errors.New("no port is free")
}
