package tool

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/wire"
)

const (
	readDescription  = "Read a file in the sandbox. Text comes back as it is, a page at a time; PNG, JPEG, GIF and WebP come back as images."
	writeDescription = "Create a file, with its folders, or replace its content. To change part of a file, use edit."
	editDescription  = "Replace text in a file. Each oldText must stand in exactly one place in the file as it is now; all edits apply or none does."
	patchDescription = "Add, change, move and delete files with one patch, which applies whole or not at all. Give a unified diff, or:\n" +
		"*** Begin Patch\n*** Add File: path\n+line\n*** Update File: path\n@@ a line above the change\n context\n-old\n+new\n*** Delete File: path\n*** End Patch"
	listDescription = "List a folder in the sandbox, sorted by name. Folders end in /."

	defaultEntries = 500
)

// paths confines a file operation to the workspace if one of the settings says so.
func (t *Target) paths(settings ...config.Setting[bool]) wire.Paths {
	paths := t.Paths
	for _, setting := range append(settings, t.Tools.WorkspaceOnly) {
		if setting.Value {
			paths.Within, paths.Rule = t.Workspace, setting.Source.String()
		}
	}
	if only := t.Tools.WorkspaceOnly; t.OnHost && !only.Source.IsSet() && paths.Within == nil {
		paths.Within, paths.Rule = t.Workspace, only.ChangeWith+" (on by default outside a sandbox)"
	}
	return paths
}

func checkSize(what string, size int) error {
	if size > wire.MaxFileBytes {
		return fault.Limit.Errorf("%s is %d bytes, over the limit of %d MiB", what, size, wire.MaxFileBytes>>20).
			WithFix("send it in parts, and join them with exec")
	}
	return nil
}

type read struct {
	Path   string `json:"path" need:"1" doc:"The file; relative to the workspace unless absolute."`
	Offset int    `json:"offset" min:"1" doc:"The first line, from 1."`
	Limit  int    `json:"limit" min:"1" doc:"The most lines to return."`
}

func (r *read) Run(ctx context.Context, target *Target) (*Result, error) {
	first := max(r.Offset, 1)
	reply, body, err := wire.ReadFile.Call(ctx, target.Guest, wire.Read{Paths: target.paths(), Path: r.Path, Offset: first, Limit: r.Limit}, nil)
	if err != nil {
		return nil, err
	}
	details := map[string]any{"kind": reply.Kind, "path": reply.Path, "size": reply.Size, "truncated": reply.NextOffset > 0 || reply.LineCut}
	if reply.MIMEType != "" {
		details["mimeType"] = reply.MIMEType
	}
	switch reply.Kind {
	case wire.KindImage:
		result := textResult(fmt.Sprintf("%s is an image (%s, %d bytes).", reply.Path, reply.MIMEType, reply.Size), details)
		result.Content = append(result.Content, Content{Type: "image", Data: body, MIMEType: reply.MIMEType})
		return result, nil
	case wire.KindBinary:
		return textResult(fmt.Sprintf("%s is a binary file (%s, %d bytes), and is not shown. Look into it with exec.",
			reply.Path, cmp.Or(reply.MIMEType, "of no known type"), reply.Size), details), nil
	}
	// Some MCP clients show a model only the details, so the text is there too.
	// Remarks stand apart, so that the first text is the file's own.
	text := string(body)
	details["content"], details["lines"] = text, reply.Lines
	result := textResult(text, details)
	if reply.Encoding != "" {
		details["encoding"] = reply.Encoding
		result.addText(fmt.Sprintf("[The file's encoding is %s; edits keep it.]", reply.Encoding))
	}
	if reply.LineCut {
		result.addText(fmt.Sprintf("[Line %d is cut after %d bytes. See the rest with exec, as with cut -b.]", first, len(body)))
	}
	if reply.NextOffset > 0 {
		details["nextOffset"] = reply.NextOffset
		result.addText(fmt.Sprintf("[Lines %d to %d of a file of %d bytes. Use offset %d to go on.]", first, reply.NextOffset-1, reply.Size, reply.NextOffset))
	}
	return result, nil
}

type write struct {
	Path    string `json:"path" need:"1" doc:"The file; relative to the workspace unless absolute."`
	Content string `json:"content" need:"1" doc:"All that the file is to hold."`
}

func (w *write) check() error { return checkSize("the content", len(w.Content)) }

func (w *write) Run(ctx context.Context, target *Target) (*Result, error) {
	reply, _, err := wire.WriteFile.Call(ctx, target.Guest, wire.Write{Paths: target.paths(), Path: w.Path}, []byte(w.Content))
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("Wrote %d bytes to %s.", len(w.Content), reply.Path)
	switch {
	case reply.Created:
		text = fmt.Sprintf("Created %s with %d bytes.", reply.Path, len(w.Content))
	case !reply.Changed:
		text = reply.Path + " already has this content."
	}
	details := map[string]any{"path": reply.Path, "changed": reply.Changed, "created": reply.Created}
	if reply.Note != "" {
		text, details["note"] = text+" "+reply.Note, reply.Note
	}
	return textResult(text, details), nil
}

type edit struct {
	Path  string        `json:"path" need:"1" doc:"The file; relative to the workspace unless absolute."`
	Edits []replacement `json:"edits" need:"1" doc:"The replacements, each with oldText and newText."`
}

type replacement struct {
	OldText string `json:"oldText" need:"1" doc:"The exact text to replace, with enough around it to be unique."`
	NewText string `json:"newText" need:"1" doc:"What to put in its place; empty to delete it."`
}

func (e *edit) check() error {
	if len(e.Edits) == 0 {
		return fault.Input.Errorf("the list of edits is empty").WithFix("give at least one, with oldText and newText")
	}
	size := 0
	for _, r := range e.Edits {
		size += len(r.OldText) + len(r.NewText)
	}
	return checkSize("the text of the edits", size)
}

func (e *edit) Run(ctx context.Context, target *Target) (*Result, error) {
	request := wire.Edit{Paths: target.paths(), Path: e.Path}
	for _, r := range e.Edits {
		request.Edits = append(request.Edits, wire.Replacement(r))
	}
	reply, diff, err := wire.EditFile.Call(ctx, target.Guest, request, nil)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("Edited %s.", reply.Path)
	if !reply.Changed {
		text = fmt.Sprintf("The edits leave %s as it was.", reply.Path)
	}
	return textResult(text, map[string]any{"path": reply.Path, "changed": reply.Changed, "diff": string(diff), "truncated": reply.DiffCut}), nil
}

type applyPatch struct {
	Input string `json:"input" need:"1" doc:"The whole patch."`
}

func (p *applyPatch) check() error { return checkSize("the patch", len(p.Input)) }

func (p *applyPatch) Run(ctx context.Context, target *Target) (*Result, error) {
	reply, _, err := wire.ApplyPatch.Call(ctx, target.Guest, wire.Patch{Paths: target.paths(target.Tools.Exec.PatchWorkspaceOnly)}, []byte(p.Input))
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	text.WriteString("The patch is applied.\n")
	summary := map[string][]string{}
	for _, group := range []struct {
		name  string
		paths []string
	}{{"added", reply.Added}, {"modified", reply.Modified}, {"deleted", reply.Deleted}} {
		summary[group.name] = append([]string{}, group.paths...)
		for _, path := range group.paths {
			fmt.Fprintf(&text, "%s %s\n", group.name, shown(path))
		}
	}
	details := map[string]any{"summary": summary}
	for _, move := range reply.Moved {
		details["moved"] = reply.Moved
		fmt.Fprintf(&text, "moved %s to %s\n", shown(move.From), shown(move.To))
	}
	return textResult(text.String(), details), nil
}

type list struct {
	Path  string `json:"path" doc:"The folder; the workspace by default."`
	Limit int    `json:"limit" min:"1" doc:"The most entries to return; 500 by default, 5000 at most."`
	After string `json:"after" doc:"Start after this name, to get the next page."`
}

func (l *list) Run(ctx context.Context, target *Target) (*Result, error) {
	request := wire.List{Paths: target.paths(), Path: cmp.Or(l.Path, "."), After: strings.TrimSuffix(l.After, "/"), Limit: min(cmp.Or(l.Limit, defaultEntries), wire.MaxEntries)}
	reply, _, err := wire.ListDir.Call(ctx, target.Guest, request, nil)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	for _, entry := range reply.Entries {
		text.WriteString(shown(entry.Name))
		if entry.Type == "directory" {
			text.WriteString("/")
		} else if entry.Target != "" {
			text.WriteString(" -> " + shown(entry.Target))
		}
		text.WriteString("\n")
	}
	details := map[string]any{"path": reply.Path, "entries": append([]wire.Entry{}, reply.Entries...), "truncated": reply.More}
	if reply.More && len(reply.Entries) > 0 {
		last := reply.Entries[len(reply.Entries)-1].Name
		details["nextAfter"] = last
		fmt.Fprintf(&text, "\n[There are more. Use after %q to go on.]", last)
	}
	return textResult(cmp.Or(text.String(), "(no entries)"), details), nil
}

// shown quotes a name that could pass for several, or for something else.
func shown(name string) string {
	if quoted := strconv.Quote(name); len(quoted) != len(name)+2 {
		return quoted
	}
	return name
}
