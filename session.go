package creel

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync/atomic"

	"github.com/creel/creel/internal/sandbox"
	"github.com/creel/creel/internal/tool"
	"github.com/creel/creel/internal/wire"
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

// Caller is the process on whose behalf a session works. Its environment finds
// toolchains, fills in the config and is that of commands on the host; it does not
// enter the sandbox.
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
// the call has started. See [WithApprover] for a command that needs approval.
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
	var result *Result
	switch call := call.(type) {
	case *tool.Exec:
		if id := approverOf(ctx).Resume; id != "" {
			result, err = s.resumeExec(ctx, r, id, call)
			return result, nil, err
		}
		way, err := s.route(r, call.Command, call.Host, call.Elevated)
		if err == nil && !way.OnHost {
			return s.inSandbox(ctx, r, call, nil)
		} else if err == nil {
			result, err = s.execOnHost(ctx, r, way, call)
		}
		return result, nil, err
	case *tool.Process:
		return s.process(ctx, r, call)
	}
	return s.onFiles(ctx, r, call)
}

// onFiles runs a call that works on files in the sandbox, or for a session without one, on the host.
func (s *Session) onFiles(ctx context.Context, r *resolution, call tool.Call) (*Result, []string, error) {
	if r.sandboxed {
		return s.inSandbox(ctx, r, call, nil)
	}
	lease, err := s.runtime.sandboxes.Acquire(ctx, r.hostWant)
	if err != nil {
		return nil, nil, err
	}
	defer lease.Release()
	target := s.hostTarget(r)
	target.Guest, target.Paths.Never = lease.Guest, r.hidden
	target.Paths.Protect = append([]string{"**/.git"}, r.agent.Sandbox.Protect.Value...)
	result, err := call.Run(ctx, target)
	return result, nil, err
}

// inSandbox acquires the session's sandbox, unless it is given a lease of it.
func (s *Session) inSandbox(ctx context.Context, r *resolution, call tool.Call, lease *sandbox.Lease) (result *Result, notices []string, err error) {
	for tries := 1; ; lease, tries = nil, tries+1 {
		if lease == nil {
			if lease, err = s.runtime.sandboxes.Acquire(ctx, r.want); err != nil {
				return nil, notices, err
			}
		}
		result, err = call.Run(ctx, s.target(r, lease))
		if notices = append(notices, lease.Release()...); !mayRepeat(err, tries) {
			return result, notices, s.runtime.explainLoss(err)
		}
	}
}

// mayRepeat is true, once, of a call that is known not to have reached its guest.
func mayRepeat(err error, tries int) bool { return tries == 1 && errors.Is(err, wire.ErrTurnedAway) }

// admit applies tool policy, which comes before any sandbox.
func (s *Session) admit(toolName string) (*resolution, error) {
	r, err := s.resolve()
	if err != nil {
		return nil, err
	}
	return r, s.noteDenial(r, "(the "+toolName+" tool)", r.verdicts[toolName].Err())
}
