// Package mcp serves a session's tools over the Model Context Protocol. It is a
// client of the gateway, and decides nothing itself.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/gateway"
	"github.com/creel/creel/internal/tool"
)

const instructions = "These tools work in a sandbox that holds the user's project; relative paths start at its top. " +
	"(If that folder is empty, the user has given you a private one, and the project is read-only at /agent or not shared.) " +
	"The programs of the user's system, or of a container image, are there, usually read-only. Unless the user has allowed it there is no network but the sandbox's own localhost. " +
	"Git's hooks and config, and files that the user's editor runs, are read-only. Pass on to the user any notice that Creel marks as theirs."

type server struct {
	gateway   *gateway.Client
	selection creel.Selection
	// waiting holds, by the id of its request, each call that the client has been asked to approve.
	waiting sync.Map
}

// Serve answers one client on in and out, until in or ctx ends.
func Serve(ctx context.Context, client *gateway.Client, selection creel.Selection, in io.ReadCloser, out io.WriteCloser) error {
	s := &server{gateway: client, selection: selection}
	mcp := sdk.NewServer(&sdk.Implementation{Name: "creel", Title: "Creel", Version: gateway.Version()}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	mcp.AddReceivingMiddleware(s.intercept)
	for _, definition := range tool.All() {
		mcp.AddTool(&sdk.Tool{
			Name: definition.Name, Description: definition.Description, InputSchema: definition.Schema(),
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: definition.ReadOnly},
		}, s.call)
	}
	err := mcp.Run(ctx, &sdk.IOTransport{Reader: in, Writer: out, MaxLineLength: gateway.MaxFrameBytes})
	if errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// intercept takes from each listing the tools that policy denies at that moment.
func (s *server) intercept(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, request)
		listing, ok := result.(*sdk.ListToolsResult)
		if !ok || err != nil {
			return result, err
		}
		var allowed []creel.Tool
		if err := s.gateway.Call(ctx, gateway.MethodTools, s.selection, &allowed); err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
		listing.Tools = slices.DeleteFunc(listing.Tools, func(listed *sdk.Tool) bool {
			return !slices.ContainsFunc(allowed, func(t creel.Tool) bool { return t.Name == listed.Name })
		})
		return listing, nil
	}
}

func (s *server) call(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	params := gateway.InvokeParams{Selection: s.selection, Name: request.Params.Name, Args: request.Params.Arguments}
	if params.Name == "exec" && canElicit(request) {
		return s.callAndAsk(ctx, request, params), nil
	}
	return s.invoke(ctx, params, nil), nil
}

// invoke gives tell, if there is one, the call's request for approval. Such a call then
// lasts through a restart of the gateway, since its question is still before the user.
func (s *server) invoke(ctx context.Context, params gateway.InvokeParams, tell func(creel.Approval)) *sdk.CallToolResult {
	var result struct {
		creel.Result
		Details json.RawMessage `json:"details"`
	}
	onEvent := gateway.OnApproval(func(approval creel.Approval) {
		if tell != nil && params.ApprovalID == "" {
			params.ApprovalID = approval.ID
			tell(approval)
		}
	})
	var err error
	for again := true; again; again = params.ApprovalID != "" && errors.Is(err, gateway.ErrWentAway) && ctx.Err() == nil {
		err = s.gateway.Stream(ctx, gateway.MethodInvoke, &params, &result, onEvent)
	}
	if err != nil {
		return failed(params.Name, err)
	}
	return convert(&result.Result, result.Details)
}

func failed(name string, err error) *sdk.CallToolResult {
	failure := tool.Failure(name, err)
	return convert(failure, failure.Details)
}

func convert(result *creel.Result, details any) *sdk.CallToolResult {
	converted := &sdk.CallToolResult{StructuredContent: details, IsError: result.IsError}
	for _, content := range result.Content {
		if content.Text != nil {
			converted.Content = append(converted.Content, &sdk.TextContent{Text: *content.Text})
		} else {
			converted.Content = append(converted.Content, &sdk.ImageContent{Data: content.Data, MIMEType: content.MIMEType})
		}
	}
	return converted
}
