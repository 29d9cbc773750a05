package interop

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

var (
	tools    = flag.String("tools", "", "the folder that tools.sh installed the clients in; without it only go-amqp runs")
	artemis  = flag.Bool("artemis", false, "test against the ActiveMQ Artemis under -tools")
	update   = flag.Bool("update", false, "rewrite the generated parts of the manual")
	patience = flag.Duration("patience", time.Minute, "how long any one step may take")
)

// What all tests share.
var (
	binaries string // holds jpmq and the Go examples
	pki      certificates
	shared   *broker // the broker of all tests that need none of their own
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "jpmq-interop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if pki, err = newCertificates(dir); err != nil {
		return err
	}

	if *artemis {
		if artemisWithUsers, err = startArtemis(filepath.Join(dir, "users"), true); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, artemisWithUsers.stop()) }()
		shared, err = startArtemis(filepath.Join(dir, "open"), false)
	} else {
		binaries = dir
		build := exec.Command("go", "build", "-o", dir, "../cmd/jpmq", "../examples/clients/go/...", "../examples/tutorial/...")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, out)
		}
		shared, err = startJPMQ(filepath.Join(dir, "data"))
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shared.stop()) }()
	defer func() {
		for _, c := range clients {
			c.stop()
		}
	}()
	m.Run()
	return nil
}

// tool returns the path of something that tools.sh installed.
func tool(path string) string { return filepath.Join(*tools, path) }

// needTool skips the test if tools.sh left path out, or fails it in CI.
func needTool(t *testing.T, path string) {
	t.Helper()
	if *tools == "" {
		t.Skip(`needs more than Go: run "make interop"`)
	}
	if _, err := os.Stat(tool(path)); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skipf("not installed: %v", err)
	}
}

// needJPMQ skips a test that uses an extension when the broker is Artemis.
func needJPMQ(t *testing.T) {
	t.Helper()
	if *artemis {
		t.Skip("uses an extension")
	}
}
