package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
)

// confirmFlags is embedded by the commands that cannot be undone.
type confirmFlags struct {
	DryRun bool `help:"Show what would happen, and change nothing."`
	Yes    bool `short:"y" help:"Do not ask first."`
}

func (f *confirmFlags) mustAsk() bool { return !f.Yes && !f.DryRun }

// confirm shows what a command would do, and returns nil if the user agrees. Only a
// terminal can agree: a pipe's "y" may be the input of a script's next command.
func confirm(where fmt.Stringer, preview string) error {
	notef("%s", strings.TrimSuffix(preview, "\n"))
	if !isTerminal(os.Stdin) {
		return errors.New("nothing was changed: there is no terminal to ask on, so give --yes to go ahead, or --dry-run to only look")
	}
	fmt.Fprintf(os.Stderr, "Go ahead on %s? [y/N] ", where)
	line, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
	} else if reply := strings.ToLower(strings.TrimSpace(line)); reply == "y" || reply == "yes" {
		return nil
	}
	return errors.New("nothing was changed")
}
