package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"unicode"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/printable"
)

type userCmd struct {
	Add    userAddCmd    `cmd:"" help:"Add a user."`
	Remove userRemoveCmd `cmd:"" help:"Remove a user."`
	List   userListCmd   `cmd:"" help:"List the users and their rights."`
}

func (*userCmd) Help() string {
	return "These commands work on the data folder, whether or not a broker runs on it. With --http they ask a broker instead, as a user who has every right."
}

type userAddCmd struct {
	Name string `arg:"" help:"The user's name."`
	userPlaceFlags
	PasswordStdin  bool          `xor:"password" help:"Read the password from standard input."`
	NoPassword     bool          `xor:"password" help:"Let the user log in only by client certificate."`
	Replace        bool          `help:"Replace the password, rights and limits of an existing user."`
	Send           []string      `sep:"none" placeholder:"PATTERN" help:"Names that the user may send to. Repeatable."`
	Receive        []string      `sep:"none" placeholder:"PATTERN" help:"Names that the user may receive from. Repeatable."`
	Define         []string      `sep:"none" placeholder:"PATTERN" help:"Names that the user may define or create. Repeatable."`
	MaxConnections positiveCount `placeholder:"N" help:"Connections that the user may have open."`
	MaxLinks       positiveCount `placeholder:"N" help:"Links that the user may have, over all connections."`
	MaxViews       positiveCount `placeholder:"N" help:"Distinct SP/OF pairs that the user may receive with."`
	Yes            bool          `short:"y" help:"Do not ask before a change that leaves no user with every right."`
}

func (*userAddCmd) Help() string {
	return `In a pattern, * stands for any run of characters. With no patterns at all, the user gets every right.

Examples:

  jpmq user add admin
  jpmq user add shop --send 'orders*' --password-stdin < secret.txt
  jpmq user add reports --receive '*' --max-connections 5 --http admin@127.0.0.1:8672`
}

func (c *userAddCmd) Run(ctx *kong.Context) error {
	place, err := c.place(ctx)
	if err != nil {
		return err
	}
	password, err := c.password()
	if err != nil {
		return err
	}
	rights := broker.Rights{Send: c.Send, Receive: c.Receive, Define: c.Define}
	granted := fmt.Sprintf("rights to send: %s; receive: %s; define: %s", patterns(c.Send), patterns(c.Receive), patterns(c.Define))
	if len(c.Send)+len(c.Receive)+len(c.Define) == 0 {
		all := []string{"*"}
		rights = broker.Rights{Send: all, Receive: all, Define: all}
		granted = "all rights (--send, --receive and --define give fewer)"
	}
	limits := &broker.UserLimits{Connections: int(c.MaxConnections), Links: int(c.MaxLinks), Views: int(c.MaxViews)}
	change := broker.UserChange{Name: c.Name, Password: password, Rights: rights, Limits: limits, Replace: c.Replace}
	if err := place.put(change, c.Yes); err != nil {
		return err
	}
	verb := "added"
	if c.Replace {
		verb = "replaced"
	}
	for _, warning := range loginWarnings(c.Name, password) {
		notef("warning: %s", warning)
	}
	_, err = fmt.Printf("%s user %q with %s\n", verb, c.Name, granted)
	return err
}

// loginWarnings names the clients that cannot use a login which the broker itself takes.
func loginWarnings(name, password string) (warnings []string) {
	if password == "" {
		return nil
	}
	if strings.Contains(name, ":") {
		warnings = append(warnings, "HTTP cannot carry a name with a colon, so the password will not work in the console, the HTTP API or the commands that use it")
	}
	if strings.ContainsFunc(name+password, func(r rune) bool { return r > unicode.MaxASCII }) {
		warnings = append(warnings, "the name or the password is not ASCII, so rhea cannot log in with it, "+
			"and clients that choose SCRAM, such as Qpid JMS and ProtonJ2, must be set to use PLAIN over TLS")
	}
	return warnings
}

func (c *userAddCmd) password() (password string, err error) {
	switch {
	case c.NoPassword:
		return "", nil
	case isTerminal(os.Stdin):
		password, err = promptPassword()
	case c.PasswordStdin:
		password, err = readPassword(os.Stdin)
	default:
		err = errors.New("there is no terminal to ask for a password on: give --password-stdin or --no-password")
	}
	if err == nil && password == "" {
		err = errors.New("the password is empty; for a user who logs in only by certificate, give --no-password")
	}
	return password, err
}

func readPassword(r io.Reader) (string, error) {
	const most = 4096
	text, err := io.ReadAll(io.LimitReader(r, most+1))
	if err != nil {
		return "", fmt.Errorf("reading the password: %w", err)
	}
	line := strings.TrimRight(strings.TrimPrefix(string(text), "\ufeff"), "\r\n")
	if len(text) > most || strings.Contains(line, "\n") {
		return "", errors.New("standard input must hold the password alone, on one short line")
	}
	return line, nil
}

func promptPassword() (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	// Ctrl-C at the prompt must not leave the terminal without echo.
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt, syscall.SIGTERM)
	defer close(interrupt)
	defer signal.Stop(interrupt)
	go func() {
		if _, ok := <-interrupt; ok {
			_ = term.Restore(fd, state) // there is nothing else to try
			fmt.Fprintln(os.Stderr)
			os.Exit(exitFailure)
		}
	}()

	var answers [2][]byte
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(os.Stderr, prompt)
		answers[i], err = term.ReadPassword(fd)
		fmt.Fprintln(os.Stderr)
		if err != nil {
			return "", fmt.Errorf("reading the password: %w", err)
		}
	}
	if !bytes.Equal(answers[0], answers[1]) {
		return "", errors.New("the two passwords differ")
	}
	return string(answers[0]), nil
}

type userRemoveCmd struct {
	Name string `arg:"" help:"The user's name."`
	userPlaceFlags
	Yes bool `short:"y" help:"Do not ask before removing the last user."`
}

func (c *userRemoveCmd) Run(ctx *kong.Context) error {
	place, err := c.place(ctx)
	if err != nil {
		return err
	}
	if err := place.remove(c.Name, c.Yes); err != nil {
		return err
	}
	_, err = fmt.Printf("removed user %q\n", c.Name)
	return err
}

type userListCmd struct{ userPlaceFlags }

func (c *userListCmd) Run(ctx *kong.Context) error {
	place, err := c.place(ctx)
	if err != nil {
		return err
	}
	users, err := place.list()
	if err != nil {
		return err
	}
	if len(users) == 0 {
		notef("%s has no users", place)
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	header := []string{"NAME", "LOGIN", "SEND", "RECEIVE", "DEFINE", "LIMITS"}
	if !slices.ContainsFunc(users, func(u broker.User) bool { return u.Limits != broker.UserLimits{} }) {
		header = header[:len(header)-1]
	}
	fmt.Fprintln(table, strings.Join(header, "\t"))
	for _, u := range users {
		login := "certificate"
		if u.HasPassword {
			login = "password"
		}
		row := []string{printable.Text(u.Name), login, patterns(u.Rights.Send), patterns(u.Rights.Receive), patterns(u.Rights.Define), limitsText(u.Limits)}
		fmt.Fprintln(table, strings.Join(row[:len(header)], "\t"))
	}
	return table.Flush()
}

func limitsText(l broker.UserLimits) string {
	var set []string
	for name, n := range map[string]int{"connections": l.Connections, "links": l.Links, "views": l.Views} {
		if n > 0 {
			set = append(set, fmt.Sprintf("%s=%d", name, n))
		}
	}
	slices.Sort(set)
	return patterns(set)
}

func patterns(list []string) string {
	if len(list) == 0 {
		return "-"
	}
	return printable.Text(strings.Join(list, ", "))
}
