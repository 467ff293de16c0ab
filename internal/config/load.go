package config

import (
	"errors"
	"path/filepath"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/json5"
)

// loader reads a config's files and merges them into one tree.
type loader struct {
	findings
	dir, file string
	vars      *variables
	drafts    drafts

	root   *json5.Node
	files  []*snapshot
	absent []string
	docs   map[string]*json5.Document
	uses   map[string]int // by real path: how often each file is included
	budget int            // the bytes that includes may still add
}

// drafts are edits not yet saved, by path. Each is read in place of its file.
type drafts map[string][]byte

func newLoader(dir string, env Env, drafts drafts) (*loader, error) {
	dir, err := absDir(dir)
	if err != nil {
		return nil, err
	}
	return &loader{
		dir: dir, vars: newVariables(env, nil), drafts: drafts,
		docs: map[string]*json5.Document{}, uses: map[string]int{}, budget: json5.MaxSize,
	}, nil
}

// loadDir fails only if the main file cannot be read or parsed. What is wrong
// beyond that is in the loader's problems, so that an edit can mend it.
func loadDir(stateDir string, env Env, drafts drafts) (*loader, error) {
	l, err := newLoader(stateDir, env, drafts)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{creelFile, openClawFile} {
		path := filepath.Join(l.dir, name)
		if !exists(path) && drafts[path] == nil {
			l.absent = append(l.absent, path)
			continue
		}
		data, err := l.read(path, json5.MaxSize)
		if err != nil {
			return nil, fault.Input.Errorf("cannot read the config %s: %w", path, err).
				WithFix("make it a file that you can read, or remove it to use the defaults")
		}
		return l, l.start(path, data)
	}
	return l, l.start(filepath.Join(l.dir, creelFile), nil)
}

func (l *loader) read(path string, limit int64) ([]byte, error) {
	if data, drafted := l.drafts[path]; drafted {
		return data, nil
	}
	for _, file := range l.files {
		if file.path == path {
			return file.data, nil
		}
	}
	file, err := takeSnapshot(path, limit, 0)
	if err != nil {
		return nil, err
	}
	l.files = append(l.files, file)
	return file.data, nil
}

func (l *loader) start(file string, data []byte) error {
	l.file = file
	root := l.parse(file, data)
	if root == nil {
		return report(l.problems)
	}
	l.root = l.expand(root, nil, []string{hostpath.Real(file)})
	return nil
}

// parse returns nil, and records why, if data is not JSON5.
func (l *loader) parse(file string, data []byte) *json5.Node {
	doc, err := json5.Parse(file, data)
	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
		l.fail(syntax.Pos, nil, syntax.Cause, syntax.Fix)
		return nil
	}
	l.docs[file] = doc
	return doc.Root
}
