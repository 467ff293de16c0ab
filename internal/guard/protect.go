package guard

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// glob is a pattern of sandbox.protect in two parts. The tree finds the names
// that match its start, and the audit goes on from those through any links, so
// that a linked .vscode hides nothing.
type glob struct {
	start        string   // up to the first name after the last **
	name         string   // the last part of start
	rest         []string // one pattern for each further name
	literal      bool     // name has no wildcard
	deep         bool     // start can match below the workspace's root
	dependencies bool     // it asks for a dependency folder by name
}

func compileGlobs(patterns []string) ([]glob, error) {
	var globs []glob
	for _, pattern := range patterns {
		clean := path.Clean(pattern)
		// A folder that matches is protected with all that it holds.
		for strings.HasSuffix(clean, "/**") {
			clean = strings.TrimSuffix(clean, "/**")
		}
		if !filepath.IsLocal(clean) || clean == "." || !doublestar.ValidatePattern(clean) {
			return nil, fault.Input.Errorf("sandbox.protect: %q is not a glob of files in the workspace", pattern).
				WithFix(`write it relative to the workspace, such as ".vscode/tasks.json" or "**/.envrc"`)
		}
		g := glob{start: clean, name: "*", deep: true, dependencies: namesDependency(clean)}
		// Braces that hold a slash cannot be split.
		if parts := strings.Split(clean, "/"); !slices.ContainsFunc(parts, func(part string) bool { return !doublestar.ValidatePattern(part) }) {
			end := 0
			for i, part := range parts[:len(parts)-1] {
				if part == "**" {
					end = i + 1
				}
			}
			g.start, g.name, g.rest, g.deep = strings.Join(parts[:end+1], "/"), parts[end], parts[end+1:], end > 0
		}
		g.literal = isLiteral(g.name)
		globs = append(globs, g)
	}
	return globs, nil
}

func isLiteral(pattern string) bool { return !strings.ContainsAny(pattern, `*?[{\`) }

// startsAt runs for every name in the workspace, so it fails early.
func (g *glob) startsAt(workspace, dir, name string) bool {
	if g.literal && name != g.name || !g.deep && dir != workspace || !doublestar.MatchUnvalidated(g.name, name) {
		return false
	}
	relative, ok := strings.CutPrefix(dir+"/"+name, workspace+"/")
	return ok && doublestar.MatchUnvalidated(g.start, relative) && (g.dependencies || !namesDependency(relative))
}

// sighting is how a file looked when the user last had reason to know of it.
type sighting struct {
	Stamp   string `json:"stamp"`
	Foreign bool   `json:"foreign,omitempty"` // a sandbox made it, so it is not held
}

// checkProtected holds the host's protected files, and reports the others.
func (a *audit) checkProtected() {
	a.trusted = true
	for _, start := range a.tree.find(markProtected) {
		dir, name := filepath.Dir(start), filepath.Base(start)
		for i := range a.globs {
			if g := &a.globs[i]; g.startsAt(a.tree.workspace, dir, name) {
				a.protect(start, start, g.rest, map[string]bool{})
			}
		}
	}
	for _, dir := range a.tree.find(markTooDeep) {
		a.sight(dir, "is nested too deeply for Creel to check. Do not run git in it.")
	}
}

const protectedAdvice = "was written while a sandbox was active. Programs on the host may run what it says without asking " +
	"(it matches sandbox.protect). Creel has left it in place: read it, and delete or revert it if you did not want it."

// protect handles what the patterns in rest match below path.
func (a *audit) protect(start, path string, rest []string, visited map[string]bool) {
	hosts := true
	path, ok := hostpath.Follow(path, func(step string) (string, bool) {
		s := a.look(step)
		if s.link != "" && a.tree.guarded(step) {
			hosts = a.sight(step, protectedAdvice) && hosts
		}
		return s.link, s.exists()
	})
	if !ok || !a.tree.guarded(path) {
		return
	}
	if len(rest) == 0 {
		if visited[path] || a.tooWide(path) {
			return
		}
		visited[path] = true
		if a.sight(path, protectedAdvice) && hosts {
			a.hold(path, true)
			if filepath.Dir(start) == a.tree.workspace && hostpath.Within(path, start) && !a.tree.inDependency(path) {
				a.pinParents(path, a.tree.workspace)
			}
		}
	}
	switch {
	case !a.look(path).isDir():
	case len(rest) > 0 && isLiteral(rest[0]):
		a.protect(start, path+"/"+rest[0], rest[1:], visited)
	default:
		for _, entry := range a.list(path) {
			if len(rest) == 0 || doublestar.MatchUnvalidated(rest[0], entry.Name()) {
				a.protect(start, path+"/"+entry.Name(), rest[min(1, len(rest)):], visited)
			}
		}
	}
}

// sight reports a change at path that may be a sandbox's, and returns whether
// the file is the host's.
func (a *audit) sight(path, advice string) (hosts bool) {
	seen, known := a.previous.Seen[path]
	switch stamp := a.watch(path).stamp(); {
	case stamp == seen.Stamp:
	case a.byHost(path):
		seen = sighting{Stamp: stamp}
	case a.patient && (!known || seen.Foreign):
		return false
	default:
		seen = sighting{Stamp: stamp, Foreign: !known || seen.Foreign}
		a.store.report(&a.record, fmt.Sprintf("%s %s", quote(path), advice))
	}
	a.record.Seen[path] = seen
	return !seen.Foreign
}
