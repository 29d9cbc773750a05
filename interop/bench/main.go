//go:build linux

// Command bench measures JPMQ beside RabbitMQ, ActiveMQ Artemis and PostgreSQL, and says
// which of JPMQ's targets are met. Run it from the root of the repository.
//
// It installs the peers under .tools, and loads one broker at a time, on
// loopback. The load comes from `jpmq bench`, which verifies every message. A
// case that fails is reported and costs no other case its figures. Every process
// that it starts ends before it does. docs/performance.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

// settings are what the command line decides.
type settings struct {
	cases                []benchCase
	rows                 []string // of isolation and memory
	brokers              []*contender
	repeats, deepRepeats int
	pace                 int // of latency; 0 follows RabbitMQ
	scale                float64
	duration             time.Duration
	deadline             time.Time // after which no case starts; zero for none
	binary               string    // of jpmq
	tools, out, keep     string
	cgroupParent         string
	artemisFlags         string
	add, publish         bool
}

// scaled returns how many stand for n in this run.
func (s *settings) scaled(n int) int { return max(1, int(float64(n)*s.scale)) }

func main() {
	log.SetFlags(log.Ltime)
	if url := os.Getenv(bystanderVariable); url != "" {
		if err := standBy(url); err != nil {
			log.Fatal("bystander: ", err)
		}
		return
	}
	s, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (s *settings, err error) {
	s = &settings{}
	caseName := func(c benchCase) string { return c.name }
	brokerName := func(c *contender) string { return strings.ToLower(c.name) }
	caseList := flag.String("cases", names(cases, caseName), "the cases to run")
	brokerList := flag.String("brokers", names(contenders, brokerName), "the brokers to run them on")
	rowList := flag.String("rows", strings.Join(rowNames(), ","), "the rows of isolation and memory to run")
	flag.IntVar(&s.repeats, "repeats", 3, "how often to run each case")
	flag.IntVar(&s.deepRepeats, "deep-repeats", 1, "how often, at most, to run the cases deep, soak and cluster-soak, which take minutes")
	flag.IntVar(&s.pace, "pace", 0, "messages a second in the case latency (default: half of RabbitMQ's top rate)")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies backlogs and idle connections; at least 0.002")
	flag.DurationVar(&s.duration, "duration", 3*time.Second, "how long a throughput case measures; warm-ups are in proportion")
	limit := flag.Duration("time-limit", 0, "start no case after this long (default: no limit)")
	flag.StringVar(&s.binary, "jpmq", "", "the jpmq `binary` (default: build it)")
	flag.StringVar(&s.out, "out", ".tools/bench/results", "the `folder` for the results")
	flag.StringVar(&s.keep, "keep", "", "take what this run does not measure from an earlier results `file`")
	flag.BoolVar(&s.add, "add", false, "add this run's repeats to those of -keep, instead of replacing them")
	flag.StringVar(&s.artemisFlags, "artemis-flags", "", "more `flags` for artemis create, such as --nio")
	flag.StringVar(&s.cgroupParent, "cgroup", "", "the `folder` of a cgroup in which the case sizing may make one with a memory cap")
	flag.BoolVar(&s.publish, "publish", false, "also put the results in "+page)
	flag.Parse()

	if flag.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if !(s.scale >= 0.002) || s.duration <= 0 || s.repeats < 0 || s.pace < 0 || *limit < 0 {
		return nil, errors.New("-scale must be at least 0.002, -duration above zero, and -repeats, -pace and -time-limit not negative")
	}
	if *limit > 0 {
		s.deadline = time.Now().Add(*limit)
	}
	if s.add && s.keep == "" {
		return nil, errors.New("-add needs -keep")
	}
	if _, err := os.Stat(page); err != nil {
		return nil, fmt.Errorf("run this from the root of the repository: %w", err)
	}
	if s.tools, err = filepath.Abs(".tools"); err != nil {
		return nil, err
	}
	if s.cases, err = choose(*caseList, cases, caseName); err != nil {
		return nil, err
	}
	s.rows, err = choose(*rowList, rowNames(), func(name string) string { return name })
	if err != nil {
		return nil, err
	}
	s.brokers, err = choose(*brokerList, contenders, brokerName)
	return s, err
}

func names[T any](all []T, name func(T) string) string {
	var list []string
	for _, item := range all {
		list = append(list, name(item))
	}
	return strings.Join(list, ",")
}

// choose returns the items that a list names, in the order of all.
func choose[T any](list string, all []T, name func(T) string) ([]T, error) {
	wanted := strings.Split(list, ",")
	for _, w := range wanted {
		if !slices.ContainsFunc(all, func(item T) bool { return name(item) == w }) {
			return nil, fmt.Errorf("%q is not one of %s", w, names(all, name))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(wanted, name(item)) }), nil
}

func run(ctx context.Context, s *settings) error {
	r, err := newResults(s)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(s.tools, "bench"), 0o755); err != nil {
		return err
	}
	// Not the system's temporary folder, which may be in memory.
	work, err := os.MkdirTemp(filepath.Join(s.tools, "bench"), "run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if s.binary == "" {
		s.binary = filepath.Join(work, "jpmq")
		if _, err := peers.Output(ctx, "go", "build", "-o", s.binary, "./cmd/jpmq"); err != nil {
			return err
		}
	}

	start := time.Now()
	var turns []*turn
	for _, c := range s.brokers {
		if t := (&turn{settings: s, contender: c, results: r, work: work}); t.enter(ctx) {
			turns = append(turns, t)
		}
	}
	compete(ctx, s, turns)
	log.Printf("finished in %v; the results are in %s", time.Since(start).Round(time.Second), s.out)
	fmt.Print("\n", r.report())
	if err := r.save(s.out); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted; -keep %s goes on from here", filepath.Join(s.out, "results.json"))
	}
	if s.publish {
		if err := r.publish(); err != nil {
			return err
		}
	}
	if len(r.Failures) > 0 {
		return fmt.Errorf("failures: %d", len(r.Failures))
	}
	return nil
}
