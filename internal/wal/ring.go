package wal

import (
	"bytes"
	"errors"
	"io"
	"os"
)

const (
	magic = "JPMQ log"
	// bufferSize bounds one read or write, and so the memory that an entry of any size needs.
	bufferSize = 64 * PageSize
)

// A ring is the pages of a log's file after the first, which is the header.
type ring struct {
	file  *os.File
	id    uint64
	pages int64
}

func (r ring) sectors() int64 { return r.pages * sectorsPerPage }

// position returns the number in the file of a sector of the ring, counting round its end.
func (r ring) position(sector int64) int64 { return sectorsPerPage + sector%r.sectors() }

// writeHeader writes the same header to each sector of the first page, so that any one is enough.
func (r ring) writeHeader() error {
	page := make([]byte, PageSize)
	for i := range int64(sectorsPerPage) {
		sector := page[i*sectorSize:]
		fields := sector[sectorHeader:]
		copy(fields, magic)
		le.PutUint64(fields[8:], r.id)
		le.PutUint64(fields[16:], uint64(r.pages))
		seal(sector, i, 0, 0)
	}
	_, err := r.file.WriteAt(page, 0)
	return err
}

// readHeader sets id and pages, and returns how many copies of the header say so. After a
// crash they may differ in size. The ring only grows, and is ready before its header is written.
func (r *ring) readHeader() (copies int, err error) {
	page := make([]byte, PageSize)
	if err := readAt(r.file, page, 0); err != nil {
		return 0, err
	}
	for i := range int64(sectorsPerPage) {
		sector := page[i*sectorSize:]
		state := unseal(sector, i).health
		fields := sector[sectorHeader:]
		pages := le.Uint64(fields[16:])
		if state == bad || !bytes.HasPrefix(fields, []byte(magic)) || pages == 0 || pages > maxPages {
			continue
		}
		if int64(pages) > r.pages {
			r.id, r.pages, copies = le.Uint64(fields[8:]), int64(pages), 0
		}
		if int64(pages) == r.pages && state == sound {
			copies++
		}
	}
	return copies, nil
}

// writeBlanks fills the ring's pages from first up to end with sectors of no frame.
func writeBlanks(f *os.File, first, end int64) error {
	buffer := make([]byte, min((end-first)*PageSize, bufferSize))
	for at := (1 + first) * PageSize; at < (1+end)*PageSize; at += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), (1+end)*PageSize-at)]
		for i := 0; i < len(buffer); i += sectorSize {
			seal(buffer[i:], (at+int64(i))/sectorSize, 0, 0)
		}
		if _, err := f.WriteAt(buffer, at); err != nil {
			return err
		}
	}
	return nil
}

// visit reads count sectors from first on, and gives fn the stamp and payload of each.
func (r ring) visit(first, count int64, fn func(s stamp, payload []byte)) error {
	buffer := make([]byte, min(count*sectorSize, bufferSize))
	for count > 0 {
		n := min(count, bufferSize/sectorSize, r.sectors()-first%r.sectors())
		position := r.position(first)
		if err := readAt(r.file, buffer[:n*sectorSize], position*sectorSize); err != nil {
			return err
		}
		for i := range n {
			sector := buffer[i*sectorSize:][:sectorSize]
			fn(unseal(sector, position+i), sector[sectorHeader:])
		}
		first, count = first+n, count-n
	}
	return nil
}

// readAt gives zeros, which are bad sectors, for what a truncated file lacks.
func readAt(f *os.File, b []byte, offset int64) error {
	n, err := f.ReadAt(b, offset)
	if errors.Is(err, io.EOF) {
		clear(b[n:])
		return nil
	}
	return err
}
