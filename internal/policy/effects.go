package policy

import (
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/shell"
)

// What common programs do to files, as far as a later part of the same line is concerned.

func isNamed(p *shell.Program, names ...string) bool {
	return slices.ContainsFunc(p.Names(), func(name string) bool { return slices.Contains(names, name) })
}

func makesLinks(p *shell.Program) bool {
	return isNamed(p, "ln", "link", "tar", "bsdtar", "gtar", "unzip", "cpio", "pax", "rsync", "7z", "mount")
}

func copies(p *shell.Program) bool { return makesLinks(p) || isNamed(p, "cp", "mv", "install") }

// mayChangeFiles is true of all but a few programs that leave every file's content alone.
func mayChangeFiles(p *shell.Program) bool {
	if p.Builtin {
		return p.Name == "." || p.Name == "source"
	}
	if p.Launcher && !isNamed(p, "find", "gfind") {
		return false
	}
	return !isNamed(p, "ls", "cat", "head", "tail", "wc", "cut", "tr", "nl", "grep", "diff", "date", "sleep", "which", "stat",
		"basename", "dirname", "mkdir", "chmod", "echo", "printf", "true", "false", "pwd", "id", "uname", "jq")
}

// earliest keeps where the first two programs of one kind are in a plan.
type earliest struct {
	found []int
	done  bool
}

// precede reports whether a program of the kind, other than p, may run before p or beside it.
func (e *earliest) precede(plan *shell.Plan, p *shell.Program, kind func(*shell.Program) bool) bool {
	for i := 0; !e.done && i < len(plan.Programs) && len(e.found) < 2; i++ {
		if kind(plan.Programs[i]) {
			e.found = append(e.found, i)
		}
	}
	e.done = true
	return slices.ContainsFunc(e.found, func(i int) bool { return i < p.Before && plan.Programs[i] != p })
}

// links says where the programs of a line may put a link, by the first that may.
type links struct {
	anywhere int
	at       map[string]int
}

func (j *judgement) possibleLinks() links {
	found := links{anywhere: math.MaxInt, at: map[string]int{}}
	for i, p := range slices.Backward(j.plan.Programs) {
		if p.Builtin || !copies(p) || isNamed(p, "install") {
			continue
		}
		options, operands, ok := shell.Options{Short: "fnvuirRapPdTls", Anywhere: true}.Parse(p.Args)
		if ok && isNamed(p, "cp") && !options.Has("r", "R", "a", "P", "d", "l", "s") {
			continue // it copies what a link leads to
		}
		if makesLinks(p) || !ok || len(operands) == 0 || p.Paths(operands[len(operands)-1]) == nil {
			found.anywhere = i
			continue
		}
		for _, path := range p.Paths(operands[len(operands)-1]) {
			target := j.plan.Disk.Resolve(path)
			for _, source := range operands[:len(operands)-1] {
				if name := filepath.Base(source.Value); target.Directory && source.Known && name != ".." && !options.Has("T") {
					found.at[filepath.Join(target.Real, name)] = i
				} else {
					found.at[target.Real] = i
				}
			}
		}
	}
	return found
}

// mayRedirect reports whether one of the first programs may put a link on the way to a file.
func (l links) mayRedirect(file shell.File, before int) bool {
	for path := file.Real; len(l.at) > 0 && strings.Contains(path, "/"); path = path[:strings.LastIndexByte(path, '/')] {
		if first, ok := l.at[path]; ok && first < before {
			return true
		}
	}
	return l.anywhere < before
}
