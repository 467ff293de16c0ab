package tree

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/watcher"
)

var (
	firstSeed = flag.Int("first-seed", 0, "the first seed of the model test")
	seeds     = flag.Int("seeds", 60, "how many seeds the model test runs")
)

// A seed fixes the edits and the interruptions, but not how the two sides' threads interleave.
func TestRandomEditsLoseNothing(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			newModel(t, seed).run()
		})
	}
}

// model edits the trees, and knows which contents must be on the host in the end.
type model struct {
	*testing.T
	pairs []*pair
	dice  *rand.Rand
	// only is the one tree that is edited, if it is not "". Then shadow gets the same edits and no mirror.
	only, shadow string
	// trash gets all that an edit replaces, in one step, so that it is known what the editor could see.
	trash string

	mu      sync.Mutex
	serial  int
	written map[string]bool
	history []string
	// released are the contents that were overwritten in place, or went with a copy that they never left.
	released map[string]bool
	unsent   map[string][]string
	wiped    map[string]bool
	// mayTear is false once notes have been synced, which a loss of power does not undo.
	mayTear bool
	story   []string
}

func newModel(t *testing.T, seed int) *model {
	p := newPair(t)
	m := &model{
		T: t, pairs: []*pair{p}, dice: rand.New(rand.NewPCG(uint64(seed), 0)), shadow: p.dir + "/shadow", trash: p.dir + "/trash", mayTear: true,
		written: map[string]bool{}, released: map[string]bool{}, unsent: map[string][]string{}, wiped: map[string]bool{},
	}
	switch seed % 6 {
	case 0:
		m.only = p.here
	case 1:
		m.only = p.there
	case 2:
		m.pairs = append(m.pairs, p.another())
	}
	check(t, errors.Join(os.Mkdir(m.shadow, 0o755), os.Mkdir(m.trash, 0o755)))
	// With this, no edit passes for the emptying of a copy.
	m.written["anchor"] = true
	check(t, errors.Join(os.WriteFile(p.here+"/anchor", []byte("anchor"), 0o644), os.WriteFile(m.shadow+"/anchor", []byte("anchor"), 0o644)))
	for _, p := range m.pairs {
		p.sync()
	}
	return m
}

func (m *model) tell(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.story = append(m.story, fmt.Sprintf(format, args...))
}

func (m *model) oneIn(n int) bool { return m.dice.IntN(n) == 0 }

func (m *model) run() {
	defer func() {
		if m.Failed() {
			m.Log("\n" + strings.Join(m.story, "\n"))
		}
	}()
	for range 12 {
		p := m.pairs[m.dice.IntN(len(m.pairs))]
		m.editSome(p, p.here, p.there)
		if m.oneIn(3) {
			m.interrupt(p)
		}
		m.call(p)
		m.wantWholeFiles(p.here, p.there)
	}
	m.settle()
	m.wantNothingLost()
}

func (m *model) call(p *pair) {
	var err error
	if p.mirror == nil {
		p.blind = [2]bool{m.oneIn(5), m.oneIn(5)}
		m.tell("open %s, blind %v", m.nameOf(p.there), p.blind)
		ctx, cancel := context.WithTimeout(m.Context(), patience)
		defer cancel()
		err = p.open(ctx, func() { m.setTraps(p) })
	} else {
		m.setTraps(p)
	}
	var sent int
	if m.tell("call %s", m.nameOf(p.there)); err == nil {
		err = p.try(func() { m.editSome(p, p.here, p.there) }, func() {
			m.locked(func() { delete(m.wiped, p.there) })
			m.editSome(p, p.there, p.there, p.here)
			m.locked(func() { sent = len(m.unsent[p.there]) })
		})
	}
	if m.tell("ended: %v", err); errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errGarbled) {
		m.Fatal(err)
	} else if err != nil {
		p.close()
	} else if p.ends[0].trap.Load() != nil && p.ends[1].trap.Load() != nil {
		m.locked(func() { m.unsent[p.there] = m.unsent[p.there][sent:] })
	}
}

func (m *model) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

// setTraps has the stream cut, or a tree edited, when either side has read so many bytes.
func (m *model) setTraps(p *pair) {
	for i, end := range p.ends {
		at := m.dice.IntN(1 << (4 + m.dice.IntN(7)))
		switch e, root := m.newEdit(false), []string{p.here, p.there}[m.dice.IntN(2)]; m.dice.IntN(6) {
		case 0:
			end.after(at, func() {
				m.tell("cut at end %d", i)
				end.Close()
			})
		case 1, 2:
			end.after(at, func() { m.apply(e, root) })
		default:
			end.after(1<<40, nil)
		}
	}
}

func (m *model) interrupt(p *pair) {
	var s *side
	root := p.here
	if onCopy := m.oneIn(2); p.mirror != nil && onCopy {
		s, root = &p.copy.side, p.there
	} else if p.mirror != nil {
		s = &p.mirror.side
	}
	kind := m.dice.IntN(9)
	if m.only != "" {
		kind %= 2
	}
	m.tell("interruption %d of %s", kind, m.nameOf(root))
	switch journal := p.optionsFor(root).Journal; {
	case kind == 0 && s != nil:
		s.locked(func() {
			if s.ended == nil && s.watcher != nil {
				s.watcher.Drain(func(watcher.Event) {})
				s.note(watcher.Event{Lost: true})
			}
		})
	case kind == 2 && s != nil: // killed
		s.locked(func() {
			if s.ended == nil {
				s.journal.unwritten, s.journal.err = nil, errClosed
			}
		})
		p.close()
	case kind == 3 && m.mayTear:
		p.close()
		info, err := os.Stat(journal)
		if cut := m.dice.Int64N(300); err == nil {
			check(m, os.Truncate(journal, max(info.Size()-cut, 0)))
		}
	case kind == 4:
		p.close()
		os.Remove(journal)
	case kind == 5:
		p.close()
		p.boot += "+"
	case kind == 6 && s != nil:
		p.copy.locked(func() { m.wipe(p) })
	case kind == 7, kind == 8:
		p.close()
		if m.wipe(p); kind == 8 {
			check(m, os.Remove(p.there))
			os.Remove(p.optionsFor(p.there).Journal)
		}
	default:
		p.close()
	}
}

func (m *model) wipe(p *pair) {
	m.mu.Lock()
	defer m.mu.Unlock()
	names, err := os.ReadDir(p.there)
	check(m, err)
	for _, name := range names {
		check(m, os.RemoveAll(p.there+"/"+name.Name()))
	}
	for _, content := range m.unsent[p.there] {
		m.released[content] = true
	}
	m.wiped[p.there], m.mayTear = true, false
}

func (m *model) nameOf(root string) string {
	return filepath.Base(filepath.Dir(root)) + "/" + filepath.Base(root)
}

type edit struct {
	verb, path, other string
	id, number        int
}

func (m *model) newEdit(inPlace bool) edit {
	verbs := []string{"write", "write", "write", "write large", "revert", "delete", "delete", "rename", "rename", "mkdir", "link"}
	if inPlace {
		verbs = append(verbs, "append", "append", "patch", "patch", "chmod")
	}
	path := func() string {
		names := make([]string, 1+m.dice.IntN(5)/2)
		for i := range names {
			names[i] = string(rune('a' + m.dice.IntN(3-min(i, 1))))
		}
		return filepath.Join(names...)
	}
	return edit{verbs[m.dice.IntN(len(verbs))], path(), path(), m.dice.Int(), m.dice.IntN(1 << 20)}
}

func (m *model) editSome(p *pair, roots ...string) {
	for range m.dice.IntN(4) {
		e, root := m.newEdit(true), roots[m.dice.IntN(len(roots))]
		do := func() { m.apply(e, root) }
		// No program can keep a write to a file that is replaced while the writer has it open.
		for _, q := range m.pairs {
			if inner := do; q.mirror == nil || !slices.Contains([]string{"append", "patch", "chmod"}, e.verb) {
				continue
			} else if root == q.here {
				do = func() { q.mirror.locked(inner) }
			} else if q == p {
				do = func() { q.copy.locked(inner) }
			}
		}
		do()
	}
}

func (m *model) apply(e edit, root string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.only != "" && root != m.only || m.wiped[root] {
		return
	}
	content, err := m.perform(e, root)
	m.story = append(m.story, fmt.Sprintf("  %s: %s %s (%s) %.30q %v", m.nameOf(root), e.verb, e.path, e.other, content, err))
	if m.only != "" {
		_, _ = m.perform(e, m.shadow) // the trees are compared
	}
	if content != "" && err == nil && !m.written[content] {
		m.written[content], m.history, m.unsent[root] = true, append(m.history, content), append(m.unsent[root], content)
	}
}

func (m *model) trashName() string {
	m.serial++
	return fmt.Sprint(m.trash, "/", m.serial)
}

// perform returns the content that it has written. Many edits make no sense where they fall, and fail.
func (m *model) perform(e edit, root string) (content string, err error) {
	path, made := root+"/"+e.path, m.trashName()
	content = fmt.Sprintf("<%x>", e.id)
	switch e.verb {
	case "delete":
		return "", unix.Rename(path, made)
	case "rename":
		return "", m.replace(path, root+"/"+e.other, true)
	case "chmod", "append", "patch":
		return m.editInPlace(e, path, content)
	case "mkdir":
		content, err = "", os.Mkdir(made, 0o755)
	case "link":
		err = os.Symlink(content, made)
	case "write large":
		content += strings.Repeat("-", 2*blockBytes+e.number%2*100-len(content))
		fallthrough
	default:
		if e.verb == "revert" && len(m.history) > 0 {
			content = m.history[max(len(m.history)-1-e.number%6, 0)]
		}
		err = os.WriteFile(made, []byte(content), 0o644)
	}
	if err == nil {
		_ = os.MkdirAll(filepath.Dir(path), 0o755) // then the next step fails
		if err = m.replace(made, path, false); err != nil {
			os.Remove(made)
		}
	}
	return content, err
}

func (m *model) replace(from, to string, inTree bool) error {
	err := renameExclusive(unix.AT_FDCWD, from, to)
	switch {
	case !errors.Is(err, unix.EEXIST):
		return err
	case !inTree:
		return exchange(unix.AT_FDCWD, from, to)
	}
	return errors.Join(unix.Rename(to, m.trashName()), renameExclusive(unix.AT_FDCWD, from, to))
}

func (m *model) editInPlace(e edit, path, text string) (string, error) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&os.ModeSymlink != 0 {
		return "", err
	} else if e.verb == "chmod" {
		return "", os.Chmod(path, info.Mode().Perm()^[]os.FileMode{0o011, 0o044}[e.number%2])
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	old, _ := contentOf(path)
	at := len(old)
	if e.verb == "patch" {
		at = e.number % (len(old)/blockBytes + 1) * blockBytes
	}
	m.released[old] = true
	_, err = file.WriteAt([]byte(text), int64(at))
	return old[:at] + text + old[min(at+len(text), len(old)):], err
}

func (m *model) wantWholeFiles(roots ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, root := range roots {
		for path, n := range snapshot(root) {
			if !n.mode.IsDir() && !m.written[n.content] && !strings.Contains(path, partPrefix) {
				m.Fatalf("nobody wrote %s/%s: %v", m.nameOf(root), path, n)
			}
		}
	}
}

// settle makes calls until one has changed nothing. What a clash leaves on the host crosses with the next.
func (m *model) settle() {
	const rounds = 5
	m.tell("settle")
	for _, p := range m.pairs {
		p.ends[0].trap.Store(nil)
		p.ends[1].trap.Store(nil)
		if p.try(func() {}, func() {}) != nil { // it was cut
			p.close()
		}
	}
	for range rounds {
		for _, p := range m.pairs {
			p.skipRetryPause()
			m.tell("%s", p.sync())
		}
		if here := snapshot(m.pairs[0].here); !slices.ContainsFunc(m.pairs, func(p *pair) bool { return !maps.Equal(here, snapshot(p.there)) }) {
			break
		}
	}
	for _, p := range m.pairs {
		p.sync()
		p.wantSame()
		p.close()
	}
}

func (m *model) wantNothingLost() {
	here := snapshot(m.pairs[0].here)
	m.wantWholeFiles(m.pairs[0].here)
	for path, n := range here {
		if m.released[n.content] = true; strings.Contains(path, partPrefix) {
			m.Errorf("%s was left", path)
		}
	}
	for _, n := range snapshot(m.trash) {
		m.released[n.content] = true
	}
	for content := range m.written {
		if !m.released[content] {
			m.Errorf("%.30q is lost", content)
		}
	}
	if lines := differences(snapshot(m.shadow), here); m.only != "" && lines != nil {
		m.Errorf("the edits of one side alone should have made:\n%s", lines)
	}
}
