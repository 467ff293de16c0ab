package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/json5"
)

const (
	includeKey   = "$include"
	includeRoots = "OPENCLAW_INCLUDE_ROOTS"

	maxIncludeDepth = 10
	maxIncludeSize  = 2 << 20
	maxIncludePath  = 4096
	// includeCost is charged to the loader's budget on top of a file's size, so
	// that small files that include each other many times also run out.
	includeCost = 8 << 10
)

// expand returns n with each $include replaced. The chain holds the real paths of
// the files that led here. An $include that fails stays, so an edit can reach it.
func (l *loader) expand(n *json5.Node, at json5.Path, chain []string) *json5.Node {
	if len(n.Members) == 0 {
		return n
	}
	own := *n
	own.Members = slices.Clone(n.Members)
	for i, m := range own.Members {
		if len(m.Value.Members) > 0 {
			own.Members[i].Value = l.expand(m.Value, at.With(n.Step(i)), chain)
		}
	}
	i := own.Find(json5.Key(includeKey))
	if i < 0 {
		return &own
	}
	included := l.includeAll(own.Members[i].Value, at, chain)
	switch {
	case included == nil:
		return &own
	case len(own.Members) == 1:
		return included
	case included.Kind != json5.Object:
		l.fail(own.Members[i].Pos, at.With(json5.Key(includeKey)),
			fmt.Sprintf("the included file holds %s, which cannot be merged with the keys beside it", included.Kind), "remove those keys")
		return &own
	}
	own.Members = slices.Delete(own.Members, i, i+1)
	return merge(included, &own)
}

// includeAll returns what the value of an $include names, merged, or nil.
func (l *loader) includeAll(names *json5.Node, at json5.Path, chain []string) *json5.Node {
	if names.Kind != json5.Array {
		return l.include(names, at, chain)
	}
	merged, failed := &json5.Node{Kind: json5.Object, Pos: names.Pos}, false
	for _, name := range names.Members {
		if next := l.include(name.Value, at, chain); next != nil {
			merged = merge(merged, next)
		} else {
			failed = true
		}
	}
	if failed {
		return nil
	}
	return merged
}

func (l *loader) include(name *json5.Node, at json5.Path, chain []string) *json5.Node {
	refuse := func(what, fix string) *json5.Node {
		l.fail(name.Pos, at.With(json5.Key(includeKey)), what, fix)
		return nil
	}
	if l.budget < 0 {
		return nil
	}
	if name.Kind != json5.String || name.Text == "" || strings.ContainsRune(name.Text, 0) {
		return refuse("must be a path, or a list of paths", `write it as "./agents.json5"`)
	}
	from := l.dir
	if name.Pos.File != l.file {
		from = filepath.Dir(name.Pos.File)
	}
	path := fromDir(from, name.Text)
	if max(len(path), len(name.Text)) >= maxIncludePath {
		return refuse(fmt.Sprintf("the path has %d characters or more", maxIncludePath), "shorten it")
	}
	target := hostpath.Real(path)
	switch {
	case !l.mayInclude(path, target):
		return refuse(fmt.Sprintf("%s is outside the config's directory, %s", target, l.dir),
			"move the file there, or name its directory in "+includeRoots)
	case slices.Contains(chain, target):
		return refuse("circular include: "+strings.Join(chain, " -> ")+" -> "+target, "remove this $include")
	case len(chain) > maxIncludeDepth:
		return refuse(fmt.Sprintf("includes are nested more than %d deep", maxIncludeDepth), "include the file from one nearer the top")
	}
	data, err := l.read(path, maxIncludeSize)
	if err != nil {
		return refuse(fmt.Sprintf("cannot read %s: %v", path, err), "correct the path, which starts from the including file's directory")
	}
	if l.budget -= len(data) + includeCost; l.budget < 0 {
		return refuse("too much is included, counting each use of a file", "include fewer files, or each one fewer times")
	}
	l.uses[target]++
	root := l.parse(path, data)
	if root == nil {
		return nil
	}
	return l.expand(root, at, append(slices.Clip(chain), target))
}

// mayInclude reports whether a path that leads to target is in bounds.
func (l *loader) mayInclude(path, target string) bool {
	holds := func(root string) bool {
		return filepath.IsAbs(root) && (hostpath.Within(target, hostpath.Real(root)) || !exists(target) && hostpath.Within(filepath.Clean(path), filepath.Clean(root)))
	}
	if holds(l.dir) {
		return true
	}
	return slices.ContainsFunc(filepath.SplitList(l.vars.get(includeRoots)), func(root string) bool {
		root, err := l.vars.expandHome(strings.TrimSpace(root))
		return err == nil && holds(root)
	})
}

// merge lays over on base: objects merge deeply, arrays concatenate, and
// otherwise over wins.
func merge(base, over *json5.Node) *json5.Node {
	if base.Kind != over.Kind || over.Kind < json5.Array {
		return over
	}
	merged := *over
	if over.Kind == json5.Array {
		merged.Members = slices.Concat(base.Members, over.Members)
		return &merged
	}
	merged.Members = slices.Clone(base.Members)
	index := make(map[string]int, len(base.Members))
	for i, m := range base.Members {
		index[m.Key] = i
	}
	for _, m := range over.Members {
		if i, both := index[m.Key]; both {
			m.Value = merge(base.Members[i].Value, m.Value)
			merged.Members[i] = m
		} else {
			merged.Members = append(merged.Members, m)
		}
	}
	return &merged
}
