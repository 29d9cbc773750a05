package rank

// A Merger yields the items of many sorted runs in order, a slice at a time.
//
// It is a tree of losers, which takes half the comparisons of a heap. With n runs, node i has the
// children 2i and 2i+1, and the nodes from n on are the runs. Node 0 has the winner of them all.
type Merger struct {
	fronts []front
	nodes  []int32 // each has the run that lost there
	next   Run
}

// A front is what is left of a run. Having the first cells side by side spares the cache.
type front struct {
	first cell
	rest  *Run // nil once first is gone too
}

// NewMerger takes over some sorted runs.
func NewMerger(runs []*Run) *Merger {
	n := max(len(runs), 1)
	m := &Merger{fronts: make([]front, n), nodes: make([]int32, n)}
	for i, run := range runs {
		m.fronts[i].rest = run
		m.fronts[i].advance()
	}
	m.nodes[0] = m.play(1)
	return m
}

func (f *front) advance() {
	if f.rest.Len() == 0 {
		f.rest = nil
		return
	}
	f.first, f.rest.cells = f.rest.cells[0], f.rest.cells[1:]
}

func (m *Merger) beats(a, b int32) bool {
	x, y := &m.fronts[a], &m.fronts[b]
	if x.rest == nil || y.rest == nil {
		return y.rest == nil
	}
	return compareCells(&x.rest.arena, x.first, &y.rest.arena, y.first) < 0
}

// play fills in the losers at and below a node, and returns the winner.
func (m *Merger) play(node int) (winner int32) {
	if node >= len(m.nodes) {
		return int32(node - len(m.nodes))
	}
	winner, loser := m.play(2*node), m.play(2*node+1)
	if m.beats(loser, winner) {
		winner, loser = loser, winner
	}
	m.nodes[node] = loser
	return winner
}

// replay finds the next winner, after the last one has advanced.
func (m *Merger) replay() {
	winner := m.nodes[0]
	for node := (len(m.nodes) + int(winner)) / 2; node > 0; node /= 2 {
		if m.beats(m.nodes[node], winner) {
			winner, m.nodes[node] = m.nodes[node], winner
		}
	}
	m.nodes[0] = winner
}

// Next returns the next items, or nil after the last. They are valid until the next call.
func (m *Merger) Next() *Run {
	m.next.reset()
	for m.next.Len() < sliceLength {
		f := &m.fronts[m.nodes[0]]
		if f.rest == nil {
			break
		}
		m.next.Add(f.rest.item(f.first))
		f.advance()
		m.replay()
	}
	if m.next.Len() == 0 {
		return nil
	}
	return &m.next
}
