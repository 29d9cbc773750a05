// Command jpmq runs a JPMQ broker, and talks to one from a shell.
//
// Results go to standard output and everything else to standard error. The exit code
// is 0 on success, 1 on any failure, 2 for a command line that cannot be understood,
// and 128 plus the signal's number when a signal cuts a command short.
package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/jpmq/jpmq/internal/printable"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// commands is the root of the command line. Each command has a file of its own.
type commands struct {
	Demo  demoCmd  `cmd:"" group:"Run" help:"Show what JPMQ does, on a temporary broker."`
	Serve serveCmd `cmd:"" group:"Run" help:"Run a broker."`
	User  userCmd  `cmd:"" group:"Run" help:"Manage who may log in."`

	Define  defineCmd  `cmd:"" group:"Use" help:"Apply definitions to a running broker."`
	Send    sendCmd    `cmd:"" group:"Use" help:"Send JSON messages."`
	Receive receiveCmd `cmd:"" group:"Use" help:"Take messages and print them as JSON."`
	Browse  browseCmd  `cmd:"" group:"Use" help:"Print messages as JSON without taking them."`

	Queues      queuesCmd      `cmd:"" group:"Operate" help:"List queues with their counts and rates."`
	Consumers   consumersCmd   `cmd:"" group:"Operate" help:"List consumers with their SP and OF."`
	Cluster     clusterCmd     `cmd:"" group:"Operate" help:"Show or change the nodes of a cluster."`
	Disconnect  disconnectCmd  `cmd:"" group:"Operate" help:"Close a connection, and return the messages that it holds."`
	Definitions definitionsCmd `cmd:"" group:"Operate" help:"Print the definitions of a running broker."`
	Explain     explainCmd     `cmd:"" group:"Operate" help:"Show an expression's type, value and cost."`
	Move        moveCmd        `cmd:"" group:"Operate" help:"Move messages, or replay dead letters."`
	Purge       purgeCmd       `cmd:"" group:"Operate" help:"Delete messages."`
	Rerank      rerankCmd      `cmd:"" group:"Operate" help:"Apply a new PCF to waiting messages."`
	Drop        dropCmd        `cmd:"" group:"Operate" help:"Delete a queue, topic, view or message type."`

	Backup  backupCmd  `cmd:"" group:"Data" help:"Copy a running broker's data to a file."`
	Restore restoreCmd `cmd:"" group:"Data" help:"Verify a backup and make a data folder of it."`
	Check   checkCmd   `cmd:"" group:"Data" help:"Verify a data folder, or salvage a damaged one."`
	Compact compactCmd `cmd:"" group:"Data" help:"Give the unused space of a data folder back to the disk."`

	Infer    inferCmd    `cmd:"" group:"Types" help:"Write a message type that fits sample messages."`
	Import   importCmd   `cmd:"" group:"Types" help:"Write definitions from another system's description."`
	Validate validateCmd `cmd:"" group:"Types" help:"Check definitions and messages without a broker."`
	Schema   schemaCmd   `cmd:"" group:"Types" help:"Print a message type as JSON Schema."`
	Gen      genCmd      `cmd:"" group:"Types" help:"Generate code for a message type."`

	Shovel     shovelCmd     `cmd:"" group:"Tools" help:"Move messages between any two AMQP 1.0 brokers."`
	Bench      benchCmd      `cmd:"" group:"Tools" help:"Measure any AMQP 1.0 broker."`
	Completion completionCmd `cmd:"" group:"Tools" help:"Print a shell's completion script."`
	Version    versionCmd    `cmd:"" group:"Tools" help:"Print the version."`
}

// dataFlag is embedded by the commands that work on a data folder.
type dataFlag struct {
	Data string `default:"./jpmq-data" placeholder:"DIR" help:"Folder of the store and the users (default: ${default})."`
}

func (f dataFlag) String() string { return f.Data }

// errReported fails a command that has already said why.
var errReported = errors.New("already reported")

// urlPassword finds the password of a URL that the parser repeats in an error.
var urlPassword = regexp.MustCompile(`(://[^:/@]*):.*@`)

func main() {
	os.Exit(run(os.Args[1:]))
}

func parse(args []string) (*kong.Context, error) {
	parser := kong.Must(&commands{},
		kong.Name("jpmq"),
		kong.Description("An AMQP 1.0 broker whose queues know their messages' types, and order and select by content."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.WithHyphenPrefixedParameters(true), // as in --priority -1 and --of -price
		limitDefaults(),
	)
	return parser.Parse(customary(args))
}

func run(args []string) int {
	ctx, err := parse(args)
	if err != nil {
		notef("jpmq: %s\nRun %q for usage.", urlPassword.ReplaceAllString(err.Error(), "$1:***@"), helpCommand(err))
		return exitUsage
	}
	if err = ctx.Run(); err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		notef("jpmq: %v", err)
	}
	if signalled, ok := errors.AsType[interruption](err); ok {
		return signalled.exitCode()
	}
	return exitFailure
}

// customary translates the other usual ways to ask for help or for the version.
func customary(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return slices.Concat(args[1:], []string{"--help"})
	case args[0] == "--version":
		return slices.Concat([]string{"version"}, args[1:])
	}
	return args
}

// helpCommand returns the command that explains the part of a command line that was
// understood.
func helpCommand(err error) string {
	if bad, ok := errors.AsType[*kong.ParseError](err); ok && bad.Context != nil && bad.Context.Selected() != nil {
		return bad.Context.Selected().FullPath() + " --help"
	}
	return "jpmq --help"
}

// notef writes a message for a person to standard error. Its parts may come from
// anyone, so none of it can steer the terminal.
func notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, printable.Text(fmt.Sprintf(format, args...)))
}
