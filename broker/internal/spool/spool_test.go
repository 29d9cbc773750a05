package spool

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
)

func TestBuffersGiveBackWhatTheyWereGiven(t *testing.T) {
	const maxMemory = 3 * blockSize
	dir := t.TempDir()
	s := New(Config{Dir: dir, MaxMemory: maxMemory, MaxDisk: 1 << 30})
	var senders sync.WaitGroup
	for seed := range byte(4) {
		senders.Go(func() {
			source := rand.NewChaCha8([32]byte{seed})
			rng, b := rand.New(source), s.NewBuffer()
			for range 30 {
				var want []byte
				for range rng.IntN(8) {
					piece := make([]byte, []int{0, 1, blockSize, rng.IntN(3 * blockSize)}[rng.IntN(4)])
					_, _ = source.Read(piece)
					b.Append(piece)
					want = append(want, piece...)
				}
				got, err := b.Bytes([]byte("tail"))
				if err != nil || b.Len() != len(want) || !bytes.Equal(got, append(want, "tail"...)) {
					t.Errorf("%d bytes came back as %d: %v", len(want), len(got), err)
				}
				if s.Memory() > maxMemory {
					t.Errorf("%d bytes are in memory", s.Memory())
				}
				b.Reset()
			}
		})
	}
	senders.Wait()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 || s.Memory() != 0 || s.file != nil {
		t.Errorf("left over: %v, %d bytes, file %v; error %v", left, s.Memory(), s.file, err)
	}
}

func TestBufferThatDoesNotFitMakesRoomForOthers(t *testing.T) {
	s := New(Config{Dir: t.TempDir(), MaxMemory: blockSize, MaxDisk: 2 * blockSize})
	tooLong, fits := s.NewBuffer(), s.NewBuffer()
	defer fits.Reset()
	tooLong.Append(make([]byte, 3*blockSize+1))
	tooLong.Append([]byte("more"))
	fits.Append(make([]byte, 3*blockSize))
	if _, err := tooLong.Bytes(nil); !errors.Is(err, ErrFull) {
		t.Errorf("the one that is too long: %v", err)
	}
	if _, err := fits.Bytes(nil); err != nil {
		t.Errorf("the one that fits: %v", err)
	}
}
