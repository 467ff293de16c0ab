package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/creel/creel/internal/audit"
	"github.com/creel/creel/internal/testhost"
)

// newAuditor is a user with these entries in the log, and no gateway.
func newAuditor(t *testing.T, entries ...audit.Entry) *user {
	t.Parallel()
	u := &user{T: t, program: program, dir: t.TempDir(), state: t.TempDir()}
	log := audit.Open(u.state)
	for _, entry := range entries {
		testhost.Equal(t, log.Append(entry), nil)
	}
	testhost.Equal(t, log.Close(), nil)
	return u
}

// audited returns the numbers of the entries that `creel audit` lists.
func (u *user) audited(flags ...string) (numbers []int64) {
	u.Helper()
	var records []audit.Record
	if err := json.Unmarshal([]byte(u.ok(append([]string{"audit", "--json"}, flags...)...)), &records); err != nil {
		u.Fatal(err)
	}
	for _, record := range records {
		numbers = append(numbers, record.Seq)
	}
	return numbers
}

func TestAuditFilters(t *testing.T) {
	u := newAuditor(t, append([]audit.Entry{
		{Kind: audit.KindDecision, ID: "abcd", Agent: "main", Session: "one", Command: "git push", Decision: "ask"},
		{Kind: audit.KindApproval, ID: "abcd", Agent: "main", Session: "one", Decision: "allow-once"},
		{Kind: audit.KindDecision, ID: "ef01", Agent: "other", Session: "two", Command: "rm x", Decision: "deny"},
	}, make([]audit.Entry, 60)...)...)
	last := u.audited()
	testhost.Equal(t, fmt.Sprint(len(last), last[0], len(u.audited("--limit", "0"))), "50 14 63")
	for flags, want := range map[string]string{
		"--agent other": "[3]", "--session one": "[1 2]", "--kind decision --limit 1": "[3]", "--decision allow": "[2]", "--id ab": "[1 2]",
		"--grep ^(git|rm)": "[1 3]", "--since 1h -n 1": "[63]", "--until 7d": "[]", "--since 2999-01-01": "[]",
		"-n 1 --until " + time.Now().Format(time.DateOnly): "[63]",
	} {
		testhost.Equal(t, flags+fmt.Sprint(u.audited(strings.Fields(flags)...)), flags+want)
	}
	u.fails(1, "decision", "audit", "--kind", "decisoin")
	u.fails(1, "deny", "audit", "--decision", "denied")
	u.fails(1, "is not a time", "audit", "--since", "lately")
	u.fails(1, "--grep", "audit", "--grep", "(")
	u.fails(1, "negative", "audit", "--limit", "-1")
	u.fails(1, `did you mean "verify"`, "audit", "verfy")
}

func TestAuditTextStaysText(t *testing.T) {
	u := newAuditor(t, audit.Entry{Kind: audit.KindRun, ID: "a\nb", ExitCode: new(3), DurationMs: 1500, Agent: "\x1b[2J",
		Command: "TOKEN=hunter2 echo \x1b]0;x\a\u202e\r\n2026-01-01 00:00:00  #2  run", Programs: []string{"/bin/echo"}})
	text := u.ok("audit")
	testhost.Contains(t, text, `#1  run  exit 3  1.5s  id a\nb`, `TOKEN=*** echo \x1b]0;x\a\u202e\r`, "| 2026-01-01", "/bin/echo")
	testhost.Equal(t, strings.ContainsAny(text, "\x1b\a\r\u202e") || strings.Contains(text, "\n2026"), false)
	testhost.Equal(t, strings.Contains(testhost.Read(audit.Path(u.state)), "hunter2"), false)
}

func TestAuditWithoutALog(t *testing.T) {
	u := newAuditor(t)
	testhost.Contains(t, u.ok("audit")+u.ok("audit", "verify"), "No entries.", "has no entries")
	testhost.Equal(t, len(u.audited()), 0)
}

func TestAuditVerify(t *testing.T) {
	u := newAuditor(t, audit.Entry{Command: "first"}, audit.Entry{Command: "second"})
	path := audit.Path(u.state)
	whole := testhost.Read(path)
	head := u.json("audit", "verify", "--json")["head"].(map[string]any)["hash"].(string)
	testhost.Contains(t, u.ok("audit", "verify", "--head", head), "entry 2", head)
	u.fails(1, "pinned hash", "audit", "verify", "--head", strings.Repeat("0", len(head)))
	u.fails(1, "is empty", "audit", "verify", "--head", "")

	testhost.Write(t, path, strings.Replace(whole, "second", "harmless", 1))
	u.fails(1, "line 2: entry 2 was changed", "audit", "verify")
	u.fails(1, `"error"`, "audit", "verify", "--json")
	u.fails(0, "damaged lines", "audit")

	testhost.Write(t, path, whole+`{"v":1,"seq":3,"ti`)
	u.fails(0, "line 3: an entry was begun and not finished", "audit", "verify")

	testhost.Write(t, path, "")
	u.fails(1, "was emptied", "audit", "verify")
	testhost.Equal(t, os.Remove(path), nil)
	u.fails(1, "was deleted", "audit", "verify")
	u.put("older", whole)
	testhost.Contains(t, u.ok("audit", "verify", "older")+u.ok("audit", "verify", "--after", head), "(2 checked)", "(0 checked)")
}
