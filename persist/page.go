package persist

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
)

// bbolt's file format, version 2. Its numbers are in the machine's byte order.
const (
	pageSize    = 4096
	pageHeader  = 16 // id, flags, element count, overflow pages
	elementSize = 16
	bucketSize  = 16 // root page and sequence; an inline page follows if the root is 0
	metaEnd     = pageHeader + 64

	branchFlag = 1
	leafFlag   = 2
	metaFlag   = 4
	bucketFlag = 1 // on a leaf's element

	boltMagic   = 0xED0CDAED
	boltVersion = 2
	noFreelist  = math.MaxUint64

	maxDepth = 16 // far above any real tree; it ends a cycle of pages
)

var native = binary.NativeEndian

// A meta is one of the two pages at the file's start. Commits write them in turn.
type meta struct {
	pageSize uint32
	root     uint64
	freelist uint64
	pages    uint64 // the high-water mark
	commit   uint64
}

// An image is the bytes of a bbolt file. Nothing in it is trusted.
type image []byte

// meta returns meta page 0 or 1, if it is intact.
func (im image) meta(i int) (meta, bool) {
	if len(im) < i*pageSize+metaEnd {
		return meta{}, false
	}
	b := im[i*pageSize+pageHeader:]
	sum := fnv.New64a()
	sum.Write(b[:56])
	if native.Uint32(b) != boltMagic || native.Uint32(b[4:]) != boltVersion || native.Uint64(b[56:]) != sum.Sum64() {
		return meta{}, false
	}
	return meta{
		pageSize: native.Uint32(b[8:]),
		root:     native.Uint64(b[16:]),
		freelist: native.Uint64(b[32:]),
		pages:    native.Uint64(b[40:]),
		commit:   native.Uint64(b[48:]),
	}, true
}

// A node is a branch or a leaf of a B+tree.
type node struct {
	page uint64 // 0 for an inline bucket
	data []byte // from the page header to the end of the image, or of the inline value
}

// node returns the node at a page. Only its header is known to be in bounds.
func (im image) node(page uint64) (node, error) {
	if page < 2 || page >= uint64(len(im)+pageSize-pageHeader)/pageSize {
		return node{}, fmt.Errorf("page %d is outside the file", page)
	}
	return node{page, im[page*pageSize:]}, nil
}

// bucket returns the root node of the bucket that a leaf's value describes.
func (im image) bucket(value []byte) (node, error) {
	switch {
	case len(value) == bucketSize:
		return im.node(native.Uint64(value))
	case len(value) >= bucketSize+pageHeader && native.Uint64(value) == 0:
		return node{data: value[bucketSize:]}, nil
	}
	return node{}, errors.New("a bucket's header is malformed")
}

func (n node) flags() uint16 { return native.Uint16(n.data[8:]) }
func (n node) branch() bool  { return n.flags() == branchFlag }
func (n node) count() int    { return int(native.Uint16(n.data[10:])) }
func (n node) pages() uint64 { return uint64(native.Uint32(n.data[12:])) + 1 }

// An element is a leaf's key and value, or a branch's key and child.
type element struct {
	key, value []byte
	flags      uint32
	child      uint64
	start      uint64 // of the key, in the node
}

// element returns element i, if it is in bounds.
func (n node) element(i int) (e element, ok bool) {
	at := pageHeader + i*elementSize
	if at+elementSize > len(n.data) {
		return element{}, false
	}
	b := n.data[at : at+elementSize]
	var keyLen, valueLen uint64
	if n.branch() {
		e.start, keyLen, e.child = uint64(native.Uint32(b)), uint64(native.Uint32(b[4:])), native.Uint64(b[8:])
	} else {
		e.flags, e.start = native.Uint32(b), uint64(native.Uint32(b[4:]))
		keyLen, valueLen = uint64(native.Uint32(b[8:])), uint64(native.Uint32(b[12:]))
	}
	e.start += uint64(at)
	if e.start+keyLen+valueLen > uint64(len(n.data)) {
		return element{}, false
	}
	e.key, e.value = n.data[e.start:][:keyLen], n.data[e.start+keyLen:][:valueLen]
	return e, true
}

// verify checks that the node is exactly as bbolt would have written it. first
// is the key under which its parent lists it, or nil for a root.
func (n node) verify(first []byte) error {
	inline := n.page == 0
	if native.Uint64(n.data) != n.page || n.flags() != leafFlag && (inline || !n.branch()) ||
		n.count() == 0 && (first != nil || n.branch()) {
		return fmt.Errorf("page %d has a bad header", n.page)
	}
	end := uint64(pageHeader + n.count()*elementSize)
	var previous []byte
	for i := range n.count() {
		e, ok := n.element(i)
		if !ok || e.start != end || e.flags > bucketFlag {
			return fmt.Errorf("page %d has a bad element", n.page)
		}
		if bytes.Compare(e.key, previous) <= 0 || i == 0 && first != nil && !bytes.Equal(e.key, first) {
			return fmt.Errorf("page %d has a key out of order", n.page)
		}
		previous = e.key
		end += uint64(len(e.key) + len(e.value))
	}
	if inline && (n.pages() != 1 || end != uint64(len(n.data))) || !inline && n.pages() != (end+pageSize-1)/pageSize {
		return fmt.Errorf("page %d has a bad length", n.page)
	}
	return nil
}

// floor returns the last element whose key is not above key, or else the first.
func (n node) floor(key []byte) (element, bool) {
	lo, hi := 0, n.count()
	for hi-lo > 1 {
		mid := (lo + hi) / 2
		if e, _ := n.element(mid); bytes.Compare(e.key, key) <= 0 {
			lo = mid
		} else {
			hi = mid
		}
	}
	return n.element(lo)
}

// seek descends from n to the floor of key. If inspect is not nil, it may veto
// each node on the way.
func (im image) seek(n node, key []byte, inspect func(n node, first []byte) error) (element, error) {
	var first []byte
	for range maxDepth {
		if inspect != nil {
			if err := inspect(n, first); err != nil {
				return element{}, err
			}
		}
		e, ok := n.floor(key)
		if !ok {
			return element{}, fmt.Errorf("page %d has a bad element", n.page)
		}
		if !n.branch() {
			return e, nil
		}
		var err error
		n, err = im.node(e.child)
		if err != nil {
			return element{}, err
		}
		first = e.key
	}
	return element{}, errors.New("the pages form a cycle")
}

// sole returns the one element of a leaf, which must have the given key.
func (n node) sole(key []byte) (element, error) {
	if err := n.verify(key); err != nil {
		return element{}, err
	}
	if n.branch() || n.count() != 1 {
		return element{}, fmt.Errorf("page %d has a bad header", n.page)
	}
	e, _ := n.element(0)
	return e, nil
}

// storeRoot returns the root node of the store's bucket, given the file's root page.
func (im image) storeRoot(page uint64) (node, error) {
	n, err := im.node(page)
	if err != nil {
		return node{}, err
	}
	e, err := n.sole(storeBucket)
	if err != nil {
		return node{}, err
	}
	if e.flags != bucketFlag {
		return node{}, fmt.Errorf("page %d has a bad element", page)
	}
	return im.bucket(e.value)
}
