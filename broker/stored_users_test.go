package broker_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/persist"
)

func wantUsers(t *testing.T, dir, want string) {
	t.Helper()
	users, err := broker.Users(dir)
	ok(t, err)
	var names []string
	for _, u := range users {
		names = append(names, u.Name)
	}
	if got := strings.Join(names, " "); got != want {
		t.Fatalf("the users are %q, want %q", got, want)
	}
}

func wantNoUsersFile(t *testing.T, dir string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(dir, "users.json")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("users.json is still there: %v", err)
	}
}

// format2users holds a store with the users of format1, as records.
func TestStoredUsersOpen(t *testing.T) {
	dir := copyFixture(t, "testdata/format2users")
	wantFormat1Users(t, start(t, broker.Config{DataDir: dir}), dir)
}

func TestUsersLiveInTheStore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ok(t, broker.AddUser(dir, "ann", "secret", everything))
	b := start(t, broker.Config{DataDir: dir})
	wantNoUsersFile(t, dir)
	ok(t, broker.AddUser(dir, "bob", "secret", everything))
	wantText(t, broker.AddUser(dir, "ann", "", everything), "already exists")
	wantUsers(t, dir, "ann bob")
	var backup bytes.Buffer
	ok(t, b.Backup(t.Context(), &backup))
	ok(t, b.Close())

	_, _, err := persist.Compact(dir)
	ok(t, err)
	wantUsers(t, dir, "ann bob")
	wantNoUsersFile(t, dir)
	ok(t, broker.RemoveUser(dir, "ann"))
	b = start(t, broker.Config{DataDir: dir})
	wantUsers(t, dir, "bob")
	dial(t, b.URL(), as("bob")).roundTrip("q", "m")

	copied, restored := startRestored(t, &backup)
	dial(t, copied.URL(), as("ann")).roundTrip("q", "m")
	if _, err := tryDial(t, copied.URL(), nil); err == nil || restored.Users != 2 {
		t.Errorf("the copy has %d users, and a client with no login gets %v", restored.Users, err)
	}
}

func TestCommandsLoseNothingWhileTheBrokerRestarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := start(t, broker.Config{DataDir: dir})
	var commands sync.WaitGroup
	done := make(chan error, 6)
	for i := range cap(done) {
		commands.Go(func() { done <- broker.AddUser(dir, fmt.Sprint(i), "", everything) })
	}
	defer commands.Wait()
	for range cap(done) {
		ok(t, <-done)
		ok(t, b.Close())
		b = start(t, broker.Config{DataDir: dir})
	}
	ok(t, b.Close())
	wantUsers(t, dir, "0 1 2 3 4 5")
}

func TestUsersOnAFullStore(t *testing.T) {
	t.Parallel()
	cfg := broker.Config{DataDir: t.TempDir(), Limits: broker.Limits{StoreSize: 1 << 20}}
	dir := cfg.DataDir
	for _, name := range []string{"ann", "bob"} {
		ok(t, broker.AddUser(dir, name, "secret", everything))
	}
	b := start(t, cfg)
	c := dial(t, b.URL(), as("ann"))
	for size := 64 << 10; size >= 128; size /= 2 {
		for full := false; !full; {
			full = c.send("q", text(strings.Repeat("x", size))) != nil
		}
	}
	wantText(t, broker.AddUser(dir, "cy", "secret", broker.Rights{Send: []string{strings.Repeat("x", 16<<10)}}), "full")
	wantText(t, broker.ReplaceUser(dir, "ann", "secret", broker.Rights{Send: []string{strings.Repeat("x", 16<<10)}}), "full")
	ok(t, broker.ReplaceUser(dir, "ann", "secret", broker.Rights{Send: []string{strings.Repeat("x", 2<<10)}}))
	wantDenied(t, c.send("q", text("m")), "ann")
	ok(t, broker.RemoveUser(dir, "ann"))
	ok(t, b.Close())
	wantUsers(t, dir, "bob")

	// A start must not fail for want of room, or nobody could drain the store.
	ok(t, broker.AddUser(dir, "cy", "secret", broker.Rights{Send: []string{strings.Repeat("x", 16<<10)}}))
	dial(t, start(t, cfg).URL(), as("cy"))
	wantNoUsersFile(t, dir)
}
