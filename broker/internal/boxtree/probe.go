package boxtree

import "github.com/jpmq/jpmq/broker/internal/rank"

// A stage is how far a search has looked into a node.
type stage uint8

const (
	bounded stage = iota // it has only judged the box
	opened               // it has probes for the branch's children
	read                 // it has judged the leaf's rows
)

// A probe is what a search knows of a node. While the versions agree, no row below it
// that has yet to be given comes before winner.item.
type probe struct {
	node    *node
	version uint64
	stage   stage
	// Of a leaf that was read: node.added when its rows were last ranked, and when all had been given.
	ranked, given uint32

	parent, left, right *probe
	winner              *probe    // itself or one below it, never opened; nil if no row is left to give
	item                rank.Item // the bound of a box, or the best row that a leaf had left
}

func (p *probe) isBeatenBy(it rank.Item) bool { return p.winner == nil || it.Compare(p.item) < 0 }

// play finds the winner of an opened probe.
func (p *probe) play() {
	left, right := p.left.winner, p.right.winner
	p.winner = left
	if left == nil || right != nil && right.item.Compare(left.item) < 0 {
		p.winner = right
	}
}

// replay plays p, which may be nil, and all above it.
func (p *probe) replay() {
	for ; p != nil; p = p.parent {
		p.play()
	}
}

// open looks at the children of a branch.
func (s *Search) open(p *probe) {
	p.stage = opened
	p.left, p.right = s.newProbe(p.node.left, p), s.newProbe(p.node.right, p)
	p.replay()
}

func (s *Search) newProbe(n *node, parent *probe) *probe {
	s.probes++
	p := &probe{node: n, parent: parent}
	s.bound(p)
	return p
}

func (s *Search) bound(p *probe) {
	n := p.node
	p.version, p.winner = n.version, nil
	if n.count == 0 {
		return
	}
	s.budget -= boundCost * s.query.Cost()
	var complete, possible bool
	s.key, complete, possible = s.query.Bound(s.key[:0], n.box)
	switch {
	case !possible:
	case complete:
		p.item, p.winner = rank.NewItem(s.key, n.first.priority, n.first.seq, 0).Clone(), p
	default:
		p.item, p.winner = rank.Before(s.key).Clone(), p
	}
}

// refresh returns a probe for n, which is where old's node was. It is up to date unless
// the budget has run out.
func (s *Search) refresh(old *probe, n *node, parent *probe) *probe {
	p := s.survivor(old, n)
	if p == nil {
		return s.newProbe(n, parent)
	}
	p.parent = parent
	if p.version == n.version || s.budget <= 0 {
		return p
	}
	switch p.stage {
	case bounded:
		s.bound(p)
	case read:
		s.rankAdded(p)
	case opened:
		p.left, p.right = s.refresh(p.left, n.left, p), s.refresh(p.right, n.right, p)
		p.play()
		if p.left.version == n.left.version && p.right.version == n.right.version {
			p.version = n.version
		}
	}
	return p
}

// survivor returns the probe for n at or below p, and lets go of the others. When a leaf
// is unlinked its sibling moves up, and what is known of that may have taken long to learn.
func (s *Search) survivor(p *probe, n *node) *probe {
	if p == nil || p.node == n {
		return p
	}
	s.probes--
	if !p.node.retired {
		n = nil // so it is not below, and this only counts
	}
	left, right := s.survivor(p.left, n), s.survivor(p.right, n)
	if left != nil {
		return left
	}
	return right
}

// rankAdded brings a leaf that was read up to date. If its best row has gone, that is still a bound.
func (s *Search) rankAdded(p *probe) {
	n := p.node
	first := n.firstAddedSince(p.ranked)
	s.budget -= (int(n.count) - first + 1) * s.query.Cost()
	for i := first; i < int(n.count); i++ {
		if it, selected := s.rank(n, i); selected && p.isBeatenBy(it) {
			p.item, p.winner = it.Clone(), p
		}
	}
	p.version, p.ranked = n.version, n.added
}
