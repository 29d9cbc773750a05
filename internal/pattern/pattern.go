// Package pattern matches names against patterns of words between dots.
//
// In a pattern, the word * stands for one word, and the word # for any number, none
// included. Any other word stands for itself, even if it has such a character in it. A
// word may be empty, as in "a..b", but the empty text has no words.
package pattern

import (
	"cmp"
	"slices"
	"strings"
)

const (
	oneWord  = "*"
	anyWords = "#"
)

// IsPattern reports whether text has a wildcard, and so matches more than itself.
func IsPattern(text string) bool {
	for word := range strings.SplitSeq(text, ".") {
		if word == oneWord || word == anyWords {
			return true
		}
	}
	return false
}

// Match reports whether name matches pattern. It allocates nothing.
//
// On a mismatch it goes back only to the latest #, which takes one more word: whatever
// an earlier # could take, the latest can too. So it passes over the pattern at most
// once for each word of the name.
func Match[T string | []byte](pattern, name T) bool {
	wanted, given := wordsOf(pattern), wordsOf(name)
	var retryWanted, retryGiven words[T] // what followed the latest #
	canRetry := false
	for !wanted.done || !given.done {
		want, afterWant := wanted.next()
		word, afterWord := given.next()
		switch {
		case !wanted.done && string(want) == anyWords:
			wanted, retryWanted, retryGiven, canRetry = afterWant, afterWant, given, true
		case given.done:
			return false
		case !wanted.done && (string(want) == oneWord || string(want) == string(word)):
			wanted, given = afterWant, afterWord
		case !canRetry:
			return false
		default:
			_, retryGiven = retryGiven.next()
			wanted, given = retryWanted, retryGiven
		}
	}
	return true
}

// words is what remains of a text.
type words[T string | []byte] struct {
	text T
	done bool
}

func wordsOf[T string | []byte](text T) words[T] { return words[T]{text, len(text) == 0} }

func (w words[T]) next() (word T, rest words[T]) {
	for i := range len(w.text) {
		if w.text[i] == '.' {
			return w.text[:i], words[T]{text: w.text[i+1:]}
		}
	}
	return w.text, words[T]{done: true}
}

func (w words[T]) all(yield func(T) bool) {
	for !w.done {
		var word T
		word, w = w.next()
		if !yield(word) {
			return
		}
	}
}

// Compare orders patterns by specificity, and is negative if a is the more specific.
// That is the one with more plain words, then with more *, then with # in fewer places,
// and then the one whose plain words come earlier. It is 0 only for equal texts.
func Compare(a, b string) int {
	x, y := shapeOf(a), shapeOf(b)
	return cmp.Or(
		cmp.Compare(y.plain, x.plain),
		cmp.Compare(y.stars, x.stars),
		cmp.Compare(x.gaps, y.gaps),
		slices.Compare(x.looseness, y.looseness),
		strings.Compare(a, b),
	)
}

type shape struct {
	plain, stars int
	gaps         int   // runs of wildcards that have a #
	looseness    []int // of each word: 0 if it is plain, 1 for * and 2 for #
}

func shapeOf(pattern string) shape {
	var s shape
	inGap := false
	for word := range wordsOf(pattern).all {
		switch word {
		case anyWords:
			if !inGap {
				s.gaps++
			}
			inGap = true
			s.looseness = append(s.looseness, 2)
		case oneWord:
			s.stars++
			s.looseness = append(s.looseness, 1)
		default:
			s.plain++
			inGap = false
			s.looseness = append(s.looseness, 0)
		}
	}
	return s
}
