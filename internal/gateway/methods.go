package gateway

import (
	"bytes"
	"errors"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/progress"
)

type method func(*connection, *request) (any, error)

func withParams[Params any](handle func(*connection, *request, Params) (any, error)) method {
	return func(c *connection, r *request) (any, error) {
		var params Params
		if len(r.Params) > 0 {
			// The frame's nesting has been checked, and its bytes are the request's own.
			if _, err := json.Parse(r.Params, &params, json.DontCopyRawMessage|json.DisallowUnknownFields); err != nil {
				return nil, fault.Input.Errorf("the parameters of %s are not understood: %w", r.Method, err).WithFix("docs/gateway.md lists them")
			}
		}
		return handle(c, r, params)
	}
}

var methods = sync.OnceValue(func() map[string]method {
	return map[string]method{
		MethodStatus: func(c *connection, _ *request) (any, error) { return c.server.status(), nil },
		MethodStop: withParams(func(c *connection, _ *request, params StopParams) (any, error) {
			return c.server.requestStop(params)
		}),
		MethodTools: withParams(func(c *connection, _ *request, selection creel.Selection) (any, error) {
			return c.session(selection).Tools()
		}),
		MethodInvoke: withParams(invoke),
		MethodExplain: withParams(func(c *connection, r *request, selection creel.Selection) (any, error) {
			return c.session(selection).Explain(r.ctx)
		}),
		MethodList: withParams(listSandboxes),
		MethodRecreate: withParams(func(c *connection, r *request, params RecreateParams) (any, error) {
			return params, c.server.runtime.Recreate(r.ctx, params.Names...)
		}),
		MethodPrune: withParams(prune),
		MethodStage: withParams(func(c *connection, r *request, params StageParams) (any, error) {
			return c.session(params.Selection).Stage(r.ctx, params.Name, bytes.NewReader(params.Content))
		}),
		MethodRun:     withParams(run),
		MethodControl: withParams(control),

		MethodPending:   func(c *connection, r *request) (any, error) { return c.server.runtime.Pending(r.ctx), nil },
		MethodSubscribe: subscribe,
		MethodResolve:   withParams(resolve),
		MethodAbstain: withParams(func(c *connection, r *request, params ResolveParams) (any, error) {
			return struct{}{}, c.server.runtime.Abstain(r.ctx, params.ID, params.Reason)
		}),
	}
})

func invoke(c *connection, r *request, params InvokeParams) (any, error) {
	result := c.session(params.Selection).Call(c.withApprover(r, params.Approver, params.ApprovalID), params.Name, params.Args)
	if err, _ := result.Details["error"].(error); params.Approver && errors.Is(err, creel.ErrStoppedWaiting) {
		return nil, err // so that the client resumes at the next gateway
	}
	return result, nil
}

func listSandboxes(c *connection, _ *request, filter creel.Filter) (any, error) {
	sandboxes, err := c.server.runtime.Sandboxes(c.caller, filter)
	listing := Listing{Sandboxes: sandboxes}
	if sandboxes != nil && err != nil {
		listing.Problem, err = err.Error(), nil
	}
	return listing, err
}

func prune(c *connection, r *request, options creel.PruneOptions) (any, error) {
	pruned, err := c.server.runtime.Prune(r.ctx, c.caller, options)
	pruning := Pruning{DryRun: options.DryRun, Sandboxes: pruned}
	if pruned != nil && err != nil {
		pruning.Problem, err = err.Error(), nil
	}
	return pruning, err
}

type eventWriter struct {
	frames    *frames
	id, event string
}

func (w eventWriter) Write(data []byte) (int, error) {
	return len(data), w.frames.write(outgoing{Type: "event", Event: w.event, ID: w.id}, data)
}

func run(c *connection, r *request, params RunParams) (any, error) {
	params.Stdout, params.Stderr = eventWriter{c.frames, r.ID, EventStdout}, eventWriter{c.frames, r.ID, EventStderr}
	ctx := progress.With(c.withApprover(r, params.Approver, params.ApprovalID), func(step string) {
		_, _ = eventWriter{c.frames, r.ID, EventProgress}.Write([]byte(step)) // a lost client ends r.ctx
	})
	process, err := c.session(params.Selection).Start(ctx, params.Command)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	r.process = process
	c.mu.Unlock()
	_, _ = eventWriter{c.frames, r.ID, EventStarted}.Write(nil) // a lost client ends r.ctx
	return process.Wait()
}

func control(c *connection, r *request, params ControlParams) (any, error) {
	var process *creel.Process
	c.mu.Lock()
	if run := c.inFlight[params.Run]; run != nil {
		process = run.process
	}
	c.mu.Unlock()
	if process == nil {
		return nil, fault.Input.Errorf("request %q is not a running command", params.Run).WithFix("wait for its %s event", EventStarted)
	}
	_, err := process.Write(r.attached)
	if err == nil && params.EOF {
		err = process.CloseInput()
	}
	if err == nil && params.Resize != nil {
		err = process.Resize(*params.Resize)
	}
	if err == nil && params.Signal != "" {
		err = process.Signal(params.Signal)
	}
	return struct{}{}, err
}
