package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
)

// personAtHand reports whether this process may ask at its terminal. A program that has
// given it only pipes is using that terminal itself.
func personAtHand() bool { return isForegroundOf(0) || isForegroundOf(2) }

// askAtTerminal returns an answer with no decision if ctx or the input ends first. It
// opens the terminal anew, so that it takes nothing that is piped to the command.
func askAtTerminal(ctx context.Context, request *creel.Approval) creel.Answer {
	answer := creel.Answer{By: "the user at a terminal"}
	terminal, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return answer
	}
	defer terminal.Close()
	// What was typed before the question cannot be its answer.
	if terminal.SetReadDeadline(time.Now().Add(20*time.Millisecond)) == nil {
		_, _ = io.Copy(io.Discard, terminal)
		_ = terminal.SetReadDeadline(time.Time{})
	}
	dropTyped(terminal)
	defer context.AfterFunc(ctx, func() { _ = terminal.SetReadDeadline(time.Unix(1, 0)) })()

	choices := "[o]nce"
	if request.Request.Offer.Always {
		choices += ", [a]lways"
	}
	if request.Request.CanGrant() {
		choices += ", for a [t]ime (as in t 15m)"
	}
	fmt.Fprint(terminal, "\n", request.Prompt(term.IsTerminal(2) && os.Getenv("NO_COLOR") == ""))
	for lines := bufio.NewScanner(terminal); ; {
		fmt.Fprintf(terminal, "Allow it %s, or [d]eny (with a reason, if you like)? ", choices)
		if !lines.Scan() {
			dropTyped(terminal) // half an answer is no input for whatever reads next
			fmt.Fprintln(terminal, "(not answered here)")
			return answer
		}
		typed, err := parseTyped(answer, lines.Text())
		if err == nil {
			err = request.Request.Check(typed)
		}
		if err == nil {
			return typed
		}
		fmt.Fprintln(terminal, plain(fault.From(err).Message))
	}
}

func parseTyped(answer creel.Answer, line string) (_ creel.Answer, err error) {
	word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	switch rest = strings.TrimSpace(rest); strings.ToLower(word) {
	case "o", "once", "y", "yes", creel.AllowOnce:
		answer.Decision = creel.AllowOnce
	case "a", "always", creel.AllowAlways, "t", "time":
		if answer.Decision = creel.AllowAlways; rest != "" || strings.ContainsAny(word[:1], "tT") {
			answer.For, err = parseGrantTime(either(rest == "", "1h", rest))
		}
	case "d", "n", "no", creel.Deny:
		answer.Decision, answer.Reason = creel.Deny, rest
	default:
		err = fault.Input.Errorf("type one of the letters in brackets")
	}
	return answer, err
}

func sendAnswer(ctx context.Context, client *gateway.Client, params gateway.ResolveParams) {
	if err := client.Answer(ctx, params); err != nil {
		warn(err.Error())
	}
}
