package creel

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"sync/atomic"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/tool"
)

// Selection says whose tools run, and on what. Every field may be empty.
type Selection struct {
	// Workspace is the project's folder: else the agent's configured one, else the
	// caller's directory.
	Workspace string `json:"workspace,omitempty"`
	// Agent picks the agent's settings: else the session key's agent, else the default.
	Agent string `json:"agentId,omitempty"`
	// Session is the session's key, agent:<id>:main by default.
	Session string `json:"sessionKey,omitempty"`
	// Backend overrides sandbox.backend.
	Backend string `json:"backend,omitempty"`
}

// Caller is the process on whose behalf a session works. Its environment is used
// to find toolchains and to fill in the config; it does not enter the sandbox.
type Caller struct {
	Dir   string            `json:"cwd"`
	Env   map[string]string `json:"env"`
	Umask int               `json:"umask"`
}

// ThisProcess describes the running program as a [Caller].
func ThisProcess() Caller {
	dir, _ := os.Getwd() // if it is gone, a session that needs it says so
	caller := Caller{Dir: dir, Env: map[string]string{}, Umask: umask()}
	for _, entry := range os.Environ() {
		if name, value, found := strings.Cut(entry, "="); found {
			caller.Env[name] = value
		}
	}
	return caller
}

// Session calls tools for one agent on one workspace. It is safe for concurrent
// use, and needs no closing.
type Session struct {
	runtime   *Runtime
	selection Selection
	caller    Caller
	latest    atomic.Pointer[resolution]
}

// Session returns a session for this process. A selection that is wrong is
// reported by the session's first use.
func (r *Runtime) Session(selection Selection) *Session {
	return r.SessionFor(ThisProcess(), selection)
}

// SessionFor is [Runtime.Session] on behalf of another process.
func (r *Runtime) SessionFor(caller Caller, selection Selection) *Session {
	return &Session{runtime: r, selection: selection, caller: caller}
}

// Result is a tool's answer: content for a model, details for a program.
type Result = tool.Result

// Tool describes a tool to a model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
	ReadOnly    bool            `json:"readOnly"`
}

// Tools lists the tools that policy allows in this session.
func (s *Session) Tools() ([]Tool, error) {
	r, err := s.resolve()
	if err != nil {
		return nil, err
	}
	tools := []Tool{}
	for _, definition := range tool.All() {
		if r.verdicts[definition.Name].Allowed {
			tools = append(tools, Tool{definition.Name, definition.Description, definition.Schema(), definition.ReadOnly})
		}
	}
	return tools, nil
}

// Call runs a tool with its arguments, a JSON object. A failure is a result too,
// with IsError set and an [*Error] as Details["error"]. Ending ctx ends whatever
// the call has started.
func (s *Session) Call(ctx context.Context, name string, arguments []byte) *Result {
	result, notices, err := s.call(ctx, name, arguments)
	if err != nil {
		result = tool.Failure(name, err)
	}
	result.AddNotices(notices)
	return result
}

func (s *Session) call(ctx context.Context, name string, arguments []byte) (*Result, []string, error) {
	definition, err := tool.Find(name)
	if err != nil {
		return nil, nil, err
	}
	r, err := s.admit(name)
	if err != nil {
		return nil, nil, err
	}
	call, err := definition.Parse(arguments)
	if err != nil {
		return nil, nil, err
	}
	acquire := s.runtime.sandboxes.Acquire
	switch call := call.(type) {
	case *tool.Exec:
		if err := r.checkHost(call.Host, call.Elevated); err != nil {
			return nil, nil, err
		}
	case *tool.Process:
	}
	lease, err := acquire(ctx, r.want)
	if err != nil {
		return nil, nil, err
	}
	result, err := call.Run(ctx, s.target(r, lease))
	return result, lease.Release(), err
}

// admit applies policy, which comes before any sandbox.
func (s *Session) admit(toolName string) (*resolution, error) {
	r, err := s.resolve()
	if err != nil {
		return nil, err
	}
	if err := r.verdicts[toolName].Err(); err != nil {
		return nil, err
	}
	return r, r.checkSandboxed()
}

func (r *resolution) checkSandboxed() error {
	if r.sandboxed {
		return nil
	}
	mode := r.agent.Sandbox.Mode
	return fault.Policy.Errorf("session %s is not sandboxed, because the mode is %q (%s), and this build runs nothing on the host", r.key, mode.Value, mode.Source).
		WithFix("run `creel config set %s all`", mode.ChangeWith)
}

// checkHost refuses a command that is meant for anywhere but the sandbox.
func (r *resolution) checkHost(asked string, elevated bool) error {
	onHost := func(host string) bool { return host == "gateway" || host == "node" }
	switch host := r.agent.Tools.Exec.Host; {
	case !onHost(asked) && asked != "" && asked != "auto" && asked != "sandbox":
		return fault.Input.Errorf("%q is not a kind of host", asked).WithFix("use auto, sandbox, gateway or node")
	case elevated || onHost(asked):
		return fault.Policy.Errorf("the command asks to run outside the sandbox, and this build runs nothing on a host").
			WithFix("leave out host and elevated")
	case onHost(host.Value) && asked != "sandbox":
		return fault.Policy.Errorf("commands go to the %s (%s), and this build runs nothing on a host", host.Value, host.Source).
			WithFix("run `creel config set %s sandbox`", host.ChangeWith)
	}
	return nil
}
