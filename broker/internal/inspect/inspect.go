// Package inspect checks and salvages the data folder of a stopped broker.
//
// The store knows which records are lost. This package knows what they meant:
// it lists what is left (inventory.go), finds the definitions that still load
// (definitions.go), and decides the fate of each message (plan.go).
//
// It never writes to the folder that it reads. A salvaged folder opens, and
// holds every message whose body is intact.
package inspect

import (
	"errors"
	"io"
	"strings"

	"github.com/jpmq/jpmq/persist"
)

// Check writes a report on the data folder dir, and says whether it is sound.
func Check(dir string, report io.Writer) (sound bool, err error) {
	p, err := examine(dir)
	if err != nil {
		return false, err
	}
	return p.sound(), p.write(report, "")
}

// Verify makes the checks of Check, and returns the number of messages and users in dir.
// Any damage is an error.
func Verify(dir string) (messages, users int, err error) {
	p, err := examine(dir)
	if err != nil {
		return 0, 0, err
	}
	if !p.sound() {
		var report strings.Builder
		p.writeFaults(&report)
		p.writeCasualties(&report)
		return 0, 0, errors.New("it fails the checks of jpmq check:\n" + strings.TrimRight(report.String(), "\n"))
	}
	return p.unaffected, p.users.count, nil
}

func examine(dir string) (*plan, error) {
	inv, err := takeInventory(dir)
	if err != nil {
		return nil, err
	}
	p := makePlan(inv)
	p.judgeUsers()
	if len(p.affected) == 0 {
		return p, nil
	}
	// Only now is it known which bodies are worth parsing.
	_, err = persist.Check(dir, p.readMessageID)
	return p, err
}
