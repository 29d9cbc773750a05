package record

import (
	"encoding/hex"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var sample = Entry{
	Queue: 3, Seq: 290, Body: 289, Size: 450, Type: 2, Flags: Acquired | Dead, Failures: 5, Priority: 1.5,
	Enqueued: 1000, Expires: 2000, Due: 1500, Annotations: []byte{0xa3, 1, 'k', 0x41}, Group: []byte("g"), LastValue: []byte("lv"),
}

// Released stores hold these bytes, so they can never change.
func TestStoredFormsAreFixed(t *testing.T) {
	for _, tc := range []struct{ name, got, want string }{
		{"entry", hex.EncodeToString(sample.Append(nil, 300)), "3ff8000000000000030a0bc203020305e807d00fdc0b04a3016b410167026c76"},
		{"dedup", hex.EncodeToString(Dedup{Queue: 3, At: 1000, Key: []byte("k")}.Append(nil)), "03e807016b"},
		{"superseded", hex.EncodeToString(Superseded(300)), "ac02"},
		{"type", string(Encode(Type{1, "T", "x"})), `{"id":1,"name":"T","text":"x"}`},
		{"node", string(Encode(Node{7, "q", Defined, true, "x", 0})), `{"id":7,"name":"q","origin":"defined","topic":true,"text":"x"}`},
		{"view", string(Encode(View{"v", "x"})), `{"name":"v","text":"x"}`},
		{
			"subscription", string(Encode(Subscription{"c", "n", true, "t", "T", "a", "b", true, false})),
			`{"client":"c","name":"n","shared":true,"topic":"t","type":"T","sp":"a","selector":"b","no_local":true}`,
		},
		{"defaults", string(Encode(Defaults{"a.#", "x"})), `{"pattern":"a.#","text":"x"}`},
		{"file", string(Encode(File{"p", "ab"})), `{"path":"p","sha256":"ab"}`},
		{"run", string(Encode(Run{true, 9})), `{"stopped":true,"suspect":9}`},
	} {
		if tc.got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.name, tc.got, tc.want)
		}
	}
}

func TestCutOrPaddedEntriesAreMalformed(t *testing.T) {
	data := sample.Append(nil, 300)
	for n := range data {
		if _, err := DecodeEntry(300, data[:n]); err == nil {
			t.Errorf("the first %d of %d bytes decode", n, len(data))
		}
	}
	if _, err := DecodeEntry(300, append(data, 0)); err == nil {
		t.Error("a trailing byte passes")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample.Append(nil, 300))
	f.Add((&Entry{Priority: math.NaN(), Expires: -1}).Append(nil, 300))
	f.Add(Dedup{Queue: 1, At: 2, Key: []byte("k")}.Append(nil))
	f.Add(Superseded(9))
	f.Fuzz(func(t *testing.T, data []byte) {
		check := func(first, second any, err error) {
			if diff := cmp.Diff(first, second, cmpopts.EquateNaNs()); err != nil || diff != "" {
				t.Fatalf("does not survive a round trip: %v\n%s", err, diff)
			}
		}
		if e, err := DecodeEntry(300, data); err == nil {
			again, err := DecodeEntry(300, e.Append(nil, 300))
			check(e, again, err)
		}
		if d, err := DecodeDedup(data); err == nil {
			again, err := DecodeDedup(d.Append(nil))
			check(d, again, err)
		}
		if seq, err := DecodeSuperseded(data); err == nil {
			again, err := DecodeSuperseded(Superseded(seq))
			check(seq, again, err)
		}
	})
}
