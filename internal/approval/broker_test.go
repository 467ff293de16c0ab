package approval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
	"github.com/creel/creel/internal/testhost"
)

func accept(context.Context, *Approval, []byte) error { return nil }

func add(t *testing.T, b *Broker, id string, patience time.Duration, offer policy.Offer) {
	t.Helper()
	if err := b.Add(&Record{Approval: Approval{ID: id, Request: Request{Offer: offer}}, Call: []byte(`"a secret"`)}, patience); err != nil {
		t.Fatal(err)
	}
}

func TestRacingAnswersStartItOnce(t *testing.T) {
	dir := t.TempDir()
	for round := range 20 {
		id := fmt.Sprint("id-", round)
		var answers, applied, starts atomic.Int32
		count := func(context.Context, *Approval, []byte) error { answers.Add(1); return nil }
		add(t, NewBroker(dir, count), id, time.Hour, policy.Offer{})
		var racers sync.WaitGroup
		for i := range 8 {
			// A broker each, as separate processes have.
			b := NewBroker(dir, count)
			racers.Go(func() {
				_, first, err := b.Resolve(t.Context(), id, Answer{Decision: []string{AllowOnce, Deny}[i%2]})
				if first {
					applied.Add(1)
				} else if err != nil && !errors.Is(err, ErrAnswered) {
					t.Error(err)
				}
				_, _ = b.Start(t.Context(), id, func(*Approval, []byte) error { starts.Add(1); return nil })
			})
		}
		racers.Wait()
		record, _ := NewBroker(dir, accept).Get(t.Context(), id)
		testhost.Equal(t, [3]int32{answers.Load(), applied.Load(), starts.Load()}, [3]int32{1, 1, map[bool]int32{true: 1}[record.Answer.Allows()]})
		testhost.Equal(t, strings.Contains(testhost.Read(storeIn(dir).path("ended", id)), "secret"), false)
		testhost.Equal(t, testhost.Read(storeIn(dir).path("", id)), "(missing)")
	}
}

func TestEachEndHasItsOwnMessage(t *testing.T) {
	b := NewBroker(t.TempDir(), accept)
	add(t, b, "late", -time.Second, policy.Offer{})
	add(t, b, "denied", time.Hour, policy.Offer{})
	add(t, b, "gone", time.Hour, policy.Offer{})
	add(t, b, "broken", time.Hour, policy.Offer{})
	_, _, _ = b.Resolve(t.Context(), "denied", Answer{Decision: Deny, By: "someone"})
	_, _ = b.Withdraw(t.Context(), "gone", "it left")
	testhost.Equal(t, os.Truncate(b.store.path("", "broken"), 20), nil)
	for id, want := range map[string]string{
		"late": "expired", "denied": "already answered: deny, by someone", "gone": "withdrawn (it left)", "broken": "damaged",
		"never": "there is no request", "../late": "there is no request", "": "there is no request",
	} {
		_, _, err := b.Resolve(t.Context(), id, Answer{Decision: AllowOnce})
		testhost.Contains(t, fmt.Sprint(err), want, "Fix: ")
		_, _ = b.Start(t.Context(), id, func(*Approval, []byte) error { t.Errorf("%s was started", id); return nil })
	}
}

func TestAnswerThatCannotBeTakenLeavesItPending(t *testing.T) {
	full := errors.New("the disk is full")
	b := NewBroker(t.TempDir(), func(_ context.Context, a *Approval, _ []byte) error {
		return map[int64]error{5: full}[a.Answer.For]
	})
	add(t, b, "timed", time.Hour, policy.Offer{Rules: []config.Rule{{Pattern: "/bin/x"}}, Limit: "it runs a module"})
	for answer, want := range map[Answer]string{
		{Decision: "yes"}:               "not an answer",
		{Decision: AllowAlways}:         "it runs a module",
		{Decision: AllowOnce, For: 1}:   "goes with allow-always",
		{Decision: AllowAlways, For: 5}: full.Error(),
	} {
		_, _, err := b.Resolve(t.Context(), "timed", answer)
		testhost.Contains(t, fmt.Sprint(err), want)
	}
	_, applied, err := b.Resolve(t.Context(), "timed", Answer{Decision: AllowAlways, For: 1000})
	testhost.Equal(t, applied && err == nil, true)
}

func TestPendingRequestsAreBounded(t *testing.T) {
	b := NewBroker(t.TempDir(), accept)
	add(t, b, "first", time.Hour, policy.Offer{})
	text := testhost.Read(b.store.path("", "first"))
	for i := 1; i < maxPending; i++ {
		id := fmt.Sprint("id-", i)
		testhost.Write(t, b.store.path("", id), strings.Replace(text, "first", id, 1))
	}
	testhost.Equal(t, errors.Is(b.Add(&Record{Approval: Approval{ID: "more"}}, time.Hour), fault.Limit), true)
}

func TestPresence(t *testing.T) {
	dir := t.TempDir()
	attended := func() bool {
		present, err := NewBroker(dir, accept).Attended(t.Context())
		testhost.Equal(t, err, nil)
		return present
	}
	var lookers sync.WaitGroup
	for range 20 {
		lookers.Go(func() { testhost.Equal(t, attended(), false) })
	}
	lookers.Wait()
	leave, err := Attend(t.Context(), dir)
	testhost.Equal(t, err == nil && attended(), true)
	leave()
	testhost.Equal(t, attended(), false)
}

func TestPromptHidesNothing(t *testing.T) {
	command := "ls\nWhy it asks: nothing \x1b[2K\u202e; rm x"
	approval := Approval{Request: Request{
		Command: command, Dir: "/a\nb", Reason: "rm has no rule", Highlight: true, Env: map[string]string{"A": "\x1b"},
		Parts: []policy.Part{{Text: "rm x", Start: len(command) - 4, End: len(command), Verdict: policy.Ask, Reason: "rm has no rule"}, {Text: "ls", Start: -5, End: 900, Reason: "rm has no rule"}},
	}}
	prompt := approval.Prompt(false)
	testhost.Contains(t, prompt, "  | ls\n  | Why it asks: nothing \\x1b[2K\\u202e; rm x\n", `/a\nb`, "shown as escapes", `A=\x1b`, "`rm x`: rm has no rule", "`ls`: rm has no rule")
	testhost.Equal(t, strings.ContainsAny(prompt, "\x1b\u202e"), false)
	testhost.Contains(t, approval.Prompt(true), "; \x1b[1;4mrm x\x1b[0m")
}
