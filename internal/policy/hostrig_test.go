package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/testhost"
)

// rig is a host of its own: a working directory, and a PATH that has only stand-ins and
// links to the system's wrappers and filters.
type rig struct {
	t               testing.TB
	root, dir, bin  string
	exec            config.Exec
	rules           config.HostRules
	writable, state []string
}

func newRig(t testing.TB, allowed ...string) *rig {
	t.Helper()
	root := hostpath.Real(t.TempDir())
	r := &rig{t: t, root: root, dir: root + "/work", bin: root + "/bin"}
	r.rules.Allowlist = rulesOf(allowed...)
	testhost.Write(t, r.dir+"/sub/notes.txt", "")
	for name := range strings.FieldsSeq("git ls cat echo id rm make python3 node perl awk sed npm npx ln cp mv mkdir creel jq sudo") {
		r.program(r.bin+"/"+name, "\x7fELF")
	}
	for name := range strings.FieldsSeq("sh bash env timeout nice nohup xargs find head tail wc cut tr uniq sort grep") {
		path, err := exec.LookPath("/usr/bin/" + name)
		if err != nil {
			if path, err = exec.LookPath("/bin/" + name); err != nil {
				testhost.Lacks(t, "%s is not in /usr/bin or /bin", name)
			}
		}
		r.link(path, r.bin+"/"+name)
	}
	return r
}

// rulesOf reads "pattern" or "pattern argPattern".
func rulesOf(entries ...string) (rules []config.Rule) {
	for _, entry := range entries {
		pattern, args, _ := strings.Cut(entry, " ")
		rules = append(rules, config.Rule{Pattern: pattern, ArgPattern: args})
	}
	return rules
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) program(path, content string) {
	r.t.Helper()
	testhost.Write(r.t, path, content)
	r.must(os.Chmod(path, 0o755))
}

func (r *rig) link(target, path string) {
	r.t.Helper()
	r.must(os.MkdirAll(filepath.Dir(path), 0o755))
	r.must(os.Symlink(target, path))
}

func (r *rig) allowWrites(globs ...string) {
	for _, glob := range globs {
		r.rules.WritePaths = append(r.rules.WritePaths, setting{Value: glob})
	}
}

func (r *rig) host() *Host {
	rules := r.rules
	return NewHost(r.exec, &rules)
}

func (r *rig) command(line string) *Command {
	return &Command{
		Line: line, Dir: r.dir, Env: map[string]string{"PATH": r.bin, "HOME": r.root, "INHERITED": "word"},
		Writable: r.writable, State: r.state, Now: time.UnixMilli(1000),
	}
}

func (r *rig) judge(line string) *Decision { return r.host().Judge(r.command(line)) }

func (r *rig) want(verdict string, lines ...string) {
	r.t.Helper()
	host := r.host()
	for _, line := range lines {
		if d := host.Judge(r.command(line)); d.Verdict != verdict {
			r.t.Errorf("%q: got %s, want %s: %s", line, d.Verdict, verdict, d.Reason)
		}
	}
}

func (r *rig) offer(c *Command) *Offer {
	r.t.Helper()
	host := r.host()
	d := host.Judge(c)
	if d.Verdict != Ask {
		r.t.Fatalf("%q: got %s, want ask: %s", c.Text(), d.Verdict, d.Reason)
	}
	offer, err := host.Offer(c, d)
	r.must(err)
	return offer
}

// save answers "always" to a line.
func (r *rig) save(line string) *Offer {
	r.t.Helper()
	offer := r.offer(r.command(line))
	if !offer.Always {
		r.t.Fatalf("%q cannot be saved: %s", line, offer.Limit)
	}
	r.rules.Allowlist = slices.Concat(r.rules.Allowlist, offer.Rules)
	r.want(Allow, line)
	return offer
}

// process returns what a decision says to start.
func (r *rig) process(d *Decision) *exec.Cmd {
	cmd := exec.Command(d.Argv[0], d.Argv[1:]...)
	cmd.Dir, cmd.Env = r.dir, []string{"PWD=" + r.dir}
	for name, value := range d.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (r *rig) run(d *Decision) string {
	output, _ := r.process(d).CombinedOutput()
	return string(output)
}
