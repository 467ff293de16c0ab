// Package tool holds the tools that an agent calls: their parameters, what each
// asks of a guest, and the words in which it answers. It is the same for every
// backend and every door.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/spelling"
	"github.com/creel/creel/internal/wire"
)

// Definition describes a tool.
type Definition struct {
	Name        string
	Description string
	// Writes marks the file tools that a read-only workspace turns off.
	Writes bool
	// ReadOnly says that the tool changes nothing.
	ReadOnly bool

	new func() Call
}

// All lists the tools.
func All() []Definition {
	return []Definition{
		{Name: "exec", Description: execDescription, new: func() Call { return new(Exec) }},
		{Name: "process", Description: processDescription, new: func() Call { return new(Process) }},
		{Name: "read", Description: readDescription, ReadOnly: true, new: func() Call { return new(read) }},
		{Name: "write", Description: writeDescription, Writes: true, new: func() Call { return new(write) }},
		{Name: "edit", Description: editDescription, Writes: true, new: func() Call { return new(edit) }},
		{Name: "apply_patch", Description: patchDescription, Writes: true, new: func() Call { return new(applyPatch) }},
		{Name: "ls", Description: listDescription, ReadOnly: true, new: func() Call { return new(list) }},
	}
}

// Find returns the tool with that name.
func Find(name string) (Definition, error) {
	all := All()
	if i := slices.IndexFunc(all, func(d Definition) bool { return d.Name == name }); i >= 0 {
		return all[i], nil
	}
	var names []string
	for _, d := range all {
		names = append(names, d.Name)
	}
	return Definition{}, fault.Input.Errorf("there is no tool %q", name).WithFix("%s", spelling.Advice(name, names))
}

// Schema is the JSON Schema of the tool's parameters.
func (d Definition) Schema() json.RawMessage {
	text, _ := json.Marshal(objectSchema(reflect.TypeOf(d.new()).Elem())) // plain data cannot fail
	return text
}

// Parse checks a call's arguments, before any sandbox is started for it.
func (d Definition) Parse(arguments []byte) (Call, error) {
	call := d.new()
	if err := decodeArguments(d.Name, arguments, call); err != nil {
		return nil, err
	}
	if checked, ok := call.(interface{ check() error }); ok {
		return call, checked.check()
	}
	return call, nil
}

// Call is a tool with its arguments.
type Call interface {
	Run(context.Context, *Target) (*Result, error)
}

// Target is where a call runs, and the settings that bear on it.
type Target struct {
	Guest *wire.Client
	Paths wire.Paths
	// Workspace lists the places at which the sandbox shows the workspace.
	Workspace []string
	// OnHost says that no sandbox confines the call.
	OnHost bool
	// Owner is whose jobs the call sees.
	Owner string
	Tools *config.Tools
	// CanPoll says that the process tool is allowed, so that exec may return early.
	CanPoll bool
	// Env returns the variables of a command, with the call's own on top.
	Env func(ctx context.Context, overrides map[string]string) (map[string]string, error)
	// Saw must be told how each call that starts or asks about a job ended.
	Saw func(wire.Job, error)
}

// Result is a tool's answer. Its text alone is enough for a model to act on.
type Result struct {
	Content []Content      `json:"content"`
	Details map[string]any `json:"details"`
	IsError bool           `json:"isError"`
}

// Content is text, or an image.
type Content struct {
	Type     string  `json:"type"`
	Text     *string `json:"text,omitempty"`
	Data     []byte  `json:"data,omitempty"`
	MIMEType string  `json:"mimeType,omitempty"`
}

func textResult(text string, details map[string]any) *Result {
	result := &Result{Details: details}
	result.addText(text)
	return result
}

func (r *Result) addText(text string) {
	r.Content = append(r.Content, Content{Type: "text", Text: &text})
}

// Text joins the result's pieces of text.
func (r *Result) Text() string {
	var pieces []string
	for _, content := range r.Content {
		if content.Text != nil {
			pieces = append(pieces, *content.Text)
		}
	}
	return strings.Join(pieces, "\n")
}

// Failure is the result of a call to the named tool that went wrong.
func Failure(name string, err error) *Result {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		err = fault.Limit.Errorf("the caller stopped waiting (%w), and whatever the call had started was ended", err).
			WithFix("check what it did before repeating it")
	}
	failure := fault.From(err)
	result := textResult(failure.Error(), map[string]any{"error": failure})
	result.IsError = true
	if name == "exec" || name == "process" {
		result.Details["status"] = statusFailed
		if failure.Kind == fault.Policy {
			result.Details["status"] = statusDenied
		}
	}
	return result
}

// AddNotices appends what Creel itself has to tell the user.
func (r *Result) AddNotices(notices []string) {
	if len(notices) > 0 {
		r.Details["notices"] = notices
		r.addText("[Creel, for the user] " + strings.Join(notices, "\n"))
	}
}
