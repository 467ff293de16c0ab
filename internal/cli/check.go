package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/policy"
)

// maxBatchLine is far above the longest command that the kernel can start.
const maxBatchLine = 16 << 20

// check needs no gateway: it runs nothing, and the code that judges is the same.
func (a *app) checkCommand() *cobra.Command {
	var dir string
	var batch bool
	check := &cobra.Command{
		Use: "check {LINE | --batch}", Short: "Judge a command as if it were for the host, without running it",
		Long: "Judge a command as if it were for the host, without running it.\n\n" +
			"The verdict is the one before any approver or askFallback. It exits with 0 whatever that is.",
		Example: "  creel approvals check 'git status && rm -r build'\n  creel approvals check --batch < commands.jsonl",
		Args: func(self *cobra.Command, args []string) error {
			if batch {
				return exactArgs(0)(self, args)
			} else if len(args) != 1 {
				return fault.Input.Errorf("check takes one command line, and got %d arguments", len(args)).WithFix("put the whole line in quotes")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			runtime, err := creel.Open(creel.Options{StateDir: a.stateDir})
			if err != nil {
				return err
			}
			defer runtime.Close()
			if dir != "" {
				if err := os.Chdir(dir); err != nil {
					return fault.Input.Errorf("cannot use --cwd: %w", err).WithFix("name a folder that exists")
				}
			}
			session := runtime.Session(a.selection)
			if batch {
				return checkBatch(session)
			}
			decision, err := session.Check(args[0], "")
			switch {
			case err != nil:
				return err
			case a.json:
				return printJSON(decision)
			}
			printDecision(decision)
			return nil
		},
	}
	flags := check.Flags()
	flags.StringVar(&a.selection.Agent, "agent", "", "the agent whose policy applies")
	flags.StringVar(&dir, "cwd", "", "the folder that the command would run in (default the current one)")
	flags.BoolVar(&batch, "batch", false, `read {"command": ...} lines from standard input, and print a verdict for each as JSON`)
	return a.withJSON(check)
}

func printDecision(decision *creel.Decision) {
	fmt.Printf("%s: %s\n", decision.Verdict, plainLines(decision.Reason))
	var rows [][]string
	for _, part := range decision.Parts {
		rows = append(rows, []string{part.Verdict, fmt.Sprintf("%.60s", part.Text), part.Reason})
	}
	printTable("  ", rows)
	for _, unbound := range decision.Unbound {
		fmt.Println("Not tied to a file:", plain(unbound))
	}
	if decision.Verdict != policy.Allow && decision.Fix != "" {
		fmt.Println("Fix:", plainLines(decision.Fix))
	}
}

// flushingReader flushes before it waits, so that a program can ask one line at a time.
type flushingReader struct {
	io.Reader
	out *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

// checkBatch denies a line that it cannot judge, so that verdicts stay in step with lines.
func checkBatch(session *creel.Session) error {
	if _, err := session.Check("true", ""); err != nil {
		return err
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	defer out.Flush()
	verdicts := json.NewEncoder(out)
	verdicts.SetEscapeHTML(false)
	lines := bufio.NewScanner(flushingReader{os.Stdin, out})
	lines.Buffer(make([]byte, 64<<10), maxBatchLine)
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		var request struct{ Command, Cwd string }
		var decision *creel.Decision
		err := json.Unmarshal(line, &request)
		if err == nil {
			decision, err = session.Check(request.Command, request.Cwd)
		}
		if err != nil {
			decision = &creel.Decision{
				Verdict: policy.Deny, Parts: []policy.Part{},
				Reason: fmt.Sprintf("line %d cannot be judged: %s", number, fault.From(err).Message), Fix: `write it as {"command": "ls -la"}`,
			}
		}
		if err := verdicts.Encode(decision); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fault.Input.Errorf("cannot read the commands: %w", err).WithFix("give one JSON object a line, each under %d MiB", maxBatchLine>>20)
	}
	return nil
}
