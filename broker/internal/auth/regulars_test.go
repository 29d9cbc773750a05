package auth

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// signIn returns how long a login took.
func (f fixture) signIn(t *testing.T, client, name, password string) time.Duration {
	t.Helper()
	peer, start := remote, time.Now()
	peer.Client = client
	if _, err := f.LoginPassword(t.Context(), peer, name, password); (err == nil) != (password == "secret") {
		t.Errorf("%s with %s: %v", name, password, err)
	}
	return time.Since(start)
}

func TestWrongPasswordsDoNotSlowThoseWhoAreSignedIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "ann", "bob", "cy")
		f.throttle.clock = systemClock{}
		f.signIn(t, "", "bob", "secret")
		f.signIn(t, "her console", "ann", "secret")
		var stale sync.WaitGroup
		stale.Go(func() {
			for range 10 {
				f.signIn(t, "", "ann", "stale")
			}
		})
		time.Sleep(4 * time.Second)

		if took := f.signIn(t, "", "bob", "secret") + f.signIn(t, "her console", "ann", "secret"); took != 0 {
			t.Errorf("those who are signed in waited %v", took)
		}
		if took := f.signIn(t, "a new tab", "bob", "secret"); took != 0 {
			t.Errorf("a new client of one who is signed in waited %v", took)
		}
		if f.signIn(t, "", "cy", "secret") == 0 {
			t.Error("a newcomer's password was checked without a wait")
		}
		stale.Wait()
	})
}

func TestAGuesserGetsOneGuessOutOfARegular(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "ann")
		f.throttle.clock = systemClock{}
		f.signIn(t, "", "ann", "secret")
		var guesses sync.WaitGroup
		guesses.Go(func() { f.signIn(t, "", "ann", "first guess") })
		synctest.Wait()
		if f.signIn(t, "a new name", "ann", "secret") == 0 {
			t.Error("the second guess was checked without a wait")
		}

		// That login was too soon after the failure to make a regular again.
		guesses.Go(func() { f.signIn(t, "", "eve", "guess") })
		synctest.Wait()
		if f.signIn(t, "", "ann", "secret") == 0 {
			t.Error("the third guess was checked without a wait")
		}
		guesses.Wait()
	})
}
