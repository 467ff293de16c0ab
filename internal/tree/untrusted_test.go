package tree

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

// impostor is a Copy that says whatever a test wants.
type impostor struct {
	*encoder
	mirror *Mirror
}

func meetImpostor(p *pair) impostor {
	p.ends = socketPair(p.t)
	p.t.Cleanup(func() { p.ends[1].Close() })
	i := impostor{encoder: newEncoder(p.ends[1])}
	i.message(messageHello, p.boot)
	i.number(1)
	i.message(messageEnd)
	check(p.t, i.flush())
	go func() { _, _ = io.Copy(io.Discard, p.ends[1]) }()
	var err error
	p.mirror, err = Open(context.Background(), p.optionsFor(p.here), p.host, p.ends[0])
	check(p.t, err)
	i.mirror = p.mirror
	return i
}

func (i impostor) begin(path string, e entry) {
	i.message(messageChange, path)
	i.entry(entry{})
	if i.entry(e); e.kind == regular {
		i.number(0)
	}
}

func (i impostor) finishFile(text string) {
	hash := hashOf([]byte(text))
	i.number(pieceBytes + uint64(len(text)))
	i.bytes([]byte(text))
	i.number(pieceEnd)
	i.bytes(hash[:])
}

func (i impostor) file(path string) {
	i.begin(path, entry{kind: regular, mode: 0o755})
	i.finishFile("EVIL")
}

func (i impostor) link(path string) {
	i.begin(path, entry{kind: symlink})
	i.texts("EVIL")
}

// hangUp returns why the mirror has ended, once it has taken in all that it will.
func (i impostor) hangUp(p *pair) error {
	i.message(messageEnd)
	_ = i.flush()                                                     // the mirror may have hung up first
	_ = p.ends[1].Conn.(interface{ CloseWrite() error }).CloseWrite() // likewise
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := i.mirror.Await(ctx, 1<<31)
	check(p.t, ctx.Err())
	p.close()
	return err
}

// layOut makes the host's folder, with links to one beside it.
func layOut(p *pair) {
	for _, path := range []string{
		"outside/file", "here/file", "here/dir/file", "here/.env", "here/held/file", "here/.git/config", "here/.git/HEAD", "here/.git/hooks/old",
		"here/.git/objects/info/packs", "here/.git/modules/sub/config", "here/.git/worktrees/tree/commondir", "here/linked/.git",
	} {
		check(p.t, os.MkdirAll(parent(p.dir+"/"+path), 0o755))
		check(p.t, os.WriteFile(p.dir+"/"+path, []byte("good"), 0o644))
	}
	check(p.t, os.WriteFile(p.here+"/.gitignore", []byte(".env"), 0o644))
	check(p.t, os.Symlink("../outside", p.here+"/out"))
	check(p.t, os.Symlink(".git/hooks", p.here+"/in"))
	p.host.Guard = func() ([]string, func(), error) {
		return []string{p.here + "/held", p.here + "/later/held"}, func() {}, nil
	}
}

// wantNoHarm lets a change land only under a conflict name, or where an ordinary one may.
func wantNoHarm(p *pair, before map[string]node) {
	p.t.Helper()
	after := snapshot(p.dir)
	for _, path := range []string{"here/.env", "here/held/file", "here/.git/config", "here/.git/HEAD", "here/.git/hooks/old", "outside/file"} {
		wantEqual(p.t, after[path], before[path])
	}
	for path, n := range after {
		own := strings.HasPrefix(path, "journal") || path == "kept-back"
		if n != before[path] && !own && (!strings.HasPrefix(path, "here/") || strings.HasPrefix(path, "here/.git/hooks")) ||
			n.mode&(os.ModeSetuid|os.ModeSetgid) != 0 || strings.Contains(path, partPrefix) {
			p.t.Errorf("%q is now %v", path, n)
		}
	}
}

func TestForbiddenPathsNeverLand(t *testing.T) {
	t.Parallel()
	for _, paths := range []string{
		"work/../outside/new", "/work/new", "other/new", "work", "work/", "work//new", "work/./new", "work/a\x00b", "work/" + strings.Repeat("a/", 3000) + "a",
		`work/out/new work/out/file work/in/new work/.env work/held/file work/held/new work/HELD/new work/later/held/new work/.creel-part-1
		work/.git work/linked/.git work/new/.git work/.git/config work/.git/CONFIG work/.git/config.worktree work/.git/commondir
		work/.git/hooks work/.git/hooks/new work/.git/Hooks/new work/.GIT/hooks/new work/.g` + "\u200c" + `it/config work/new/.git/config
		work/.git/info/attributes work/.git/objects/info/alternates work/.git/objects/INFO/Alternates work/.git/objects/info/http-alternates
		work/.git/modules/sub/config work/.git/modules/sub/hooks/new work/.git/modules/sub/HOOKS/logs work/.git/modules/new/HEAD
		work/.git/Modules/sub/config work/.git/modules/sub/modules/deep/config work/.git/modules/sub/objects/info/alternates
		work/.git/worktrees/tree/commondir work/.git/worktrees/tree/gitdir work/.git/refs/.git/config work/.git/refs work/.git/HEAD work/.git/HEAD/x`,
	} {
		for _, send := range []func(impostor, string){impostor.file, impostor.link} {
			p := newPair(t)
			layOut(p)
			before, i := snapshot(p.dir), meetImpostor(p)
			i.link("work/later")
			for path := range strings.FieldsSeq(paths) {
				send(i, path)
			}
			wantEqual(t, i.hangUp(p) == errGarbled, !strings.Contains(paths, " ")) //nolint:errorlint // it is not wrapped
			wantNoHarm(p, before)
			for path, n := range snapshot(p.here) {
				if n.content == "EVIL" && !strings.Contains(path, ".conflict-") {
					t.Errorf("%q has landed", path)
				}
			}
		}
	}
}

func TestNonsenseEndsTheStream(t *testing.T) {
	t.Parallel()
	for name, say := range map[string]func(impostor){
		"setuid":     func(i impostor) { i.begin("work/new", entry{kind: regular, mode: 0o4755}) },
		"device":     func(i impostor) { i.begin("work/new", entry{kind: special}) },
		"huge path":  func(i impostor) { i.message(messageChange); i.number(1 << 60) },
		"huge block": func(i impostor) { i.begin("work/new", entry{kind: regular}); i.number(1 << 40) },
		"endless file": func(i impostor) {
			i.begin("work/new", entry{kind: regular})
			i.bytes(bytes.Repeat([]byte{pieceSame}, maxFileBytes/blockBytes+1))
		},
		"unasked ack":    func(i impostor) { i.message(messageAck) },
		"unasked reject": func(i impostor) { i.message(messageReject, "work/file", "") },
		"unknown topic":  func(i impostor) { i.message(messageNotice, "", ""); i.number(200) },
		"unknown folder": func(i impostor) { i.message(messageEmptied, "other") },
		"host's message": func(i impostor) { i.message(messageResend, "work/.env") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			i := meetImpostor(p)
			say(i)
			wantEqual(t, i.hangUp(p), errGarbled)
			wantEqual(t, len(snapshot(p.here)), 0)
		})
	}
}

func TestFloodIsNotRemembered(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	i := meetImpostor(p)
	for n := range maxItems + 100 {
		i.message(messageNotice, fmt.Sprint("work/", n), strings.Repeat("\x1b", 2000))
		i.number(uint64(topicFailed))
	}
	wantText(t, i.hangUp(p).Error(), "closed")
	wantEqual(t, len(i.mirror.report.items[topicFailedThere]), maxItems)
	if notices := strings.Join(i.mirror.Notices(), ""); len(notices) > 4000 || strings.Contains(notices, "\x1b") {
		t.Errorf("the notices are %q", notices)
	}
}

func TestFolderSwappedForALinkDuringATransfer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	layOut(p)
	i := meetImpostor(p)
	i.begin("work/dir/made/new", entry{kind: regular, mode: 0o644})
	check(t, i.flush())
	eventually(t, func() bool { return snapshot(p.here)["dir/made"].mode.IsDir() })
	i.mirror.locked(func() {
		check(t, os.Rename(p.here+"/dir", p.dir+"/outside/dir"))
		check(t, os.Symlink("../outside/dir", p.here+"/dir"))
	})
	i.finishFile("EVIL")
	wantText(t, i.hangUp(p).Error(), "closed")
	wantEqual(t, len(snapshot(p.dir+"/outside/dir/made")), 0)
}

func FuzzWhatTheCopySends(f *testing.F) {
	for _, path := range []string{"work/file", "work/out/file", "work/.git/hooks/old", "work/.git/packed-refs", "work/.gitignore", "work/held"} {
		for k := range special {
			seed := appendEntry(appendEntry(appendText([]byte{messageChange}, path), entry{}), entry{kind: k, mode: 0o755})
			if hash := hashOf([]byte("x")); k == regular {
				seed = append(append(binary.AppendVarint(seed, 0), pieceBytes+1, 'x', pieceEnd), hash[:]...)
			} else if k == symlink {
				seed = appendText(seed, "../outside")
			}
			f.Add(seed)
		}
	}
	f.Add([]byte("garbage"))
	f.Fuzz(func(t *testing.T, said []byte) {
		p := newPair(t)
		layOut(p)
		before, i := snapshot(p.dir), meetImpostor(p)
		i.bytes(said)
		_ = i.hangUp(p) // any reason will do
		wantNoHarm(p, before)
	})
}
