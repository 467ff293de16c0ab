package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/spelling"
	"github.com/creel/creel/internal/statedir"
)

// The audit commands read the files themselves, and need no gateway.
func (a *app) auditCommand() *cobra.Command {
	var filter audit.Filter
	var since, until, grep string
	command := a.withJSON(group("audit", "Show what was decided and run on the host, and who changed policy", a.auditVerifyCommand()))
	command.Example = "  creel audit\n  creel audit --decision deny --since 2h\n  creel audit --grep 'git push' --limit 0 --json\n  creel audit verify"
	noSuchCommand := command.RunE
	command.RunE = func(self *cobra.Command, args []string) (err error) {
		if len(args) > 0 {
			return noSuchCommand(self, args)
		}
		if err := checkAuditFilter(filter); err != nil {
			return err
		}
		if filter.Since, err = parseMoment("--since", since, false); err != nil {
			return err
		}
		if filter.Until, err = parseMoment("--until", until, true); err != nil {
			return err
		}
		if grep != "" {
			if filter.Grep, err = regexp.Compile(grep); err != nil {
				return fault.Input.Errorf("--grep: %w", err).WithFix(`put a \ before a symbol that is meant as it is`)
			}
		}
		return a.listAudit(filter)
	}
	flags := command.Flags()
	flags.StringVar(&filter.Agent, "agent", "", "only this agent's entries")
	flags.StringVar(&filter.Session, "session", "", "only those of the session with this key")
	flags.StringVar(&filter.Kind, "kind", "", "decision, approval, run, policy or log")
	flags.StringVar(&filter.Decision, "decision", "", "allow, ask, deny, allow-once, allow-always, expired or withdrawn")
	flags.StringVar(&filter.ID, "id", "", "only those of the command whose id starts with this")
	flags.StringVar(&since, "since", "", "from this date or time, or from so long ago (30m, 2h, 7d)")
	flags.StringVar(&until, "until", "", "up to this date or time, or to so long ago")
	flags.StringVar(&grep, "grep", "", "only those with text that this regular expression matches")
	flags.IntVarP(&filter.Limit, "limit", "n", 50, "show the last so many; 0 is all")
	return command
}

// checkAuditFilter refuses a slip that would otherwise read as "nothing happened".
func checkAuditFilter(filter audit.Filter) error {
	switch {
	case filter.Limit < 0:
		return fault.Input.Errorf("--limit is negative").WithFix("give a number of entries, or 0 for all")
	case filter.Kind != "" && !slices.Contains(audit.Kinds(), filter.Kind):
		return fault.Input.Errorf("no entry has the kind %.80q", filter.Kind).WithFix("%s", spelling.Advice(filter.Kind, audit.Kinds()))
	case filter.Decision != "" && !slices.Contains(audit.Decisions(), filter.Decision):
		return fault.Input.Errorf("no entry has the decision %.80q", filter.Decision).WithFix("%s", spelling.Advice(filter.Decision, audit.Decisions()))
	}
	return nil
}

// parseMoment reads a time, a date or an age. A date stands for its start, or else its end.
func parseMoment(flag, text string, endOfDay bool) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			if endOfDay && layout == time.DateOnly {
				moment = moment.AddDate(0, 0, 1).Add(-1)
			} else if endOfDay && moment.Nanosecond() == 0 {
				moment = moment.Add(time.Second - 1) // as the list shows it
			}
			return moment, nil
		}
	}
	return time.Time{}, fault.Input.Errorf("%s %.80q is not a time", flag, text).WithFix(`write it like 2h, 7d, 2026-03-01 or "2026-03-01 14:30"`)
}

func (a *app) listAudit(filter audit.Filter) error {
	state, err := statedir.Open(a.stateDir)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	empty := true
	damaged, err := audit.List(state.Own, filter, func(record *audit.Record) error {
		defer func() { empty = false }()
		if !a.json {
			return printAuditEntry(out, &record.Entry)
		}
		fmt.Fprint(out, either(empty, "[", ","))
		return encoder.Encode(record)
	})
	switch {
	case err != nil:
	case a.json:
		fmt.Fprintln(out, either(empty, "[]", "]"))
	case empty:
		fmt.Fprintln(out, "No entries.")
	}
	if flushErr := out.Flush(); err == nil {
		err = flushErr
	}
	if damaged > 0 {
		warn(fmt.Sprintf("damaged lines in this part of the log: %d; run `creel audit verify`", damaged))
	}
	return err
}

// printAuditEntry indents all but an entry's first line, so that a command cannot pose as
// another entry.
func printAuditEntry(out io.Writer, e *audit.Entry) error {
	first := []string{e.Time.Local().Format(time.DateTime), "#" + strconv.FormatInt(e.Seq, 10), e.Kind, e.Decision}
	if e.ExitCode != nil {
		first = append(first, "exit "+strconv.Itoa(*e.ExitCode))
	}
	if e.Kind == audit.KindRun {
		first = append(first, (time.Duration(e.DurationMs) * time.Millisecond).String())
	}
	if e.ID != "" {
		first = append(first, "id "+e.ID)
	}
	_, err := fmt.Fprintln(out, plain(strings.Join(slices.DeleteFunc(first, func(part string) bool { return part == "" }), "  ")))
	rows := [][2]string{{"command", e.Command}, {"programs", strings.Join(e.Programs, " ")}, {"in", e.Dir}, {"agent", e.Agent},
		{"session", e.Session}, {"reason", e.Reason}, {"by", e.By}, {"file", e.File}, {"change", e.Change}}
	for _, name := range slices.Sorted(maps.Keys(e.Cut)) {
		rows = append(rows, [2]string{"cut", fmt.Sprintf("%s had %d bytes, sha256 %s", name, e.Cut[name].Bytes, e.Cut[name].SHA256)})
	}
	for _, row := range rows {
		if row[1] != "" {
			fmt.Fprintf(out, "  %-8s  %s\n", row[0], strings.ReplaceAll(plainLines(row[1]), "\n", "\n          | "))
		}
	}
	return err
}

func (a *app) auditVerifyCommand() *cobra.Command {
	var expect audit.Expectation
	command := a.withJSON(&cobra.Command{
		Use: "verify [OLDER-FILE...]", Short: "Check that no entry was changed, removed, added or moved",
		Example: "  creel audit verify\n  creel audit verify --head \"$(cat /mnt/backup/creel-head)\"\n  creel audit verify audit.jsonl.2 audit.jsonl.1",
		RunE: func(self *cobra.Command, args []string) error {
			// A pin that a script failed to read must not pass.
			if self.Flags().Changed("head") && expect.Pinned == "" {
				return fault.Input.Errorf("--head is empty").WithFix("give the hash that an earlier `creel audit verify` printed")
			}
			state, err := statedir.Open(a.stateDir)
			if err != nil {
				return err
			}
			expect.Older = args
			report, err := audit.Verify(state.Own, expect)
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(struct {
					Valid bool `json:"valid"`
					audit.Report
				}{true, report})
			}
			for _, notice := range report.Notices {
				warn(notice)
			}
			if report.Head.Seq == 0 {
				fmt.Println("The log has no entries.")
			} else {
				fmt.Printf("The chain is whole up to entry %d (%d checked).\nHead: %s\n", report.Head.Seq, report.Entries, plain(report.Head.Hash))
			}
			return nil
		},
	})
	command.Flags().StringVar(&expect.Pinned, "head", "", "a head hash that you kept elsewhere, which must be in the chain")
	command.Flags().StringVar(&expect.After, "after", "", "check only the entries after the one with this hash")
	return command
}
