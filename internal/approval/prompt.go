package approval

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/plaintext"
	"github.com/creel/creel/internal/policy"
)

// gutter starts each line of the command, so that none can pass for the prompt's own.
const gutter = "  | "

// Prompt is the request in words, for every approver. With colour, and if the config asks
// for it, the parts that missed are marked with a terminal's codes.
func (a *Approval) Prompt(colour bool) string {
	r := &a.Request
	var text strings.Builder
	line := func(format string, args ...any) {
		text.WriteString(plaintext.Line(fmt.Sprintf(format, args...)) + "\n")
	}

	line("Agent %s asks to run this on the host, outside any sandbox, in %s:", r.Agent, r.Dir)
	text.WriteString("\n" + gutter + r.shownCommand(colour && r.Highlight) + "\n\n")
	if lines := strings.Count(r.Command, "\n") + 1; lines > 10 || len(r.Command) > 800 {
		line("The command has %d lines and %d bytes. Read all of it.", lines, len(r.Command))
	}
	if plaintext.Lines(r.Command) != r.Command {
		line("It holds control or invisible characters, which are shown as escapes.")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		line("With %s=%s", name, r.Env[name])
	}
	if missed := r.missed(); len(missed) < 2 {
		line("Why it asks: %s", r.Reason)
	} else {
		line("Why it asks (security is %s, ask is %s):", r.Security, r.Ask)
		for _, part := range missed {
			line("  `%.200s`: %s", part.Text, part.Reason)
		}
	}
	for _, unbound := range r.Unbound {
		line("Not tied to a file: %s", unbound)
	}
	for _, bound := range r.Offer.Bound {
		if bound.Kind == "program" || bound.Kind == "script" {
			line("Runs only if unchanged: %s", bound.Path)
		}
	}
	switch {
	case r.Offer.Always && r.GrantLimit > 0:
		line("Allowing always saves, for %v (tools.exec.grantExpiryDays):", time.Duration(r.GrantLimit)*time.Millisecond)
	case r.Offer.Always:
		line("Allowing always, or for a time, saves:")
	case r.CanGrant():
		line("It cannot be allowed for good: %s", r.Offer.Limit)
		line("Allowing for a time saves:")
	case r.Offer.Limit != "":
		line("It can only be allowed once: %s", r.Offer.Limit)
	}
	for _, rule := range r.Offer.Rules {
		line("  %s", rule.Description)
		line("    pattern %s, argPattern %s", rule.Pattern, rule.ArgPattern)
	}
	if a.ExpiresAt > 0 {
		line("Request %s of session %s expires at %s.", a.ID, r.Session, clock(a.ExpiresAt))
	}
	return text.String()
}

func (r *Request) missed() []policy.Part {
	return slices.DeleteFunc(slices.Clone(r.Parts), func(part policy.Part) bool { return part.Verdict == policy.Allow })
}

func (r *Request) shownCommand(mark bool) string {
	const marked, normal = "\x1b[1;4m", "\x1b[0m"
	var text strings.Builder
	at := 0
	missed := r.missed()
	slices.SortFunc(missed, func(a, b policy.Part) int { return a.Start - b.Start })
	for _, part := range missed {
		if start := max(at, part.Start); mark && start < part.End && part.End <= len(r.Command) {
			text.WriteString(plaintext.Lines(r.Command[at:start]) + marked + plaintext.Lines(r.Command[start:part.End]) + normal)
			at = part.End
		}
	}
	text.WriteString(plaintext.Lines(r.Command[at:]))
	return strings.ReplaceAll(text.String(), "\n", "\n"+gutter)
}
