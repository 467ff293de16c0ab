package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/gateway"
)

func (a *app) explainCommand() *cobra.Command {
	return a.withJSON(a.withSelection(&cobra.Command{
		Use: "explain", Short: "Show where a session's tools run, what they can reach, and why", Args: exactArgs(0),
		Example: "  creel sandbox explain\n  creel sandbox explain --agent build --json",
		RunE: func(self *cobra.Command, _ []string) error {
			var explanation creel.Explanation
			if err := a.call(self.Context(), gateway.MethodExplain, a.selection, &explanation); err != nil {
				return err
			}
			if a.json {
				return printJSON(explanation)
			}
			printExplanation(&explanation)
			return nil
		},
	}))
}

func printExplanation(e *creel.Explanation) {
	fmt.Printf("Session %s of agent %s %s.\n", plain(e.Session), e.Agent, either(e.Sandboxed, "runs in sandbox "+e.Name, "is not sandboxed"))
	var rows [][]string
	section := func(title string) {
		if len(rows) > 0 {
			fmt.Printf("\n%s\n", title)
			printTable("  ", rows)
		}
		rows = nil
	}
	for _, s := range e.Sources {
		rows = append(rows, []string{s.Name, s.Value, origin(s.Source, s.ChangeWith)})
	}
	section("Settings")
	for _, m := range e.Mounts {
		rows = append(rows, []string{
			strings.Join(append([]string{m.Target}, m.Aliases...), ", "), either(m.ReadOnly, "ro", "rw"),
			strings.Join(strings.Fields(m.Role+either(m.Reason == "", "", ": "+m.Reason)+" "+m.Options+
				either(m.Source == "" || m.Source == m.Target, "", " from "+m.Source)+either(m.SetBy.IsSet(), " ("+m.SetBy.String()+")", "")), " "),
		})
	}
	section("Mounts")
	for _, p := range e.Protection {
		rows = append(rows, []string{p.Name, either(p.Obtained, "yes", "no"), p.Detail + either(p.ChangeWith == "", "", " "+origin(p.SetBy, p.ChangeWith))})
	}
	section("Protection")
	for _, s := range e.Skills {
		rows = append(rows, []string{s.Name, cmp.Or(s.Path, "(not shown)"), "from " + s.Source + either(s.WhyNot == "", "", "; "+s.WhyNot)})
	}
	section("Skills")
	for _, t := range e.Tools {
		rows = append(rows, []string{t.Tool, either(t.Allowed, "allowed", "denied"), t.Reason + " " + origin(t.Source, t.ChangeWith)})
	}
	section("Tools")
	for _, gate := range e.Elevated {
		rows = append(rows, []string{gate.Name, either(gate.Open, "open", "closed"), gate.Reason + " " + origin(gate.Source, gate.ChangeWith)})
	}
	section("Elevated gates")
	if e.Exec.Problem != nil {
		rows = append(rows, []string{"All are denied: " + e.Exec.Problem.Message})
	} else {
		for i, s := range []config.Setting[string]{e.Exec.Security, e.Exec.Ask, e.Exec.AskFallback} {
			rows = append(rows, []string{[]string{"security", "ask", "askFallback"}[i], s.Value, origin(s.Source, s.ChangeWith)})
		}
	}
	section("Commands on the host" + either(e.Exec.Host == config.HostSandbox, " (only those that ask to be elevated)", ""))
	for _, note := range e.Notes {
		rows = append(rows, []string{note})
	}
	section("Notes")
	if e.Problem != nil {
		fmt.Printf("\nCalls will fail: %s\n", plainLines(e.Problem.Error()))
	}
}

func origin(source config.Source, changeWith string) string {
	if source.IsSet() && cmp.Or(changeWith, source.Key) == source.Key {
		return "(" + source.String() + ")"
	}
	if strings.HasPrefix(changeWith, "--") {
		return "(change with " + changeWith + ")"
	}
	return fmt.Sprintf("(%s; change with %s)", source, changeWith)
}
