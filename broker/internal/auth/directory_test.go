package auth

import (
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

var (
	local  = Peer{Address: "127.0.0.1:1", Policy: Policy{Loopback: true}}
	remote = Peer{Address: "192.0.2.1:1"}
	guest  = Peer{Address: "192.0.2.1:1", Policy: Policy{AllowAnonymous: true}}
)

// A skippingClock jumps to the end of every wait.
type skippingClock struct{ now time.Time }

func (c *skippingClock) Now() time.Time { return c.now }

func (c *skippingClock) After(d time.Duration) <-chan time.Time {
	c.now = c.now.Add(d)
	return time.After(0)
}

// A memoryStore stands in for the core, which depends on this package.
type memoryStore struct {
	records map[uint64][]byte
	err     error
}

func (s *memoryStore) UserRecords() map[uint64][]byte { return s.records }

func (s *memoryStore) SetUserRecords(records [][]byte, _ bool) error {
	if s.err != nil {
		return s.err
	}
	s.records = map[uint64][]byte{}
	for i, data := range records {
		s.records[uint64(i)] = data
	}
	return nil
}

type fixture struct {
	*Directory
	store *memoryStore
	logs  *observer.ObservedLogs
	clock *skippingClock
}

// newFixture opens a directory whose users have all rights and the password
// "secret".
func newFixture(t testing.TB, users ...string) fixture {
	f := openFixture(t, &memoryStore{})
	for _, name := range users {
		must(t, f.put(Add, name, "secret", allRights()))
	}
	f.logs.TakeAll()
	return f
}

func openFixture(t testing.TB, store *memoryStore) fixture {
	core, logs := observer.New(zap.InfoLevel)
	f := fixture{store: store, logs: logs, clock: &skippingClock{time.Unix(0, 0)}}
	var err error
	f.Directory, err = Open(Config{Store: store, Log: zap.New(core)})
	must(t, err)
	f.throttle.clock = f.clock
	return f
}

func (f fixture) put(action Action, name, password string, rights Rights) error {
	r, err := NewRequest(action, name, password, rights, nil)
	if err != nil {
		return err
	}
	return f.Apply(r)
}

func wantMay(t *testing.T, p *Principal, name string, want bool) {
	t.Helper()
	if got := p.May(Send, name); got != want {
		t.Fatalf("%s may send to %s: %v, want %v", p.Name(), name, got, want)
	}
}

func TestCheckListener(t *testing.T) {
	f := newFixture(t)
	must(t, f.CheckListener("here", local.Policy))
	must(t, f.CheckListener("here", guest.Policy))
	err := f.CheckListener("amqp://0.0.0.0:5672", remote.Policy)
	for _, want := range []string{"0.0.0.0:5672", "jpmq user add", "--allow-anonymous"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	must(t, f.put(Add, "ann", "secret", Rights{}))
	must(t, f.CheckListener("here", remote.Policy))
}

func TestPrincipalFollowsItsUser(t *testing.T) {
	f := newFixture(t, "ann")
	p, err := f.LoginPassword(t.Context(), local, "ann", "secret")
	must(t, err)
	wantMay(t, p, "bills", true)

	must(t, f.put(Replace, "ann", "other", Rights{Send: []string{"orders"}}))
	wantMay(t, p, "bills", false)
	wantMay(t, p, "orders", true)

	must(t, f.Apply(Removal("ann")))
	wantMay(t, p, "orders", false)

	must(t, f.put(Add, "ann", "secret", allRights()))
	wantMay(t, p, "orders", false)
}

func TestAnonymousPrincipalsFollowTheUsers(t *testing.T) {
	f := newFixture(t)
	onLoopback, err := f.Login(t.Context(), local)
	must(t, err)
	unchecked, err := f.LoginPassword(t.Context(), guest, "any", "thing")
	must(t, err)
	invited, err := f.Login(t.Context(), guest)
	must(t, err)
	for _, p := range []*Principal{onLoopback, unchecked, invited} {
		wantMay(t, p, "bills", true)
	}

	must(t, f.put(Add, "ann", "secret", Rights{}))
	wantMay(t, onLoopback, "bills", false)
	wantMay(t, unchecked, "bills", false)
	wantMay(t, invited, "bills", true)

	must(t, f.put(Add, Anonymous, "", Rights{Send: []string{"public"}}))
	late, err := f.Login(t.Context(), guest)
	must(t, err)
	for _, p := range []*Principal{invited, late} {
		wantMay(t, p, "bills", false)
		wantMay(t, p, "public", true)
	}

	// Emptying the list must not turn limited guests into unlimited ones.
	must(t, f.Apply(Removal("ann")))
	must(t, f.Apply(Removal(Anonymous)))
	for _, peer := range []Peer{guest, remote} {
		_, err = f.Login(t.Context(), peer)
		wantError(t, err, errLoginRequired)
		_, err = f.LoginPassword(t.Context(), peer, "any", "thing")
		wantError(t, err, errLoginFailed)
	}
	for _, p := range []*Principal{invited, late, unchecked} {
		wantMay(t, p, "bills", false)
	}
	_, err = f.Login(t.Context(), local)
	must(t, err)
}

func TestAChangeThatIsNotStoredIsNotInForce(t *testing.T) {
	f := newFixture(t, "ann")
	f.store.err = errors.New("the sync failed")
	wantError(t, f.put(Add, "bob", "secret", allRights()), f.store.err)
	wantError(t, f.Apply(Removal("ann")), f.store.err)
	wantOnly(t, f, "ann")
}

// wantOnly checks that a login is needed, and that one user has it.
func wantOnly(t *testing.T, f fixture, name string) {
	t.Helper()
	if users := f.Users(); len(users) != 1 {
		t.Errorf("the users are %v", users)
	}
	for _, peer := range []Peer{local, remote} {
		_, err := f.Login(t.Context(), peer)
		wantError(t, err, errLoginRequired)
		p, err := f.LoginPassword(t.Context(), peer, name, "secret")
		must(t, err)
		wantMay(t, p, "orders", true)
	}
}

func BenchmarkMay(b *testing.B) {
	f := newFixture(b)
	must(b, f.put(Add, "ann", "secret", Rights{Send: []string{"bills", "orders.*"}}))
	p, err := f.LoginPassword(b.Context(), remote, "ann", "secret")
	must(b, err)
	b.ReportAllocs()
	for b.Loop() {
		p.May(Send, "orders.eu")
	}
}

func BenchmarkLoginPassword(b *testing.B) {
	f := newFixture(b, "ann")
	f.audit = zap.NewNop()
	for _, name := range []string{"ann", "unknown"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := f.LoginPassword(b.Context(), remote, name, "wrong")
				wantError(b, err, errLoginFailed)
			}
		})
	}
}

func allRights() Rights {
	return Rights{Send: []string{"*"}, Receive: []string{"*"}, Define: []string{"*"}}
}
