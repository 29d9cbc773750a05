package failover

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var lists = map[string][]string{
	"a:1,b:2, [::1]:3":                   {"a:1", "b:2", "[::1]:3"},
	"amqp://a, AMQPS://ann:x@b,ws://c/p": {"amqp://a", "AMQPS://ann:x@b", "ws://c/p"},
	"wss://ann:p,w@a,b:2/p?q=1,2":        {"wss://ann:p,w@a/p?q=1,2", "wss://ann:p,w@b:2/p?q=1,2"},
	"amqp://u:a,b@x,amqp://u:a,b@y":      {"amqp://u:a,b@x", "amqp://u:a,b@y"},
	"ann@a:1,ann@b:2, ann@c":             {"ann@a:1", "ann@b:2", "ann@c"},
	"ann:p,w@a:1,ann:p,w@b:2":            {"ann:p,w@a:1", "ann:p,w@b:2"},
	"amqp://a,,amqp://b,":                {"amqp://a", "amqp://", "amqp://b", "amqp://"}, // for the caller to refuse

	// Each of these is one address.
	"amqp://ann:p,w@a":             nil,
	"amqp://a,b:c,d:1@a":           nil,
	"ann@example.com:1,bob@a:8672": nil,
	"ann:p@ss,w,@a":                nil,
	"http://a/x,y":                 nil,
	"amqp://ann:p,amqp:%2F%2Fw@a":  nil,
}

func TestSplit(t *testing.T) {
	for list, want := range lists {
		if want == nil {
			want = []string{list}
		}
		if got := Split(list); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", list, got, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for list := range lists {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		if n := len(Split(list)); n < 1 || n > 1+strings.Count(list, ",") {
			t.Errorf("%q gives %d addresses", list, n)
		}
	})
}

func TestFirst(t *testing.T) {
	errLogin := errors.New("login")
	for nodes, want := range map[string]struct {
		outcome   string
		took      time.Duration
		discarded int
	}{
		"up1 up2":        {"up1", 0, 0},
		"down1 down2 up": {"up", 0, 0},
		"hung hung up":   {"up", 2 * headStart, 0},
		"slow down":      {"slow", time.Second, 0},
		"slow up":        {"up", time.Second, 1},
		"login up":       {"login", 0, 0},
		"hung down":      {"hung\ndown", time.Minute, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			names, start, discarded := strings.Fields(nodes), time.Now(), 0
			got, err := Attempts[string]{
				Nodes:   len(names),
				Discard: func(string) { discarded++ },
				Final:   func(err error) bool { return errors.Is(err, errLogin) },
				Try: func(ctx context.Context, node int) (string, error) {
					name := names[node]
					switch strings.TrimRight(name, "12") {
					case "slow":
						time.Sleep(time.Second)
					case "login":
						return "", errLogin
					case "hung":
						ctx, cancel := context.WithTimeout(ctx, time.Minute)
						defer cancel()
						<-ctx.Done()
						return "", errors.New(name)
					case "down":
						return "", errors.New(name)
					}
					return name, nil
				},
			}.First(t.Context())
			if err != nil {
				got = err.Error()
			}
			if took := time.Since(start); got != want.outcome || took != want.took || discarded != want.discarded {
				t.Errorf("%s: got %q after %v, and %d discarded; want %v", nodes, got, took, discarded, want)
			}
		})
	}
}
