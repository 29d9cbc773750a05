package eval

import (
	"errors"
	"fmt"
)

var (
	// ErrSteps matches the error of an evaluation that ran out of steps.
	ErrSteps = errors.New("too many steps")
	// ErrInterrupted is the error of an evaluation that was cancelled, or passed its budget.
	ErrInterrupted = errors.New("the evaluation was interrupted")
)

const (
	bytesPerStep = 16
	// instalment is how many steps may pass before the caller is asked whether to stop.
	instalment = 1 << 14
)

// Meter counts the steps of an evaluation, and decides when it must stop.
//
// It grants steps in instalments. Spending one is thus a subtraction and a test,
// and the limits are looked at only when an instalment is used up.
type Meter struct {
	MaxSteps int // for each allowance; an Index has two
	Budget   int // for all of them together; 0 for none
	Caller   Caller

	// steps is what remains of those granted. Once it stays negative, loops stop,
	// costly operations give NULL, and the result is thrown away.
	steps       int
	granted     int // from the current allowance
	earlier     int // spent from other allowances
	interrupted bool
}

// grant gives the next instalment of an allowance, of which some steps are spent.
func (m *Meter) grant(spent int) {
	m.steps = min(instalment, m.MaxSteps-spent)
	if m.Budget != 0 {
		m.steps = min(m.steps, m.Budget-m.earlier-spent)
	}
	m.granted = spent + m.steps
}

// resume goes back to an allowance, of which some steps are spent.
func (m *Meter) resume(spent int) {
	m.earlier = m.Steps() - spent
	m.grant(spent)
}

// spent returns the steps taken from the current allowance.
func (m *Meter) spent() int { return m.granted - m.steps }

// Steps returns how many steps the evaluation has asked for.
func (m *Meter) Steps() int { return m.earlier + m.spent() }

func (m *Meter) spend(steps int) bool {
	m.steps -= steps
	return m.steps >= 0 || m.renew()
}

// read pays for reading n bytes of text.
func (m *Meter) read(n int) bool {
	m.steps -= n / bytesPerStep // as spend does; calling that would keep this from being inlined
	return m.steps >= 0 || m.renew()
}

// renew grants another instalment, unless the evaluation must stop.
func (m *Meter) renew() bool {
	if m.interrupted || m.spent() > m.MaxSteps {
		return false
	}
	if m.Budget != 0 && m.Steps() > m.Budget || m.Caller.Cancelled() {
		m.interrupted = true
		return false
	}
	m.grant(m.spent())
	return true
}

func (m *Meter) err() error {
	if m.steps >= 0 {
		return nil
	}
	return m.failure()
}

func (m *Meter) failure() error {
	if m.interrupted {
		return ErrInterrupted
	}
	return fmt.Errorf("%w: the expression needs more than %d for this message, which is the limit (--max-steps)", ErrSteps, m.MaxSteps)
}
