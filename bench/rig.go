package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// rig is a creel program with a state directory and workspaces of its own.
type rig struct {
	options
	dir      string
	projects int
	closers  []func()
	// afterGroup, if set, ends what the sandboxes of this group needed.
	afterGroup func()
}

func newRig(o options) *rig {
	// Not under /tmp, which is often in memory and would flatter the file tools.
	r := &rig{dir: must(os.MkdirTemp("/var/tmp", "creel-bench-")), options: o}
	check(os.Setenv("CREEL_STATE_DIR", filepath.Join(r.dir, "state")))
	if r.program == "" {
		r.program = filepath.Join(r.dir, "creel")
		execute(exec.Command("go", "build", "-o", r.program, "github.com/creel/creel/cmd/creel"))
	}
	r.program = must(filepath.Abs(r.program))
	return r
}

// reset ends the clients and the sandboxes that have been made so far.
func (r *rig) reset() {
	for _, closer := range r.closers {
		closer()
	}
	r.closers = nil
	execute(r.creel(r.dir, "sandbox", "recreate", "--all", "--force"))
}

func (r *rig) endGroup() {
	if r.reset(); r.afterGroup != nil {
		r.afterGroup()
	}
	r.afterGroup = nil
}

func (r *rig) close() {
	defer os.RemoveAll(r.dir)
	r.endGroup()
	execute(r.creel(r.dir, "gateway", "stop"))
}

func (r *rig) creel(dir string, args ...string) *exec.Cmd { return in(dir, r.program, args...) }

func in(dir, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir = dir
	return command
}

// execute gives the command no pipes, so that a peer pays for nothing but itself.
func execute(command *exec.Cmd) {
	if err := command.Run(); err != nil {
		output, _ := in(command.Dir, command.Path, command.Args[1:]...).CombinedOutput()
		panic(fmt.Sprintf("%v: %v\n%s", command.Args, err, output))
	}
}

// project makes a git repository of that many files, ten to a folder.
func (r *rig) project(files int) string {
	r.projects++
	dir := filepath.Join(r.dir, fmt.Sprint("project", r.projects))
	for i := range files {
		folder := filepath.Join(dir, fmt.Sprint("d", i/300), fmt.Sprint("d", i/10))
		check(os.MkdirAll(folder, 0o755))
		check(os.WriteFile(filepath.Join(folder, fmt.Sprint("f", i)), nil, 0o644))
	}
	execute(in(dir, "git", "init"))
	return dir
}

// caller calls a tool over MCP, and fails unless the call succeeds.
type caller func(tool string, arguments map[string]any)

// lineClient speaks MCP with as little work of its own as a client can do.
func (r *rig) lineClient(dir string, flags ...string) caller {
	server := r.creel(dir, append([]string{"mcp"}, flags...)...)
	requests, responses := must(server.StdinPipe()), bufio.NewReaderSize(must(server.StdoutPipe()), 1<<20)
	check(server.Start())
	r.closers = append(r.closers, func() {
		requests.Close()
		check(server.Wait())
	})
	id := 0
	request := func(method string, params any) {
		id++
		check(json.NewEncoder(requests).Encode(map[string]any{"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
		response := must(responses.ReadSlice('\n'))
		if !bytes.Contains(response, []byte(`"result"`)) || bytes.Contains(response, []byte(`"isError":true`)) {
			panic(fmt.Sprintf("%s: %.500s", method, response))
		}
	}
	request("initialize", map[string]any{"protocolVersion": "2025-06-18", "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "bench", "version": "0"}})
	must(io.WriteString(requests, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"))
	request("tools/list", struct{}{})
	return func(tool string, arguments map[string]any) {
		request("tools/call", map[string]any{"name": tool, "arguments": arguments})
	}
}

// sdkClient is the official Go client, whose own work is in the time too.
func (r *rig) sdkClient(dir string) caller {
	ctx := context.Background()
	session := must(mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil).Connect(ctx, &mcp.CommandTransport{Command: r.creel(dir, "mcp")}, nil))
	r.closers = append(r.closers, func() { session.Close() })
	return func(tool string, arguments map[string]any) {
		if result := must(session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})); result.IsError {
			panic(fmt.Sprintf("%s: %v", tool, result.StructuredContent))
		}
	}
}
