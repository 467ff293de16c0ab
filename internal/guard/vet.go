package guard

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/creel/creel/internal/gitrepo"
	"github.com/creel/creel/internal/hostpath"
)

// sieve returns a file without its unsafe items, but for those that permit
// accepts. An item's first line names it to the user. allowed holds the host's.
type sieve func(data []byte, allowed []string, permit func(item string) bool) []byte

// vet takes out of a file the unsafe items that the host did not put there, and
// returns what is left. With hostOnly, the file must itself be the host's.
func (a *audit) vet(path string, hostOnly bool, sift sieve) []byte {
	path, ok := a.follow(path)
	if !ok || a.look(path).isDir() {
		return nil
	}
	data, readable := a.read(path)
	if !a.tree.guarded(path) {
		return data
	}
	allowed, known := a.record.Allowed[path]
	host := a.byHost(path)
	var kept, refused []string
	permit := func(item string) bool {
		if host || slices.Contains(allowed, item) {
			kept = append(kept, item)
			return true
		}
		name, _, _ := strings.Cut(item, "\n")
		refused = append(refused, name)
		return false
	}
	var clean []byte
	if readable {
		clean = sift(data, allowed, permit)
	}

	switch {
	case !readable && !permit(a.look(path).stamp()), hostOnly && !known && !host:
		a.undo(path, content{}, "")
		return nil
	case host:
		a.record.Allowed[path] = kept
		return data
	case bytes.Equal(clean, data):
		return data
	}
	// What is written back must come from this very file, and not from one that
	// a link swapped in for a moment led to.
	if !a.stillHolds(path, data) {
		a.tree.partial = true
		return nil
	}
	if len(refused) > 0 || a.rewrite(path, clean) != nil {
		a.undo(path, content{Mode: 0o644, Data: clean}, summarise(refused))
	}
	return clean
}

func summarise(names []string) string {
	const shown = 5
	names = slices.Compact(names)
	var parts []string
	for _, name := range names[:min(len(names), shown)] {
		parts = append(parts, fmt.Sprintf("%.80q", name))
	}
	if len(names) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(parts, ", ")
}

// vetConfig vets a config file that git reads for gitDir, and holds it.
func (a *audit) vetConfig(path, gitDir string) []byte {
	hostOnly := a.trusted && path != gitDir+"/config"
	data := a.vet(path, hostOnly, configSieve(func(entry gitrepo.Entry) bool {
		return harmless(entry) || a.ownWorkTree(entry, gitDir)
	}))
	if file, ok := a.follow(path); ok && !a.look(file).isDir() {
		a.hold(file, true)
	}
	return data
}

func configSieve(safe func(gitrepo.Entry) bool) sieve {
	return func(data []byte, allowed []string, permit func(string) bool) []byte {
		entries, valid := gitrepo.ParseConfig(data)
		changed := !valid && !permit(fmt.Sprintf("text that is not valid\n%x", sha256.Sum256(data)))
		var clean []gitrepo.Entry
		for _, entry := range entries {
			if safe(entry) || permit(entry.Key+"\n"+entry.Value) {
				clean = append(clean, entry)
				continue
			}
			changed = true
			// It may have taken the place of a value of the host's.
			for _, item := range allowed {
				value, ok := strings.CutPrefix(item, entry.Key+"\n")
				if old := (gitrepo.Entry{Key: entry.Key, Value: value}); ok && !slices.Contains(entries, old) && !slices.Contains(clean, old) {
					clean = append(clean, old)
				}
			}
		}
		if !changed {
			return data
		}
		// Written afresh, so that git cannot read more in it than was judged.
		return gitrepo.FormatConfig(clean)
	}
}

// ownWorkTree reports whether entry is a core.worktree such as a submodule has.
// Any other would make the host's git check files out over something else.
func (a *audit) ownWorkTree(entry gitrepo.Entry, gitDir string) bool {
	if entry.Key != "core.worktree" || gitDir == "" || strings.ContainsFunc(entry.Value, unicode.IsControl) {
		return false
	}
	top, ok := a.inside(gitrepo.Join(gitDir, entry.Value))
	if !ok || !hostpath.Within(top, a.tree.workspace) {
		return false
	}
	for ; top != a.tree.workspace; top = filepath.Dir(top) {
		if a.repos[top] != nil || a.sealed[top] {
			return false
		}
	}
	return true
}

// checkSequencer vets what a later "git rebase --continue" or "git cherry-pick
// --continue" would run: exec lines, and a merge strategy, which names a program.
func (a *audit) checkSequencer(gitDir string) {
	a.vetLines(gitDir+"/rebase-merge/git-rebase-todo", func(line string) bool {
		words := strings.Fields(line)
		return len(words) > 0 && (words[0] == "exec" || words[0] == "x")
	})
	a.vetLines(gitDir+"/rebase-merge/strategy", func(line string) bool { return !builtinStrategy(line) })
	a.vet(gitDir+"/sequencer/opts", false, configSieve(func(entry gitrepo.Entry) bool {
		return entry.Key != "options.strategy" || builtinStrategy(entry.Value)
	}))
}

func builtinStrategy(name string) bool {
	return slices.Contains([]string{"ort", "recursive", "resolve", "octopus", "ours", "subtree"}, name)
}

func (a *audit) vetLines(path string, unsafe func(line string) bool) {
	a.vet(path, false, func(data []byte, _ []string, permit func(string) bool) []byte {
		return mapLines(data, func(line string) string {
			if text := strings.TrimSuffix(line, "\n"); unsafe(text) && !permit(text) {
				return ""
			}
			return line
		})
	})
}

func mapLines(data []byte, change func(line string) string) (out []byte) {
	for line := range strings.Lines(string(data)) {
		out = append(out, change(line)...)
	}
	return out
}
