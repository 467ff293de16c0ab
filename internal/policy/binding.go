package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/regularfile"
	"github.com/creel/creel/internal/shell"
)

// The kinds of Bound.
const (
	boundDirectory   = "directory"
	boundEnvironment = "environment"
	boundProgram     = "program"
	boundScript      = "script"
	boundFile        = "file"
)

const (
	absent = "absent"
	// maxBoundSize is the largest file whose content is hashed.
	maxBoundSize = 1 << 30

	whyChanged = "a script, program or variable has changed since it was approved"
)

// ties are what a saved rule holds for, beyond its pattern and arguments.
type ties struct {
	bound []Bound
	// vital says that a rule without a Binding, as OpenClaw saves them, cannot stand for these.
	vital bool
}

func (t ties) digest() string {
	if len(t.bound) == 0 {
		return ""
	}
	return "sha256:" + digest(fmt.Appendf(nil, "%q", t.bound))
}

func (t ties) accepts(binding string) bool { return binding == t.digest() || binding == "" && !t.vital }

// content returns the digest of a file. Unless always is set, it is empty for a compiled program.
func (j *judgement) content(file shell.File, always bool) (string, error) {
	if !file.Regular {
		return absent, nil
	}
	if known, ok := j.digests[file.Real]; ok {
		return known, nil
	}
	opened, info, err := regularfile.Open(os.OpenFile, file.Real, os.O_RDONLY)
	switch {
	case errors.Is(err, regularfile.ErrIrregular): // it has been replaced since it was resolved
		return absent, nil
	case errors.Is(err, fs.ErrPermission) && !always:
		return "", nil
	case err != nil:
		return "", fault.Input.Errorf("an approval cannot be tied to %s: %w", file.Real, err).WithFix("make the file readable")
	}
	defer opened.Close()
	if !always && isCompiled(opened) {
		return "", nil
	}
	if info.Size() > maxBoundSize {
		return "", fault.Limit.Errorf("an approval cannot be tied to %s, which is over %d MiB", file.Real, maxBoundSize>>20).
			WithFix("allow the program with a rule that names its path")
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, opened, maxBoundSize); err != nil && !errors.Is(err, io.EOF) {
		return "", fault.Input.Errorf("an approval cannot be tied to %s: %w", file.Real, err).WithFix("make the file readable")
	}
	if j.digests == nil {
		j.digests = map[string]string{}
	}
	j.digests[file.Real] = "sha256:" + hex.EncodeToString(hash.Sum(nil))
	return j.digests[file.Real], nil
}

// isCompiled knows ELF and Mach-O.
func isCompiled(file *os.File) bool {
	var magic [4]byte
	_, err := file.ReadAt(magic[:], 0)
	return err == nil && slices.Contains([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, string(magic[:]))
}

// scripts returns the files that a program is told to run, and says if any cannot be bound.
func (j *judgement) scripts(p *shell.Program, code shell.Code) (files []shell.File, unbound string) {
	for i, name := range slices.Concat(code.Scripts, code.Optional) {
		paths, exists := p.Paths(name), false
		for _, path := range paths {
			file := j.plan.Disk.Resolve(path)
			files, exists = append(files, file), exists || file.Regular
			if j.isWritten(file) {
				unbound = "the line itself writes " + name.Value + " before it runs it"
			}
		}
		switch {
		case paths == nil:
			unbound = "which script it runs is only known when the line runs"
		case !exists && i < len(code.Scripts) && unbound == "":
			unbound = "it runs " + name.Value + ", which is not a file yet"
		}
	}
	return files, unbound
}

// unknownFile stands for the target of a write that is only known when the line runs.
const unknownFile = ""

func (j *judgement) writtenFiles() map[string]bool {
	if j.written == nil {
		j.written = map[string]bool{}
		for _, write := range j.plan.Writes {
			if write.Files == nil {
				j.written[unknownFile] = true
			}
			for _, target := range write.Files {
				j.written[target.Real] = true
			}
		}
	}
	return j.written
}

func (j *judgement) isWritten(file shell.File) bool {
	return file.Real != "" && j.writtenFiles()[file.Real]
}

// unboundCode says what a program runs that an approval cannot be tied to.
func (j *judgement) unboundCode(p *shell.Program) string {
	code := p.Code()
	_, unbound := j.scripts(p, code)
	switch {
	case code.Unbound != "":
		return code.Unbound
	case p.Builtin:
	case p.Unresolved:
		return "which program it runs is only known when the line runs"
	case j.isWritten(p.File):
		return "the line itself writes " + p.Name + " before it runs it"
	case !p.Regular:
		return "it runs " + p.Name + ", which is not a program yet"
	}
	return unbound
}

// programTies returns the content that decides what one start of a program does.
func (j *judgement) programTies(p *shell.Program) (t ties, err error) {
	add := func(kind string, file shell.File, always bool) {
		content := "written"
		if !j.isWritten(file) && err == nil {
			content, err = j.content(file, always)
		}
		if content != "" {
			t.bound, t.vital = append(t.bound, Bound{kind, file.Real, content}), t.vital || j.c.canWrite(file) || j.isWritten(file)
		}
	}
	if !p.Builtin && p.Real != "" {
		// The name that a program is called by can decide what it does, as with xz and unxz.
		if name := filepath.Base(p.Path); !strings.HasPrefix(filepath.Base(p.Real), name) || j.c.canRelink(p.File) {
			t.bound, t.vital = append(t.bound, Bound{Kind: "name", Path: p.Path}), true
		}
		add(boundProgram, p.File, hostpath.WithinAny(p.Real, j.c.Writable))
	}
	scripts, _ := j.scripts(p, p.Code())
	for _, script := range scripts {
		add(boundScript, script, true)
	}
	return t, err
}

// lineTies returns what a rule for the command's exact text holds for.
func (j *judgement) lineTies() (all ties, err error) {
	for _, p := range j.plan.Programs {
		t, err := j.programTies(p)
		if err != nil {
			return all, err
		}
		all.bound, all.vital = append(append(all.bound, Bound{boundProgram, p.Name, p.Real}), t.bound...), all.vital || t.vital
	}
	all.bound = append(append(all.bound, j.places()...), Bound{Kind: boundEnvironment, Digest: digestOf(j.c.Overrides)})
	all.vital = all.vital || len(j.c.Overrides) > 0 || len(j.plan.Writes) > 0
	return all, nil
}

// places returns where the line's directories and the targets of its writes lead.
func (j *judgement) places() (bound []Bound) {
	for _, p := range j.plan.Programs {
		for _, dir := range p.Dirs {
			if dir != j.c.Dir {
				bound = append(bound, Bound{boundDirectory, dir, j.plan.Disk.Resolve(dir).Real})
			}
		}
	}
	for _, write := range j.plan.Writes {
		for _, file := range write.Files {
			target := Bound{boundFile, file.Path, file.Real}
			if file.HardLinked {
				target.Digest += " and its other names"
			}
			bound = append(bound, target)
		}
	}
	return bound
}

func digestOf(env map[string]string) string {
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(env)) {
		data = fmt.Appendf(data, "%q=%q\n", name, env[name])
	}
	return "sha256:" + digest(data)
}

// unlikeSaved says why a rule with the right program and arguments does not hold here.
func (j *judgement) unlikeSaved(r *rule, p *shell.Program) (why string) {
	t, err := j.programTies(p)
	switch {
	case err != nil:
		return fault.From(err).Message
	case !t.accepts(r.Binding):
		return whyChanged
	}
	return j.beyondArguments(p, t)
}

// beyondArguments says why the rest of the line has a say in what a program runs, so that
// no rule for the program alone can cover it.
func (j *judgement) beyondArguments(p *shell.Program, t ties) (why string) {
	if p.Code().FromInput {
		return "it runs its input, which a saved rule for its arguments does not cover"
	}
	if !slices.ContainsFunc(t.bound, func(b Bound) bool { return b.Digest != "" }) {
		return ""
	}
	if j.writtenFiles()[unknownFile] || j.changers.precede(j.plan, p, mayChangeFiles) {
		return "another part of the line may change its script first"
	}
	return ""
}
