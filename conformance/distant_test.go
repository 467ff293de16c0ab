package conformance

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"

	"github.com/creel/creel/internal/testhost"
)

// This file has what the box does differently for a sandbox on another machine.

func (b *box) useSSH(server *testhost.SSH) {
	b.sshd, b.way = server, args{"mode": b.mode, "target": server.Target, "command": server.Command, "identityFile": server.IdentityFile, "knownHostsFile": server.KnownHostsFile}
	b.base = args{"agents": args{"defaults": args{"sandbox": args{"ssh": b.way}}}}
	b.configure("{}")
}

func (b *box) useOpenShell(generation string) {
	b.openShell = testhost.StartOpenShell(b, generation)
	b.way = args{"mode": b.mode, "command": b.openShell.Command}
	b.base = args{"plugins": args{"entries": args{"openshell": args{"enabled": true, "config": b.way}}}}
	b.configure("{}")
}

// configureWay sets keys of the backend's own block, and empties the rest of the config.
func (b *box) configureWay(keys args) {
	maps.Copy(b.way, keys)
	b.mode = b.way["mode"].(string)
	b.configure("{}")
}

func (b *box) workdir() string {
	if b.openShell != nil {
		return "/sandbox/workspace"
	}
	return "/workspace"
}

func (b *box) agentDir() string {
	if b.openShell != nil {
		return "/sandbox/agent"
	}
	return "/agent"
}

// hostPath is the file's path on the host, if the sandbox has it there too.
func (b *box) hostPath(name string) string {
	if b.openShell != nil {
		return filepath.Join(b.workdir(), name)
	}
	return b.path(name)
}

// unlessRemote picks what to expect, where it matters that remote mode shares nothing.
func (b *box) unlessRemote(shared, remote string) string {
	if b.mode == "remote" {
		return remote
	}
	return shared
}

// inside returns the box with the folder that its only sandbox works in as the workspace.
func (b *box) inside() *box {
	b.Helper()
	if b.mode == "" {
		return b
	}
	var record struct {
		Handle struct {
			Route   struct{ Sandbox string }
			Started struct{ Dir string }
			Folders []struct{ Name string }
		}
	}
	paths, _ := filepath.Glob(b.state + "/registry/*.json")
	if len(paths) != 1 || json.Unmarshal([]byte(b.get(paths[0])), &record) != nil {
		b.Fatalf("want one record, got %q", paths)
	}
	there, handle := *b, record.Handle
	if there.workspace = filepath.Join(handle.Started.Dir, handle.Folders[0].Name); handle.Route.Sandbox != "" {
		there.workspace = filepath.Join(b.openShell.Dir(handle.Route.Sandbox), "workspace")
	}
	return &there
}

// kept returns the box with the folder where the sandbox's work ends up as the workspace.
func (b *box) kept() *box {
	b.Helper()
	if b.mode == "remote" {
		return b.inside()
	}
	return b
}

// listing changes with any file of the user's in the workspace.
func (b *box) listing() string {
	var text strings.Builder
	_ = filepath.WalkDir(b.workspace, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == b.state {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintln(&text, path, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return err
	})
	return text.String()
}

// cannotChange expects no command to change what the line look prints on the host. Where files are
// mounted, each fails. A mirror says that it has undone it, or left a new file there, and in remote mode the copy is the sandbox's own.
func (b *box) cannotChange(look string, commands ...string) {
	b.Helper()
	before := b.host(look)
	for _, command := range commands {
		switch b.mode {
		case "":
			b.fails(command)
		case "mirror":
			if said := b.exec(command).Text(); !strings.Contains(said, "stay in the sandbox") {
				testhost.Contains(b, said, "put back")
				testhost.Equal(b, b.exec(look).Details["aggregated"], any(before))
			}
		default:
			b.sh(command)
		}
		testhost.Equal(b, b.host(look), before)
	}
}
