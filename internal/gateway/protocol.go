// Package gateway is the resident process that owns a state directory's sandboxes,
// and the client through which the CLI and the MCP server reach it.
//
// They speak the frames of OpenClaw's gateway protocol 4, one JSON object a line,
// over a unix socket. A frame with a "bytes" field is followed by that many raw
// bytes, which is how a command's streams travel.
package gateway

import (
	"encoding/json"
	"time"

	"github.com/creel/creel"
)

const protocolVersion = 4

// The methods.
const (
	methodConnect = "connect"
	methodCancel  = "request.cancel"

	MethodStatus   = "gateway.status"
	MethodStop     = "gateway.stop"
	MethodTools    = "tools.list"
	MethodInvoke   = "tools.invoke"
	MethodExplain  = "sandbox.explain"
	MethodList     = "sandbox.list"
	MethodRecreate = "sandbox.recreate"
	MethodPrune    = "sandbox.prune"
	MethodStage    = "sandbox.stage"
	MethodRun      = "run.start"
	MethodControl  = "run.control"

	MethodPending   = "exec.approval.list"
	MethodSubscribe = "exec.approval.subscribe"
	MethodResolve   = "exec.approval.resolve"
	MethodAbstain   = "exec.approval.abstain"
)

// The events. Those about one call carry the id of its request.
const (
	eventChallenge = "connect.challenge"

	EventProgress = "run.progress"
	EventStarted  = "run.started"
	EventStdout   = "run.stdout"
	EventStderr   = "run.stderr"

	EventRequested = "exec.approval.requested"
	EventResolved  = "exec.approval.resolved"
)

type connectParams struct {
	MinProtocol int `json:"minProtocol"`
	MaxProtocol int `json:"maxProtocol"`
	Client      struct {
		ID       string `json:"id"`
		Version  string `json:"version"`
		Platform string `json:"platform"`
		Mode     string `json:"mode"`
	} `json:"client"`
	Role string `json:"role"`
	// Caller makes it not matter which shell started the gateway.
	Caller creel.Caller `json:"caller"`
}

type hello struct {
	Type     string `json:"type"`
	Protocol int    `json:"protocol"`
	Server   struct {
		Version string `json:"version"`
		ConnID  string `json:"connId"`
		Build   string `json:"build"`
	} `json:"server"`
	Features struct {
		Methods []string `json:"methods"`
		Events  []string `json:"events"`
	} `json:"features"`
	Auth struct {
		Role string `json:"role"`
	} `json:"auth"`
	Policy struct {
		MaxPayload int `json:"maxPayload"`
	} `json:"policy"`
}

type cancelParams struct {
	ID string `json:"id"`
}

// Status is the payload of MethodStatus and MethodStop.
type Status struct {
	Running  bool   `json:"running"`
	StateDir string `json:"stateDir"`
	PID      int    `json:"pid,omitempty"`
	Version  string `json:"version,omitempty"`
	Socket   string `json:"socket,omitempty"`
	// OnDemand says that a call started the gateway, and that it exits when idle.
	OnDemand      bool      `json:"onDemand,omitempty"`
	StartedAt     time.Time `json:"startedAt,omitzero"`
	Calls         int       `json:"calls"`
	BusySandboxes int       `json:"busySandboxes"`
}

// StopParams are the parameters of MethodStop. Every build must understand them.
type StopParams struct {
	// IfIdle refuses if a call is in flight, or if somebody started the gateway by hand.
	IfIdle bool `json:"ifIdle,omitempty"`
}

// InvokeParams are the parameters of MethodInvoke, whose payload is a creel.Result.
type InvokeParams struct {
	creel.Selection
	Name string          `json:"name"`
	Args json.RawMessage `json:"args,omitempty"`
	// Approver says that the client will answer the call's EventRequested, or abstain.
	Approver bool `json:"approver,omitempty"`
	// ApprovalID resumes the wait for a request that this call made of an earlier gateway.
	ApprovalID string `json:"approvalId,omitempty"`
}

// Listing is the payload of MethodList, whose parameters are a creel.Filter.
type Listing struct {
	Sandboxes []creel.Sandbox `json:"sandboxes"`
	// Problem says that some sandboxes could not be listed.
	Problem string `json:"problem,omitempty"`
}

// RecreateParams are the parameters and the payload of MethodRecreate.
type RecreateParams struct {
	Names []string `json:"names"`
}

// Pruning is the payload of MethodPrune, whose parameters are creel.PruneOptions.
type Pruning struct {
	DryRun    bool           `json:"dryRun"`
	Sandboxes []creel.Pruned `json:"sandboxes"`
	// Problem says that some sandboxes could not be looked at.
	Problem string `json:"problem,omitempty"`
}

// StageParams are the parameters of MethodStage, whose payload is a creel.Staged.
type StageParams struct {
	creel.Selection
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

// RunParams are the parameters of MethodRun, whose payload is a creel.Exit.
type RunParams struct {
	creel.Selection
	creel.Command
	Approver bool `json:"approver,omitempty"` // as in InvokeParams
	// ApprovalID resumes the wait for a request that this run made of an earlier gateway.
	ApprovalID string `json:"approvalId,omitempty"`
}

// ResolveParams are the parameters of MethodResolve, and with a reason but no decision,
// of MethodAbstain.
type ResolveParams struct {
	ID string `json:"id"`
	creel.Answer
}

// Resolution is the payload of MethodResolve.
type Resolution struct {
	// Applied is false if the request had this answer already.
	Applied  bool           `json:"applied"`
	Approval creel.Approval `json:"approval"`
}

// ControlParams are the parameters of MethodControl, whose bytes are input for the
// command. The response comes when the command has taken them.
type ControlParams struct {
	Run    string            `json:"run"` // the id of the MethodRun request
	EOF    bool              `json:"eof,omitempty"`
	Signal string            `json:"signal,omitempty"`
	Resize *creel.WindowSize `json:"resize,omitempty"`
}
