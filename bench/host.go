package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/policy"
	"github.com/creel/creel/internal/statedir"
)

const (
	everydayPrograms = "git ls cat grep rg find head tail wc sed sort uniq cut tr nl awk diff jq xargs python3 make mkdir touch cp mv echo printf date which basename dirname stat file du"
	systemPath       = "/usr/bin:/bin"
)

// everydayLines are judged unless a file of commands is given.
const everydayLines = `git status && git diff --stat
grep -rn "func main" --include='*.go' . | head -20
cd src && python3 -m pytest -x -q 2>&1 | tail -30
find . -name '*.py' -not -path './.git/*' | xargs grep -l TODO | sort
sed -n '120,180p' src/app.py
for f in a b c; do wc -l "$f"; done
ls -la 2>/dev/null || echo missing
make -j4 && ./run.sh > out.txt`

// openClawJudge answers each line of JSON with the nanoseconds that OpenClaw took over it.
const openClawJudge = `const [module, cwd, PATH, programs] = process.argv.slice(1), openclaw = await import(module)
const rules = {allowlist: programs.split(" ").map(pattern => ({pattern})), safeBins: openclaw.resolveSafeBins(), cwd, env: {PATH}}
for await (const line of (await import("node:readline")).createInterface({input: process.stdin})) {
  const params = {...rules, command: JSON.parse(line)}, began = process.hrtime.bigint()
  await openclaw.evaluateShellAllowlistWithAuthorization(params)
  console.log(String(process.hrtime.bigint() - began))
}`

// writeApprovals allows the everyday programs, behind more rules of every kind.
func writeApprovals(state string, more int) {
	var rules []arguments
	for i := range more {
		rules = append(rules, []arguments{
			{"pattern": fmt.Sprint("tool", i)},
			{"pattern": fmt.Sprintf("/opt/%d/**/bin/*", i)},
			{"pattern": fmt.Sprint("/usr/bin/tool", i), "argPattern": fmt.Sprint("^run ", i)},
			{"pattern": "/usr/bin/git", "argPattern": fmt.Sprintf("sha256:cwd-argv:v1:%064x", i), "source": "allow-always"},
		}[i%4])
	}
	for program := range strings.FieldsSeq(everydayPrograms) {
		rules = append(rules, arguments{"pattern": program})
	}
	check(os.MkdirAll(state, 0o700))
	file := arguments{"version": 1, "agents": arguments{"main": arguments{"allowlist": rules}}}
	check(os.WriteFile(filepath.Join(state, "exec-approvals.json"), must(json.Marshal(file)), 0o600))
}

// settleFiles outlasts the time in which Creel reads a new file again, rather than trust its date.
func settleFiles() { time.Sleep(3100 * time.Millisecond) }

func (r *rig) lines() []string {
	if r.commands == "" {
		return strings.Split(everydayLines, "\n")
	}
	var lines []string
	for line := range strings.Lines(string(must(os.ReadFile(r.commands)))) {
		var entry struct{ Command string }
		check(json.Unmarshal([]byte(line), &entry))
		lines = append(lines, entry.Command)
	}
	return lines
}

// inTurn returns the lines one after another, without end.
func inTurn(lines []string) func() string {
	at := -1
	return func() string {
		at++
		return lines[at%len(lines)]
	}
}

func decisions(r *rig) []*subject {
	dir, lines := r.project(1), r.lines()
	subjects := []*subject{r.openClaw(dir, inTurn(lines))}
	caller := creel.ThisProcess()
	caller.Dir, caller.Env["PATH"] = dir, systemPath
	var state statedir.Dir
	for _, more := range []int{0, 10_000} {
		state = must(statedir.Open(filepath.Join(r.dir, fmt.Sprint("rules", more))))
		writeApprovals(state.Own, more)
		// Like OpenClaw's function, it is handed its rules and its directory.
		host, next := policy.NewHost(config.Exec{}, must(config.LoadApprovals(state)).Agent("main")), inTurn(lines)
		subjects = append(subjects, &subject{name: fmt.Sprintf("Creel, with %d more rules", more), run: func() {
			host.Judge(&policy.Command{Line: next(), Dir: dir, Env: caller.Env, Writable: []string{dir}})
		}})
	}
	subjects[1].name, subjects[1].target = "Creel", 0.1
	runtime := must(creel.Open(creel.Options{StateDir: state.Own}))
	r.closers = append(r.closers, runtime.Close)
	session, next := runtime.SessionFor(caller, creel.Selection{}), inTurn(lines)
	settleFiles()
	return append(subjects, &subject{name: "the same, and looking for edits to its files", run: func() { must(session.Check(next(), "")) }})
}

func (r *rig) openClaw(dir string, next func() string) *subject {
	if r.openClawDir == "" {
		return &subject{name: "OpenClaw", missing: "-openclaw is not given"}
	}
	module := must(filepath.Abs(filepath.Join(r.openClawDir, "dist/plugin-sdk/infra-runtime.js")))
	node := in(dir, "node", "--input-type=module", "-e", openClawJudge, module, dir, systemPath, everydayPrograms)
	node.Env, node.Stderr = append(os.Environ(), "OPENCLAW_STATE_DIR="+filepath.Join(r.dir, "openclaw")), os.Stderr
	requests, times := must(node.StdinPipe()), bufio.NewReader(must(node.StdoutPipe()))
	check(node.Start())
	r.closers = append(r.closers, func() {
		requests.Close()
		check(node.Wait())
	})
	return &subject{name: "OpenClaw", timeItself: func() (elapsed time.Duration) {
		check(json.NewEncoder(requests).Encode(next()))
		must(fmt.Fscanln(times, &elapsed))
		return elapsed
	}}
}

func hostCalls(r *rig) []*subject {
	const line = "ls /dev/null"
	dir := r.project(1)
	writeApprovals(os.Getenv("CREEL_STATE_DIR"), 0)
	call := r.lineClient(dir)
	return []*subject{
		{name: "fork and exec of bash -c '" + line + "'", run: func() { execute(in(dir, shell, "-c", line)) }},
		{name: "exec in the sandbox", run: func() { call("exec", arguments{"command": line}) }},
		{name: "elevated exec, allowed by a rule", run: func() { call("exec", arguments{"command": line, "elevated": true}) }},
	}
}
