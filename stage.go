package creel

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/tool"
	"github.com/creel/creel/internal/wire"
)

// MaxStagedBytes bounds a file for [Session.Stage].
const MaxStagedBytes = wire.MaxFileBytes

const (
	inboundDir = "media/inbound"
	// maxStagedName leaves room in a file name for a number.
	maxStagedName = 240
)

// Staged says where [Session.Stage] has put a file.
type Staged struct {
	// Path is absolute, as the session's tools see it.
	Path  string `json:"path"`
	Bytes int    `json:"bytes"`
	// Created is false if that file was there already, with the same content.
	Created bool `json:"created"`
	// Notices are what Creel has to tell the user.
	Notices []string `json:"notices,omitempty"`
}

// Stage puts a file that came for the agent in media/inbound, in the workspace that the
// session's tools see, whatever tool policy and workspaceAccess allow them. It never replaces
// a file: if name is taken by other content, a number is added.
func (s *Session) Stage(ctx context.Context, name string, content io.Reader) (*Staged, error) {
	if name != filepath.Base(name) || strings.Trim(name, "./") == "" || len(name) > maxStagedName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, fault.Input.Errorf("%.100q cannot be the name of a staged file", name).WithFix("give one of at most %d bytes of plain text, with no folder in it", maxStagedName)
	}
	r, err := s.resolve()
	if err != nil {
		return nil, err
	}
	data, err := ReadToStage(name, content)
	if err != nil {
		return nil, err
	}
	call := &stageCall{name: name, data: data}
	_, notices, err := s.onFiles(ctx, r, call)
	if err != nil {
		return nil, err
	}
	return &Staged{Path: call.reply.Path, Bytes: len(data), Created: call.reply.Created, Notices: notices}, nil
}

// ReadToStage reads content, and fails if it is over [MaxStagedBytes].
func ReadToStage(name string, content io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(content, MaxStagedBytes+1))
	if err != nil {
		return nil, fault.Input.Errorf("cannot read %s: %w", name, err).WithFix("name a file that you can read")
	} else if len(data) > MaxStagedBytes {
		return nil, fault.Limit.Errorf("%s is larger than %d MiB", name, MaxStagedBytes>>20).WithFix("show it with sandbox.docker.binds, or pipe it through `creel run`")
	}
	return data, nil
}

type stageCall struct {
	name  string
	data  []byte
	reply wire.WriteReply
}

func (c *stageCall) Run(ctx context.Context, target *tool.Target) (_ *Result, err error) {
	paths := target.Paths
	paths.Within, paths.Rule = target.Workspace, "the rule that media is staged in the workspace"
	c.reply, _, err = wire.StageFile.Call(ctx, target.Guest, wire.Stage{Paths: paths, Path: inboundDir + "/" + c.name}, c.data)
	return nil, err
}
