package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/creel/creel/internal/testhost/sshd"
)

// roundTrip is what the slow link adds.
const roundTrip = 40 * time.Millisecond

// farSide is an sshd of the benchmark's own, which the agents "remote" and "mirror" use in those modes.
type farSide struct {
	*rig
	*sshd.Server
	// fresh is an ssh command line that logs in, and shared one that uses a ControlMaster.
	fresh, shared []string
}

func overSSH(start func(string, ...string) (*sshd.Server, error), build func(*farSide) []*subject) func(*rig) []*subject {
	return func(r *rig) []*subject {
		for _, find := range []func() (string, error){sshd.Find, func() (string, error) { return exec.LookPath("rsync") }} {
			if _, err := find(); err != nil {
				return []*subject{{name: "ssh", missing: err.Error()}}
			}
		}
		dir := must(os.MkdirTemp(r.dir, "ssh"))
		s := &farSide{rig: r, Server: must(start(dir))}
		agents := arguments{}
		for _, mode := range []string{"remote", "mirror"} {
			agents[mode] = arguments{"sandbox": arguments{"backend": "ssh", "ssh": arguments{
				"mode": mode, "target": s.Target, "command": s.Command, "identityFile": s.IdentityFile, "knownHostsFile": s.KnownHostsFile,
			}}}
		}
		config := filepath.Join(os.Getenv("CREEL_STATE_DIR"), "creel.json")
		check(os.MkdirAll(filepath.Dir(config), 0o700))
		check(os.WriteFile(config, must(json.Marshal(arguments{"agents": arguments{"entries": agents}})), 0o600))
		s.fresh = []string{s.Command, "-p", strconv.Itoa(s.Port), "-l", s.User, "-i", s.IdentityFile, "-o", "UserKnownHostsFile=" + s.KnownHostsFile}
		// The peer does not pay for the script that leads to ssh.
		s.shared = []string{"ssh", "-F", os.DevNull, "-S", filepath.Join(dir, "master")}
		execute(exec.Command(s.fresh[0], append(s.fresh[1:], "-S", s.shared[4], "-MNf", "127.0.0.1")...))
		r.afterGroup = func() {
			execute(exec.Command("ssh", append(s.shared[1:], "-O", "exit", "127.0.0.1")...))
			s.Close()
			check(os.Remove(config))
			check(os.RemoveAll(dir))
		}
		return build(s)
	}
}

// goSource returns a workspace that holds Go's own source tree, that many times.
func (r *rig) goSource(copies int) string {
	dir := filepath.Join(r.dir, fmt.Sprint("go", copies))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	source := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))) + "/src"
	check(os.Mkdir(dir, 0o755))
	for i := range copies {
		execute(exec.Command("cp", "-R", "--no-preserve=mode", source+"/", filepath.Join(dir, fmt.Sprint("src", i))))
	}
	flushDisk()
	return dir
}

func (s *farSide) ssh(name string) *subject {
	return peer(name, s.dir, "ssh", append(s.shared[1:], "127.0.0.1", "true")...)
}

func (s *farSide) rsync(ssh []string, dir string) func() {
	return func() {
		execute(exec.Command("rsync", "-a", "-e", strings.Join(ssh, " "), dir+"/", "127.0.0.1:"+filepath.Join(s.Home, "rsync")))
	}
}

func (s *farSide) client(dir, mode string) caller {
	call := s.lineClient(dir, "--agent", mode)
	call("exec", arguments{"command": "true"})
	flushDisk()
	return call
}

func command(call caller, line string) func() {
	return func() { call("exec", arguments{"command": line}) }
}

// changeHere returns a step that gives a file other content.
func changeHere(path string) func() {
	version := 0
	return func() {
		version++
		check(os.WriteFile(path, []byte(text(4096, version)), 0o644))
	}
}

func warmSSH(s *farSide) []*subject {
	dir := s.goSource(1)
	subjects := []*subject{s.ssh("ssh with ControlMaster")}
	for _, mode := range []string{"remote", "mirror"} {
		call, version := s.client(dir, mode), 0
		subjects = append(subjects,
			&subject{name: mode + ": exec true over MCP", target: 0.25, run: command(call, "true")},
			&subject{name: mode + ": exec 'true;', which needs the shell", target: 0.25, run: command(call, "true;")},
			&subject{name: mode + ": read", run: func() { call("read", arguments{"path": "src0/go.mod"}) }},
			&subject{name: mode + ": write 4 KB", run: func() {
				version++
				call("write", arguments{"path": "written", "content": text(4096, version)})
			}},
			&subject{name: mode + ": creel run", run: func() { execute(s.creel(dir, "run", "--agent", mode, "--", shell, "-c", "true")) }},
		)
	}
	return subjects
}

func slowLink(s *farSide) []*subject {
	dir := s.project(100)
	subjects := []*subject{{name: "one round trip", run: func() { time.Sleep(roundTrip) }}, s.ssh("ssh with ControlMaster")}
	for _, mode := range []string{"remote", "mirror"} {
		call, version := s.client(dir, mode), 0
		call("write", arguments{"path": mode, "content": text(4096, 0)})
		next := func() (old, updated string) {
			version++
			return fmt.Sprintf("// version %06d", version-1), fmt.Sprintf("// version %06d", version)
		}
		for name, run := range map[string]func(){
			"exec":    command(call, "echo $RANDOM > out"),
			"process": func() { call("process", arguments{"action": "list"}) },
			"ls":      func() { call("ls", arguments{}) },
			"read":    func() { call("read", arguments{"path": mode}) },
			"write":   func() { call("write", arguments{"path": "written", "content": time.Now().String()}) },
			"edit": func() {
				old, updated := next()
				call("edit", arguments{"path": mode, "edits": []arguments{{"oldText": old, "newText": updated}}})
			},
			"apply_patch": func() {
				old, updated := next()
				call("apply_patch", arguments{"input": "*** Begin Patch\n*** Update File: " + mode + "\n@@\n-" + old + "\n+" + updated + "\n*** End Patch"})
			},
		} {
			subjects = append(subjects, &subject{name: mode + ": " + name, target: 1.5, prepare: changeHere(filepath.Join(dir, "here")), run: run})
		}
	}
	slices.SortFunc(subjects[2:], func(a, b *subject) int { return strings.Compare(a.name, b.name) })
	s.SetDelay(roundTrip)
	return subjects
}

func mirroredCalls(s *farSide) []*subject {
	sync := s.rsync(s.shared, s.goSource(1))
	sync()
	subjects := []*subject{{name: "rsync -a over ControlMaster, nothing changed", run: sync}}
	for _, copies := range []int{1, 10} {
		dir := s.goSource(copies)
		call, size := s.client(dir, "mirror"), fmt.Sprintf("%d times Go's source: ", copies)
		subjects = append(subjects,
			&subject{name: size + "nothing changed", target: 0.1, run: command(call, "true;")},
			&subject{name: size + "one file changed here", target: 0.1, prepare: changeHere(dir + "/src0/fmt/here"), run: command(call, "true;")},
			&subject{name: size + "one file changed there", target: 0.1, run: command(call, "echo $RANDOM > src0/fmt/there")},
		)
	}
	return subjects
}

// firstFill times the whole first call: a new sandbox, the copy and a command. Both sides log in, or neither does.
func firstFill(loggedIn bool) func(*farSide) []*subject {
	return func(s *farSide) []*subject {
		dir, ssh := s.goSource(1), s.fresh
		prepare := func() {
			if !loggedIn {
				execute(s.creel(s.dir, "gateway", "restart"))
			}
			flushDisk()
		}
		if loggedIn {
			ssh = s.shared
		}
		subjects := []*subject{{name: "rsync -a", prepare: flushDisk, run: s.rsync(ssh, dir), finish: func() { check(os.RemoveAll(filepath.Join(s.Home, "rsync"))) }}}
		for _, mode := range []string{"remote", "mirror"} {
			subjects = append(subjects, &subject{
				name: mode + ": creel run", target: 0.5, prepare: prepare, finish: s.reset,
				run: func() { execute(s.creel(dir, "run", "--agent", mode, "--", "true")) },
			})
		}
		return subjects
	}
}

// flushDisk keeps one sample's writes out of the next one's time.
func flushDisk() { execute(exec.Command("sync")) }
