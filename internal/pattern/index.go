package pattern

import "iter"

// An Index maps patterns to values, and finds those that match a name without trying
// each. Its zero value is empty. Like a map, it may be read by many goroutines, or changed by one.
type Index[V any] struct {
	root node[V]
}

// A node stands for the patterns that start with the words on the way to it.
type node[V any] struct {
	next  map[string]*node[V] // by the next word, which may be a wildcard
	value V
	set   bool // a pattern ends here
}

// Get returns the value of that very pattern.
func (x *Index[V]) Get(pattern string) (value V, ok bool) {
	n := &x.root
	for word := range wordsOf(pattern).all {
		n = n.next[word]
		if n == nil {
			return value, false
		}
	}
	return n.value, n.set
}

// Set gives a pattern its value.
func (x *Index[V]) Set(pattern string, value V) {
	n := &x.root
	for word := range wordsOf(pattern).all {
		if n.next == nil {
			n.next = map[string]*node[V]{}
		}
		if n.next[word] == nil {
			n.next[word] = &node[V]{}
		}
		n = n.next[word]
	}
	n.value, n.set = value, true
}

// Delete removes a pattern, if it is there.
func (x *Index[V]) Delete(pattern string) { x.root.delete(wordsOf(pattern)) }

func (n *node[V]) delete(rest words[string]) {
	if rest.done {
		*n = node[V]{next: n.next}
		return
	}
	word, rest := rest.next()
	child := n.next[word]
	if child == nil {
		return
	}
	child.delete(rest)
	if !child.set && len(child.next) == 0 {
		delete(n.next, word)
	}
}

// Matching yields the value of each pattern that matches name, once, in no particular order.
// For each word of the name it visits only the nodes that match the words so far.
func (x *Index[V]) Matching(name string) iter.Seq[V] {
	return func(yield func(V) bool) {
		var s search[V]
		s.reach(&x.root)
		for word := range wordsOf(name).all {
			s.take(word)
		}
		for _, n := range s.reached {
			if n.set && !yield(n.value) {
				return
			}
		}
	}
}

// A search holds the nodes that match the words taken so far.
type search[V any] struct {
	reached []*node[V]
	// gaps are those of reached that follow a #. Each takes every later word too. They are
	// the only nodes with two ways to them, so no other can be reached twice.
	gaps map[*node[V]]bool
}

func (s *search[V]) take(word string) {
	before := s.reached
	s.reached = make([]*node[V], 0, len(before))
	for _, n := range before {
		if s.gaps[n] {
			s.reached = append(s.reached, n)
		}
		s.reach(n.next[oneWord])
		if word != oneWord && word != anyWords {
			s.reach(n.next[word])
		}
	}
}

// reach adds n, which may be nil, and what follows it by a # that takes no word.
func (s *search[V]) reach(n *node[V]) {
	if n == nil {
		return
	}
	s.reached = append(s.reached, n)
	gap := n.next[anyWords]
	if gap == nil || s.gaps[gap] {
		return
	}
	if s.gaps == nil {
		s.gaps = map[*node[V]]bool{}
	}
	s.gaps[gap] = true
	s.reach(gap)
}
