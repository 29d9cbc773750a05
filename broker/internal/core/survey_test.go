package core_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/typesys/source"
)

// keyRequired narrows Job: keyed fits it, and job does not.
var keyRequired = strings.Replace(jobType, "OPTIONAL STRING", "STRING", 1)

func fitting(n int) *draft { return keyed(n, "a") }

// startSurvey defines a text, and returns once that is held up in reading the backlog.
func (r *rig) startSurvey(ctx context.Context, text string) <-chan error {
	r.t.Helper()
	reading := r.disk.reads.shut()
	result := make(chan error, 1)
	go func() {
		_, err := r.Define(ctx, r.client, source.New("test", text))
		result <- err
	}()
	await(r.t, reading, "the survey")
	return result
}

func TestNarrowingChecksWhatArrivesMeanwhile(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE QUEUE empty; ACCEPT Job; END;")
	r.send("q", fitting(1))
	defined := r.startSurvey(t.Context(), keyRequired)
	r.send("q", fitting(2))
	r.send("empty", job(3))
	r.disk.reads.open()
	r.refused(await(t, defined, "the definition"), fault.Invalid, "1 stored message", `queue "empty"`, "key")
	r.consume(at("empty"), 3)

	defined = r.startSurvey(t.Context(), keyRequired)
	r.send("q", fitting(4))
	early := r.prepare(core.Address{Name: "q"}, job(5))
	r.disk.reads.open()
	r.must(await(t, defined, "the definition"))
	r.refused(r.publish(early), fault.Invalid, "key")
	r.crash()
	r.consume(at("q").where("key = 'a'"), 4, 2, 1)
	r.checkEmpty()
}

// Either the misfit or the new type gets in, and never both.
func TestNarrowingRacesSenders(t *testing.T) {
	for round := range sized(20, 500) {
		r := newRig(t, jobQueue(""))
		r.fill(100, fitting)
		defined := begin(func(done func(error)) { go func() { done(r.tryDefine(keyRequired)) }() })
		for n := range round % 5 {
			r.send("q", fitting(101+n))
		}
		sendErr := r.trySend("q", job(0))
		defineErr := await(t, defined, "the definition")
		if (sendErr == nil) == (defineErr == nil) {
			t.Fatalf("the misfit got %v, and the definition %v", sendErr, defineErr)
		}
		r.must(r.Check())
		r.kill()
	}
}

func TestCancelledNarrowingChangesNothing(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.send("q", fitting(1))
	ctx, cancel := context.WithCancel(t.Context())
	defined := r.startSurvey(ctx, keyRequired)
	cancel()
	r.disk.reads.open()
	if err := await(t, defined, "the definition"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want it cancelled", err)
	}
	r.send("q", job(2))
	r.consume(at("q"), 2, 1)
	r.checkEmpty()
}

func TestDryRunGivesTheVerdictOfTheDefinition(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.send("q", job(1), job(2))
	r.send("plain", text(3, "junk"))
	for _, text := range []string{keyRequired, "DEFINE QUEUE plain; ACCEPT Job; END;", jobQueue("SET group_by = key;")} {
		_, rehearsed := r.Rehearse(t.Context(), r.client, source.New("test", text))
		defined := r.tryDefine(text)
		if rehearsed == nil || defined == nil || rehearsed.Error() != defined.Error() {
			t.Errorf("the dry run said:\n%v\nand the definition:\n%v", rehearsed, defined)
		}
	}
}

func TestMisfitDeadLettersBecomeUntyped(t *testing.T) {
	r := newRig(t, jobQueue(""))
	r.send("q", job(1), fitting(2), job(3))
	k := r.attach(at("q"))
	r.decide(core.Rejected, k.takeAll(3, 2, 1)...)
	k.close()
	holder, typed := r.attach(at("q.dead")), r.attach(at("q.dead").where("n > 0"))
	held := holder.take(3)

	rehearsed, err := r.Rehearse(t.Context(), r.client, source.New("test", keyRequired))
	r.must(err)
	r.shows(at("q.dead").where("n > 0"), 2, 1)
	defined, err := r.Define(t.Context(), r.client, source.New("test", keyRequired))
	r.must(err)
	if !slices.Equal(rehearsed.Warnings, defined.Warnings) || !strings.Contains(strings.Join(defined.Warnings, "\n"), "2 dead letters untyped") {
		t.Errorf("the dry run warned %q, and the definition %q", rehearsed.Warnings, defined.Warnings)
	}
	r.decide(core.Released, held...)
	r.decide(core.Released, typed.takeAll(2)...)

	r.crash()
	got := r.shows(at("q.dead"), 3, 2, 1)
	if got[0].typ != "" || got[1].typ != "Job" || got[2].typ != "" || got[0].priority != "3" || got[0].reason != "rejected" {
		t.Errorf("the dead letters are %+v", got)
	}
	r.consume(at("q.dead"), 3, 2, 1)
	r.checkEmpty()
}

func TestNarrowingChecksADeadLetterThatDiesMeanwhile(t *testing.T) {
	r := newRig(t, jobQueue("")+"DEFINE QUEUE q.dead; SET dead_letter = 'last'; END;")
	r.send("q", job(1))
	r.decide(core.Rejected, r.attach(at("q")).takeAll(1)...)
	held := r.attach(at("q.dead")).takeAll(1)
	defined := r.startSurvey(t.Context(), keyRequired)
	r.decide(core.Rejected, held...)
	r.disk.reads.open()
	r.must(await(t, defined, "the definition"))
	r.crash()
	if got := r.shows(at("last"), 1)[0]; got.typ != "" {
		t.Errorf("it kept a type that it does not fit: %+v", got)
	}
}

func TestAdoptionResumesAfterACrash(t *testing.T) {
	const count = 3 * core.TurnEntries
	ranked := upTo(count)
	slices.Reverse(ranked)
	for batches := 1; batches <= 3; batches++ {
		r := newRig(t, "")
		r.fill(count, job)
		r.disk.cutAfter(batches)
		if err := r.tryDefine(jobQueue("")); err == nil {
			t.Fatalf("the adoption ended within %d batches", batches)
		}
		r.kill()
		r.open()
		for _, got := range r.shows(at("q"), ranked...) {
			if got.typ != "Job" {
				t.Fatalf("after %d batches: %+v", batches, got)
			}
		}
		r.consume(at("q").where("n > 0"), ranked...)
		r.checkEmpty()
	}
}

func TestAdoptionOnAFullDiskIsRefusedWhole(t *testing.T) {
	r := newRig(t, "")
	r.send("q", job(1), job(2))
	r.disk.setFull(true)
	r.refused(r.tryDefine(jobQueue("")), fault.Exhausted, "full")
	r.consume(at("q"), 1, 2)
}
