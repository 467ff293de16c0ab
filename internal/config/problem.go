package config

import (
	"fmt"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
)

// maxReported keeps the message about a wholly wrong file readable.
const maxReported = 50

// problem is one thing wrong with a config, or doubtful about it.
type problem struct {
	pos       json5.Pos
	key       json5.Path
	what, fix string
}

func (p problem) String() string { return p.pos.String() + ": " + p.cause() }

func (p problem) cause() string {
	if len(p.key) == 0 {
		return p.what
	}
	return p.key.String() + ": " + p.what
}

// findings collects what loading has to say.
type findings struct {
	problems, warnings []problem
}

func (f *findings) fail(pos json5.Pos, key json5.Path, what, fix string) {
	f.problems = append(f.problems, problem{pos, key, what, fix})
}

func (f *findings) warn(pos json5.Pos, key json5.Path, what, fix string) {
	f.warnings = append(f.warnings, problem{pos, key, what, fix})
}

func report(problems []problem) *fault.Error { return reportOn("the config", problems) }

// reportOn makes one error of problems; the numbers pair each with its fix.
func reportOn(subject string, problems []problem) *fault.Error {
	if len(problems) == 1 {
		return fault.Input.Errorf("%s", problems[0]).WithFix("%s", problems[0].fix)
	}
	var causes, fixes strings.Builder
	for i, p := range problems[:min(len(problems), maxReported)] {
		fmt.Fprintf(&causes, "\n  %d. %s", i+1, p)
		fmt.Fprintf(&fixes, "\n  %d. %s", i+1, p.fix)
	}
	if more := len(problems) - maxReported; more > 0 {
		fmt.Fprintf(&causes, "\n  and %d more", more)
	}
	return fault.Input.Errorf("%s has %d problems:%s", subject, len(problems), &causes).WithFix("mend each:%s", &fixes)
}
