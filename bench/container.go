package main

import (
	"os/exec"
	"strings"

	"github.com/creel/creel/internal/image"
)

func lacksEngine(kind string) []*subject {
	if exec.Command(kind, "image", "inspect", image.Default).Run() != nil {
		return []*subject{{name: kind, missing: "it does not answer, or lacks the image " + image.Default}}
	}
	return nil
}

// plainRun is a container with the defaults that a sandbox has, and its workspace.
func plainRun(dir string, flags ...string) []string {
	return append(append([]string{"run", "--rm", "--network", "none", "--read-only", "--cap-drop", "ALL", "--security-opt", "no-new-privileges",
		"--stop-signal", "SIGKILL", "--volume", dir + ":/workspace"}, flags...), image.Default)
}

func warmContainer(kind string) func(*rig) []*subject {
	return func(r *rig) []*subject {
		if missing := lacksEngine(kind); missing != nil {
			return missing
		}
		dir := r.project(100)
		id := strings.TrimSpace(string(must(exec.Command(kind, append(plainRun(dir, "--detach"), "sleep", "3600")...).Output())))
		r.closers = append(r.closers, func() { execute(exec.Command(kind, "rm", "--force", id)) })
		call := r.lineClient(dir, "--backend", kind)
		return []*subject{
			peer(kind+" exec", dir, kind, "exec", id, shell, "-c", "true"),
			{name: "exec true over MCP", target: 0.04, run: func() { call("exec", arguments{"command": "true"}) }},
			{name: "exec 'true;', which needs the shell", target: 0.04, run: func() { call("exec", arguments{"command": "true;"}) }},
			{name: "creel run", run: func() { execute(r.creel(dir, "run", "--backend", kind, "--", shell, "-c", "true")) }},
		}
	}
}

func newContainer(kind string) func(*rig) []*subject {
	return func(r *rig) []*subject {
		if missing := lacksEngine(kind); missing != nil {
			return missing
		}
		small, large := r.project(100), r.project(11_000)
		run := func() { execute(r.creel(small, "run", "--backend", kind, "--", shell, "-c", "true")) }
		plain := peer(kind+" run --rm, no network", small, kind, append(plainRun(small), shell, "-c", "true")...)
		plain.prepare = settle
		return []*subject{
			plain,
			firstCall(r, "exec over MCP, 100 files", small, 1, "--backend", kind),
			{name: "creel run, 100 files", target: 1, prepare: settle, finish: r.reset, run: run},
			firstCall(r, "exec over MCP, 11,000 files", large, 0, "--backend", kind),
			{name: "creel run, no gateway", finish: r.reset, run: run, prepare: func() {
				execute(r.creel(small, "gateway", "stop"))
				settle()
			}},
		}
	}
}

// containerFiles times one round of the file tools on each backend.
func containerFiles(r *rig) []*subject {
	var subjects []*subject
	for _, kind := range []string{"native", "docker", "podman"} {
		s := &subject{name: "read, write, edit and patch 4 KB on " + kind}
		if subjects = append(subjects, s); kind != "native" {
			if missing := lacksEngine(kind); missing != nil {
				s.missing = missing[0].missing
				continue
			}
			s.target = 2
		}
		call, content := r.lineClient(r.project(100), "--backend", kind), text(4096, 0)
		s.run = func() {
			call("write", arguments{"path": "file", "content": content})
			call("read", arguments{"path": "file"})
			call("edit", arguments{"path": "file", "edits": []arguments{{"oldText": "version 000000", "newText": "version 000001"}}})
			call("apply_patch", arguments{"input": "*** Begin Patch\n*** Update File: file\n@@\n-// version 000001\n+// version 000002\n*** End Patch"})
		}
	}
	return subjects
}
