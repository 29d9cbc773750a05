package inspect_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/broker/internal/inspect"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

func wantIDs(t *testing.T, got, want []string, report string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("messages (-want +got):\n%s\nafter this report:\n%s", diff, report)
	}
}

func TestSalvageServesEveryIntactBody(t *testing.T) {
	f := newFixture(t)
	var losses [][]stored
	for _, r := range f.records {
		losses = append(losses, []stored{r})
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 25 {
		losses = append(losses, slices.DeleteFunc(slices.Clone(f.records), func(stored) bool { return random.IntN(3) > 0 }))
	}
	for i, lost := range append(losses, f.records) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			want := slices.DeleteFunc(slices.Clone(everyID), func(id string) bool {
				return slices.ContainsFunc(lost, func(r stored) bool { return r.kind == record.KindBody && bytes.Contains(r.data, []byte(id)) })
			})
			dir, report := salvage(t, f.without(t, lost...))
			c := f.serve(t, dir)
			c.receiver("urgent?create=false") // a lost view is back, from the file
			wantIDs(t, c.takeAll(report), want, report)
		})
	}
}

func TestReportNamesTheMessages(t *testing.T) {
	f := newFixture(t)
	body := f.find(t, record.KindBody, "orders-2")
	entry := f.records[slices.IndexFunc(f.records, func(r stored) bool { return r.id == body.id+1 })]
	const arrived = ` +20\d\d-\d\d-\d\dT[\d:.]+Z +`
	for name, tc := range map[string]struct {
		lost stored
		want []string
	}{
		"body": {body, []string{
			fmt.Sprintf("record %d: the record fails its checksum", body.id),
			`queue "orders" +"Order"` + arrived + `\? +lost\n`,
			`7 unaffected, 0 affected but intact, 1 known to be lost.\nTo copy`,
		}},
		"entry": {entry, []string{`\? +\? +\? +"orders-2" +its place is lost; salvage moves it to "salvaged.unknown"`}},
		"node": {f.find(t, record.KindNode, "orders"), []string{
			`\? +"Order"` + arrived + `"orders-1" +its queue is lost; salvage moves it to "salvaged.\d+"`,
		}},
		"type": {f.find(t, record.KindType, "Alarm"), []string{
			`queue "alarms" cannot be restored: unknown message type "Alarm"`,
			`view "urgent" cannot be restored: no queue "alarms"`,
			`queue "alarms" +\?` + arrived + `"alarms-2" +its queue is lost; salvage moves it to "salvaged.alarms"`,
			`queue "plain" +\?` + arrived + `"plain-1" +its type is lost; salvage keeps it, untyped`,
		}},
		"topic": {f.find(t, record.KindNode, "events"), []string{
			`subscription "audit" of topic "events" +none` + arrived + `"events-1" .* "salvaged.events.audit"`,
		}},
		"view": {f.find(t, record.KindView, "urgent"), []string{"8 unaffected", "apply your definitions again"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, report := salvage(t, f.without(t, tc.lost))
			for _, want := range tc.want {
				if !regexp.MustCompile(want).MatchString(report) {
					t.Errorf("no match for %s in:\n%s", want, report)
				}
			}
		})
	}
}

func TestTypeDefinedAfterSalvageTakesNoOthersNumber(t *testing.T) {
	f := newFixture(t)
	dir, report := salvage(t, f.without(t, f.find(t, record.KindType, "Alarm")))
	wantIDs(t, f.serve(t, dir).take("orders?type=Order"), []string{"orders-1", "orders-2"}, report)
}

func TestLostRemovalsBringBackNoOldDefinition(t *testing.T) {
	f := newFixture(t)
	c := f.serve(t, f.dir)
	c.take("orders")
	check(t, c.broker.Define("DEFINE MESSAGETYPE Order; NODE n; id: STRING; note: OPTIONAL STRING; END; ROOT n; END; DEFINE QUEUE urgent; END;"))
	c.stop()
	editStore(t, f.dir, damageTombstones)
	dir, report := salvage(t, f.dir)
	if !strings.Contains(report, "may have been consumed already") {
		t.Errorf("no warning in:\n%s", report)
	}
	c = f.serve(t, dir)
	c.receiver("orders?sp=note IS NULL")
	c.send("urgent", "a view would refuse this")
	wantIDs(t, c.take("alarms"), []string{"alarms-1", "alarms-2"}, report)
}

func damageTombstones(file []byte) {
	for _, at := range regexp.MustCompile("JPMQ").FindAllIndex(file, -1) {
		if segment := file[at[0]:]; segment[32] == 't' {
			segment[45] ^= 1
		}
	}
}

func TestLostRemovalsUndoNoLargeCommit(t *testing.T) {
	f := newFixture(t)
	body := f.find(t, record.KindBody, "orders-2")
	entry := f.records[slices.IndexFunc(f.records, func(r stored) bool { return r.id == body.id+1 })]
	e := must(record.DecodeEntry(entry.id, entry.data))(t)

	store := must(persist.Open(f.dir, persist.Options{}, nil))(t)
	markerID, marker := store.LastID()+1, make([]byte, record.UncommittedSize)
	e.Body, e.Seq = markerID+1, markerID+2
	record.EncodeUncommitted(marker, e.Seq)
	var slice, commit persist.Batch
	slice.Put(markerID, record.KindUncommitted, marker)
	slice.Put(e.Body, record.KindBody, bytes.ReplaceAll(body.data, []byte("orders-2"), []byte("orders-3")))
	slice.Put(e.Seq, record.KindEntry, e.Append(nil, e.Seq))
	store.Propose(&slice, nil)
	check(t, store.Close())
	store = must(persist.Open(f.dir, persist.Options{}, nil))(t)
	commit.Delete(markerID)
	store.Propose(&commit, nil)
	check(t, store.Close())

	editStore(t, f.dir, damageTombstones)
	dir, report := salvage(t, f.dir)
	wantIDs(t, f.serve(t, dir).take("orders"), []string{"orders-1", "orders-2", "orders-3"}, report)
}

// add appends a record to the store in dir.
func add(t *testing.T, dir string, kind byte, encode func(id uint64) []byte) {
	store := must(persist.Open(dir, persist.Options{}, nil))(t)
	var b persist.Batch
	b.Put(store.LastID()+1, kind, encode(store.LastID()+1))
	store.Propose(&b, nil)
	check(t, store.Close())
}

func TestLeftoversOfACrashAreNoDamage(t *testing.T) {
	f := newFixture(t)
	add(t, f.dir, record.KindBody, func(uint64) []byte { return []byte("consumed") })
	add(t, f.dir, record.KindEntry, func(id uint64) []byte {
		return (&record.Entry{Queue: id - 1, Seq: id, Body: 1}).Append(nil, id)
	})
	var report strings.Builder
	if !must(inspect.Check(f.dir, &report))(t) || !strings.Contains(report.String(), "holds 8 messages") {
		t.Errorf("got:\n%s", &report)
	}
}

func TestMalformedRecordIsLeftBehind(t *testing.T) {
	f := newFixture(t)
	for kind := record.KindEntry; kind <= record.KindUncommitted; kind++ {
		add(t, f.dir, kind, func(uint64) []byte { return []byte{0xff} })
	}
	dir, report := salvage(t, f.dir)
	wantIDs(t, f.serve(t, dir).takeAll(report), everyID, report)
}

func TestUnknownKindIsNotSalvagedAway(t *testing.T) {
	f := newFixture(t)
	add(t, f.dir, 200, func(uint64) []byte { return nil })
	newDir := filepath.Join(t.TempDir(), "new")
	if err := inspect.Salvage(f.dir, newDir, new(strings.Builder)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v, want advice to upgrade", err)
	}
	if _, err := os.Stat(newDir); err == nil {
		t.Error("the failed salvage made its folder")
	}
}

func TestUsersGoAlong(t *testing.T) {
	f := newFixture(t)
	check(t, broker.AddUser(f.dir, "ada", "secret", broker.Rights{Send: []string{"*"}}))
	dir, _ := salvage(t, f.without(t, f.records[0]))
	if diff := cmp.Diff(must(broker.Users(f.dir))(t), must(broker.Users(dir))(t)); diff != "" {
		t.Errorf("users (-want +got):\n%s", diff)
	}

	check(t, os.WriteFile(filepath.Join(f.dir, "users.json"), []byte("{"), 0o600))
	var report strings.Builder
	if must(inspect.Check(f.dir, &report))(t) || !strings.Contains(report.String(), "users.json is damaged") {
		t.Errorf("got:\n%s", &report)
	}
	dir = t.TempDir()
	check(t, inspect.Salvage(f.dir, dir, &report))
	if _, err := broker.Users(dir); err == nil {
		t.Error("the salvage dropped the damaged users file, and so would let anyone in")
	}
}

func TestALostUserLetsNobodyIn(t *testing.T) {
	f := &fixture{dir: t.TempDir()}
	b := must(broker.Start(broker.Config{DataDir: f.dir}))(t)
	check(t, broker.AddUser(f.dir, "ada", "secret", broker.Rights{Send: []string{"*"}}))
	check(t, broker.AddUser(f.dir, "bob", "secret", broker.Rights{}))
	check(t, b.Close())
	f.list(t)
	ada, bob := f.find(t, record.KindUser, `"ada"`), f.find(t, record.KindUser, `"bob"`)

	for want, lost := range map[string][]stored{"anonymous bob": {ada}, "anonymous": {ada, bob}} {
		damaged := f.without(t, lost...)
		if err := broker.AddUser(damaged, "cy", "", broker.Rights{}); !errors.Is(err, persist.ErrDamaged) {
			t.Errorf("adding to a damaged store gives %v", err)
		}
		dir, report := salvage(t, damaged)
		var names []string
		for _, u := range must(broker.Users(dir))(t) {
			if names = append(names, u.Name); u.Rights.Send != nil {
				t.Errorf("%s has the rights %v", u.Name, u.Rights)
			}
		}
		if got := strings.Join(names, " "); got != want || !strings.Contains(report, "jpmq user list") {
			t.Errorf("the users are %q, want %q, and the report is:\n%s", got, want, report)
		}
	}
}
