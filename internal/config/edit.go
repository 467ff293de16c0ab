package config

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/statefile"
)

// lockFile is not openclaw.json.lock, whose mere presence OpenClaw takes for a lock.
const lockFile = ".config.lock"

// Set writes value at key, and returns the file that it changed: the included
// one, if that owns the key. The value is JSON5, or bare text where the key takes
// a string. Comments and layout stay. It works on a config that is not valid, but
// refuses to add a problem.
func Set(ctx context.Context, stateDir string, env Env, key, value string) (file string, err error) {
	path, err := parseKey(key)
	if err != nil {
		return "", err
	}
	node, err := parseValue(path, value)
	if err != nil {
		return "", err
	}
	return edit{path, node}.save(ctx, stateDir, env)
}

// Unset removes key, under the rules of Set. A key that is not set is an error.
func Unset(ctx context.Context, stateDir string, env Env, key string) (file string, err error) {
	path, err := parseKey(key)
	if err != nil {
		return "", err
	}
	return edit{path, nil}.save(ctx, stateDir, env)
}

func parseValue(path json5.Path, value string) (*json5.Node, error) {
	f, rest := schema().nearest(path)
	takes := func(kind json5.Kind) bool { return len(rest) > 0 || f.takes(kind) }
	doc, err := json5.Parse("the value", []byte(value))
	punctuated := strings.IndexAny(strings.TrimSpace(value), `{["'“‘`) == 0

	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok && punctuated {
		return nil, fault.Input.Errorf("the value is not JSON5, at character %d: %s", syntax.Pos.Column, syntax.Cause).
			WithFix("%s; if the whole value is text, put it in double quotes that the shell passes on", syntax.Fix)
	}
	if err == nil && !doc.Blank() && (punctuated || takes(doc.Root.Kind) || !takes(json5.String)) {
		return doc.Root, nil
	}
	return json5.NewString(value), nil
}

// edit is a change to one key.
type edit struct {
	key   json5.Path
	value *json5.Node // nil to remove the key
}

func (e edit) save(ctx context.Context, stateDir string, env Env) (string, error) {
	// A first try without the lock lets a refusal leave no trace at all.
	if _, _, err := e.plan(stateDir, env); err != nil {
		return "", err
	}
	unlock, err := lock(ctx, stateDir, lockFile)
	if err != nil {
		return "", err
	}
	defer unlock()
	file, data, err := e.plan(stateDir, env)
	if err != nil {
		return "", err
	}
	if err := statefile.Write(file, data); err != nil {
		return "", cannotWrite(file, err)
	}
	return file, nil
}

func lock(ctx context.Context, dir, name string) (unlock func(), err error) {
	if err = os.MkdirAll(dir, 0o700); err == nil {
		unlock, err = statefile.Lock(ctx, filepath.Join(dir, name))
	}
	if err != nil {
		return nil, cannotWrite(dir, err)
	}
	return unlock, nil
}

func cannotWrite(path string, err error) error {
	return fault.Input.Errorf("cannot write to %s: %w", path, err).WithFix("check that you may write there, and that the disk has room")
}

func (e edit) plan(stateDir string, env Env) (file string, data []byte, err error) {
	l, err := loadDir(stateDir, env, nil)
	if err != nil {
		return "", nil, err
	}
	planned, err := l.plan([]edit{e})
	if err != nil {
		return "", nil, err
	}
	file = slices.Collect(maps.Keys(planned))[0]
	return file, planned[file], nil
}

// plan makes edits in memory, and loads the result to see what they really do.
func (l *loader) plan(edits []edit) (drafts, error) {
	trees := map[string]*json5.Node{}
	for _, e := range edits {
		if err := e.apply(l, trees); err != nil {
			return nil, err
		}
	}
	planned := drafts{}
	for file, tree := range trees {
		err := l.mayWrite(file)
		if err == nil {
			planned[file], err = l.docs[file].Rewrite(tree)
		}
		if err != nil {
			return nil, err
		}
	}
	after, err := loadDir(l.dir, l.vars.env, planned)
	if err != nil {
		return nil, err
	}
	before := *l
	before.check()
	after.check()
	if added := addedProblems(edits, before.problems, after.problems); len(added) > 0 {
		return nil, refusal(added)
	}
	for _, e := range edits {
		if !e.took(after.root) {
			found, _ := l.root.Nearest(e.key)
			return nil, fault.Input.Errorf("%s is merged from more than one file by %s, so no one edit can change it", e.key, includeKey).
				WithFix("edit it by hand, starting with %s", found.Pos.File)
		}
	}
	return planned, nil
}

// apply edits the tree of the file that supplies the key, or the nearest value around it.
func (e edit) apply(l *loader, trees map[string]*json5.Node) error {
	found, missing := l.root.Nearest(e.key)
	if len(missing) > 0 {
		if err := e.checkMissing(l, found, missing); err != nil {
			return err
		}
	}
	pos := found.Pos
	if e.value == nil {
		parent := l.root.At(e.key[:len(e.key)-1])
		pos = parent.Members[parent.Find(e.key[len(e.key)-1])].Pos
	}
	if len(missing) > 0 && missing[0].Index > 0 && missing[0].Index == len(found.Members) {
		// The list may be joined from several files, and this one holds its end.
		doc := l.docs[pos.File]
		missing = json5.Path{json5.Index(len(doc.Root.At(doc.PathTo(pos)).Members))}.With(missing[1:]...)
	}
	doc := l.docs[pos.File]
	if trees[pos.File] == nil {
		trees[pos.File] = doc.Root.Clone()
	}
	var err error
	if e.value == nil {
		err = trees[pos.File].Remove(doc.PathTo(pos))
	} else {
		err = trees[pos.File].Set(doc.PathTo(pos).With(missing...), e.value)
	}
	if err != nil {
		return fault.Input.Errorf("cannot change %s: %w", e.key, err).WithFix("correct the key, or set that value as a whole")
	}
	return nil
}

// checkMissing judges an edit to a key that stops existing after found.
func (e edit) checkMissing(l *loader, found *json5.Node, missing json5.Path) error {
	if slices.Contains(missing, json5.Key(includeKey)) {
		return fault.Input.Errorf("only an %s that fails can be changed this way", includeKey).WithFix("edit %s by hand", l.file)
	}
	if found.Get(includeKey) != nil { // the key may be in the file that failed
		return report(l.problems)
	}
	if err := checkKey(e.key); err != nil {
		return err
	}
	if e.value == nil {
		return fault.Input.Errorf("%s is not set in %s", e.key, l.file).WithFix("there is nothing to remove; `creel config get` shows what is set")
	}
	return nil
}

// mayWrite refuses the files that an edit has no business changing.
func (l *loader) mayWrite(file string) error {
	if onlyRead(l.dir) {
		return fault.Input.Errorf("%s is OpenClaw's own state directory, whose config Creel only reads", l.dir).
			WithFix("use `openclaw config`, or give Creel a config of its own: copy %s to %s there", openClawFile, creelFile)
	}
	switch target := hostpath.Real(file); {
	case file == l.file:
	case !hostpath.Within(target, hostpath.Real(l.dir)):
		return fault.Input.Errorf("the key comes from %s, outside the config's directory", file).WithFix("edit that file by hand")
	case l.uses[target] > 1:
		return fault.Input.Errorf("the key comes from %s, which is included in %d places that would all change", file, l.uses[target]).
			WithFix("edit that file by hand")
	}
	return nil
}

// addedProblems returns the problems in the values written, and those that are new.
func addedProblems(edits []edit, before, after []problem) []problem {
	// Removing an element renumbers the rest, so indexes are not compared.
	identity := func(p problem) string {
		return slices.DeleteFunc(slices.Clone(p.key), func(s json5.Step) bool { return !s.IsKey() }).String() + "\n" + p.what
	}
	old := map[string]int{}
	for _, p := range before {
		old[identity(p)]++
	}
	var added []problem
	for _, p := range after {
		if e := edits[0]; e.key[len(e.key)-1].Key == includeKey && !p.key.HasPrefix(e.key) {
			continue // it was there already, in the file that can now be read
		}
		written := func(e edit) bool { return e.value != nil && p.key.HasPrefix(e.key) }
		if old[identity(p)]--; old[identity(p)] < 0 || slices.ContainsFunc(edits, written) {
			added = append(added, p)
		}
	}
	return added
}

// took reports whether the merged config now says what the edit asked for.
func (e edit) took(root *json5.Node) bool {
	now := root.At(e.key)
	switch {
	case slices.Contains(e.key, json5.Key(includeKey)):
		return true
	case e.value == nil:
		return now == nil || !e.key[len(e.key)-1].IsKey()
	}
	return now != nil && same(now, e.value)
}

func same(a, b *json5.Node) bool { return bytes.Equal(a.JSON(), b.JSON()) }

// MayLog reports whether the value at key is a plain setting of Creel's, and so no secret.
func MayLog(key string) bool {
	path, err := json5.ParsePath(key)
	if err != nil || holdsSecret(path) || path[0].Key == "secrets" || slices.Contains(path, json5.Key("env")) || slices.Contains(path, json5.Key("setupCommand")) {
		return false
	}
	f, rest := schema().nearest(path)
	return len(rest) == 0 && !f.takes(json5.Object) && (f.each == nil || !f.each.takes(json5.Object))
}
