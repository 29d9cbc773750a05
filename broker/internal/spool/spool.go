// Package spool holds the bytes of messages that have only partly arrived.
//
// Their senders may take any time to finish, so nobody can be made to wait for the
// memory that they hold. A spool keeps them in memory up to its limit, and puts the
// rest in one temporary file, which is never synced and exists only while it is needed.
package spool

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
)

// blockSize is the unit in which both memory and the file are handed out.
const blockSize = 64 << 10

var memoryBlocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// ErrFull means that the file has reached [Config.MaxDisk].
var ErrFull = errors.New("unfinished messages take as much of the disk as they may")

// Config says where a spool may put how much.
type Config struct {
	Dir       string
	MaxMemory int64
	MaxDisk   int64
}

// A Spool is the room that buffers share. It is safe for concurrent use.
//
//  1. memory never exceeds MaxMemory.
//  2. Each block of the file below end is in one buffer, or in free.
//  3. The file is open exactly while some buffer has a block of it.
type Spool struct {
	cfg    Config
	memory atomic.Int64

	mu   sync.Mutex
	file *os.File
	end  int64
	free []int64 // offsets
}

// A block is in memory, or else at an offset in the file.
type block struct {
	memory *[blockSize]byte
	file   *os.File
	offset int64
}

// New returns an empty spool. It needs no closing once its buffers are reset.
func New(cfg Config) *Spool { return &Spool{cfg: cfg} }

// Memory returns how many bytes of memory the buffers hold.
func (s *Spool) Memory() int64 { return s.memory.Load() }

func (s *Spool) allocate() (block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.memory.Load()+blockSize <= s.cfg.MaxMemory {
		s.memory.Add(blockSize)
		return block{memory: memoryBlocks.Get().(*[blockSize]byte)}, nil
	}
	if n := len(s.free); n > 0 {
		offset := s.free[n-1]
		s.free = s.free[:n-1]
		return block{file: s.file, offset: offset}, nil
	}
	if s.end+blockSize > s.cfg.MaxDisk {
		return block{}, ErrFull
	}
	if s.file == nil {
		file, err := createTemporary(s.cfg.Dir)
		if err != nil {
			return block{}, err
		}
		s.file = file
	}
	s.end += blockSize
	return block{file: s.file, offset: s.end - blockSize}, nil
}

// release takes blocks back. If that leaves the file unused, it returns it to be closed.
func (s *Spool) release(blocks []block) (unused *os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range blocks {
		if b.memory != nil {
			memoryBlocks.Put(b.memory)
			s.memory.Add(-blockSize)
		} else {
			s.free = append(s.free, b.offset)
		}
	}
	if int64(len(s.free))*blockSize == s.end {
		unused = s.file
		s.file, s.end, s.free = nil, 0, nil
	}
	return unused
}

// A Buffer gathers one message. It belongs to one goroutine at a time.
type Buffer struct {
	spool  *Spool
	blocks []block
	size   int
	err    error
}

// NewBuffer returns an empty buffer.
func (s *Spool) NewBuffer() *Buffer { return &Buffer{spool: s} }

// Len returns how many bytes the buffer holds.
func (b *Buffer) Len() int { return b.size }

// Append adds to the buffer. If that fails the buffer lets go of all it has, and
// keeps the error for [Buffer.Bytes].
func (b *Buffer) Append(p []byte) {
	for len(p) > 0 && b.err == nil {
		n, err := b.fillBlock(p)
		if err != nil {
			b.Reset()
			b.err = err
			return
		}
		b.size += n
		p = p[n:]
	}
}

// fillBlock writes as much of p as fits in the last block, or in a new one.
func (b *Buffer) fillBlock(p []byte) (int, error) {
	used := b.size % blockSize
	if used == 0 {
		next, err := b.spool.allocate()
		if err != nil {
			return 0, err
		}
		b.blocks = append(b.blocks, next)
	}
	last := b.blocks[len(b.blocks)-1]
	if last.memory != nil {
		return copy(last.memory[used:], p), nil
	}
	return last.file.WriteAt(p[:min(len(p), blockSize-used)], last.offset+int64(used))
}

// Bytes returns a copy of what the buffer holds, followed by tail.
func (b *Buffer) Bytes(tail []byte) ([]byte, error) {
	if b.err != nil {
		return nil, b.err
	}
	all := make([]byte, b.size+len(tail))
	for i, from := range b.blocks {
		to := all[i*blockSize : min((i+1)*blockSize, b.size)]
		if from.memory != nil {
			copy(to, from.memory[:])
		} else if _, err := from.file.ReadAt(to, from.offset); err != nil {
			return nil, err
		}
	}
	copy(all[b.size:], tail)
	return all, nil
}

// Reset empties the buffer, and gives its room back.
func (b *Buffer) Reset() {
	// Closing a large file takes a while, so it is not done under the spool's lock.
	if unused := b.spool.release(b.blocks); unused != nil {
		unused.Close()
	}
	*b = Buffer{spool: b.spool}
}
