package mcp

import (
	"context"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/gateway"
)

const (
	// From this version of MCP, a server asks by returning the question, and the client
	// sends the call again with the answer.
	askByResult = "2026-07-28"

	inputName    = "approval"
	allowForHour = "allow-for-1h"
	approverName = "the MCP client's user"
)

func canElicit(request *sdk.CallToolRequest) bool {
	capabilities := request.ClientCapabilities()
	return capabilities != nil && capabilities.Elicitation != nil && (capabilities.Elicitation.Form != nil || capabilities.Elicitation.URL == nil)
}

// waitingCall is a call of exec at the gateway, which may outlast one MCP request.
type waitingCall struct {
	result chan *sdk.CallToolResult
	cancel context.CancelFunc
}

func (w *waitingCall) finish(ctx context.Context) *sdk.CallToolResult {
	defer w.cancel()
	defer context.AfterFunc(ctx, w.cancel)()
	return <-w.result
}

// callAndAsk is exec for a client that can put a question to its user.
func (s *server) callAndAsk(ctx context.Context, request *sdk.CallToolRequest, params gateway.InvokeParams) *sdk.CallToolResult {
	if id := request.Params.RequestState; id != "" {
		waiting, found := s.waiting.LoadAndDelete(id)
		if !found {
			return failed(params.Name, fault.Input.Errorf("this server is not waiting for an answer to request %.80q", id).
				WithFix("process with that sessionId says what became of it"))
		}
		response, _ := request.Params.InputResponses[inputName].(*sdk.ElicitResult)
		s.answer(ctx, id, response)
		return waiting.(*waitingCall).finish(ctx)
	}

	callCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	waiting := &waitingCall{result: make(chan *sdk.CallToolResult, 1), cancel: cancel}
	requested := make(chan creel.Approval, 1)
	params.Approver = true
	go func() {
		defer close(requested)
		waiting.result <- s.invoke(callCtx, params, func(approval creel.Approval) { requested <- approval })
	}()
	var approval creel.Approval
	select {
	case approval = <-requested:
	case <-ctx.Done():
	}
	switch initialized := request.Session.InitializeParams(); {
	case approval.ID == "":
	case initialized == nil || initialized.ProtocolVersion >= askByResult:
		s.waiting.Store(approval.ID, waiting)
		time.AfterFunc(time.Until(time.UnixMilli(approval.ExpiresAt))+time.Hour, func() { s.waiting.Delete(approval.ID) })
		return &sdk.CallToolResult{RequestState: approval.ID, InputRequests: sdk.InputRequestMap{inputName: question(&approval)}}
	default:
		// The question is taken back when the call ends, as it does after another's answer.
		asking, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			if response, _ := request.Session.Elicit(asking, question(&approval)); asking.Err() == nil {
				s.answer(ctx, approval.ID, response)
			}
		}()
	}
	return waiting.finish(ctx)
}

func question(approval *creel.Approval) *sdk.ElicitParams {
	decisions := slices.Clone(approval.Request.Decisions)
	if approval.Request.CanGrant() {
		decisions = slices.Insert(decisions, 1, allowForHour)
	}
	return &sdk.ElicitParams{Message: approval.Prompt(false), RequestedSchema: map[string]any{
		"type": "object", "required": []string{"decision"},
		"properties": map[string]any{
			"decision": map[string]any{"type": "string", "title": "Run it on the host?", "enum": decisions},
			"reason":   map[string]any{"type": "string", "title": "If not, why (the agent sees this)"},
		},
	}}
}

// answer passes on the user's response. Only a decision that was chosen allows anything.
func (s *server) answer(ctx context.Context, id string, response *sdk.ElicitResult) {
	params := gateway.ResolveParams{ID: id, Answer: creel.Answer{By: approverName}}
	switch {
	case response == nil:
	case response.Action == "decline":
		params.Decision = creel.Deny
	case response.Action == "accept":
		params.Decision, _ = response.Content["decision"].(string)
		params.Reason, _ = response.Content["reason"].(string)
	}
	if params.Decision == allowForHour {
		params.Decision, params.For = creel.AllowAlways, time.Hour.Milliseconds()
	}
	_ = s.gateway.Answer(ctx, params) // the call's own result says how the request ended
}
