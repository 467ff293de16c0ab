package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel/internal/gitrepo/gittest"
)

const filledRepo = `repo r; cd r; mkdir -p in out/deep; echo 1 >in/a; echo 2 >in/ab; echo 3 >out/deep/c; chmod +x in/a; ln -s file link
git add .; git commit -qm more
`

func indexAfter(host *gittest.Host, script string) []byte {
	host.T.Helper()
	host.Run(script)
	data, err := os.ReadFile(host.Root + "/r/.git/index")
	if err != nil {
		host.T.Fatal(err)
	}
	return data
}

func TestReadIndexAgreesWithGit(t *testing.T) {
	long := "for n in 200 4094 4095 5000; do git update-index --add --cacheinfo 100644,$(git rev-parse :file),$(printf %0${n}d 1); done"
	for name, script := range map[string]string{
		"plain":         "",
		"empty":         "git rm -qr .",
		"intent to add": "touch new; git add -N new",
		"conflict":      "git checkout -qb b; echo b >file; git commit -qam b; git checkout -q main; echo c >file; git commit -qam c; git merge b || test -f .git/MERGE_HEAD",
		"sparse":        "git sparse-checkout set --cone --sparse-index in",
		"long names":    long,
		"extensions":    "git -c index.threads=2 update-index --force-untracked-cache",
	} {
		for _, format := range []string{"sha1", "sha256"} {
			t.Run(name+" "+format, func(t *testing.T) {
				host := gittest.New(t)
				host.Run("export GIT_DEFAULT_HASH=" + format + "\n" + filledRepo + script)
				want := host.Run("git -C r ls-files --stage --sparse")
				for _, version := range []string{"2", "4"} { // git makes 3 of 2 where it must
					var got strings.Builder
					ok := ReadIndex(indexAfter(host, "git -C r update-index --index-version "+version), func(name, id []byte) {
						fmt.Fprintf(&got, "%06o %x %d\t%s\n", binary.BigEndian.Uint32(id), id[4:len(id)-4], id[len(id)-4]>>4&3, name)
					})
					if !ok || got.String() != want {
						t.Errorf("version %s: read %v:\n%s\nwant:\n%s", version, ok, &got, want)
					}
				}
			})
		}
	}
}

func TestIndexIdentityFollowsOnlyWhatIsStaged(t *testing.T) {
	host := gittest.New(t)
	identities := func(data []byte) (all string) {
		if !ReadIndex(data, func(name, id []byte) { all += fmt.Sprintf("%s %x\n", name, id) }) {
			t.Fatal("not read")
		}
		return all
	}
	before := indexAfter(host, filledRepo)
	for _, step := range []struct {
		script string
		same   bool
	}{
		{"touch -t 200101010000 file; git status", true},
		{"git update-index --index-version 4", true},
		{"git update-index --chmod +x file", false},
		{"git update-index --assume-unchanged link", false},
		{"git update-index --skip-worktree in/a", false},
		{"touch new; git add -N new", false},
		{"git add new", false},
	} {
		after := indexAfter(host, "cd r; "+step.script)
		if bytes.Equal(before, after) || (identities(before) == identities(after)) != step.same {
			t.Errorf("%s:\n%s\nbecame\n%s", step.script, identities(before), identities(after))
		}
		before = after
	}
}

func TestReadIndexRefuses(t *testing.T) {
	host := gittest.New(t)
	read := func(data []byte) bool {
		visited := false
		ok := ReadIndex(data, func(_, _ []byte) { visited = true })
		if visited && !ok {
			t.Fatalf("visited a part of %x", data)
		}
		return ok
	}
	unsummed := func(body []byte) []byte { return slices.Concat(body, make([]byte, sha1.Size)) }
	for _, script := range []string{filledRepo + "touch new; git add -N new", "git -C r update-index --index-version 4"} {
		data := indexAfter(host, script)
		body := data[:len(data)-sha1.Size]
		if !read(unsummed(body)) {
			t.Error("refused an index without a checksum")
		}
		for i := range body {
			damaged := slices.Clone(data)
			if damaged[i] ^= 0xff; read(damaged) || read(data[:i]) {
				t.Errorf("read an index that is damaged at %d", i)
			}
			// With no checksum some of these are valid, but none may be read in part.
			read(unsummed(damaged[:len(body)]))
			read(unsummed(body[:i]))
		}
	}
	if read(indexAfter(host, "git -C r update-index --split-index")) {
		t.Error("read a split index")
	}

	entry := append(make([]byte, objectOffset+sha1.Size), 0x0f, 0xff, 0)
	repeating := func(count int) []byte {
		return unsummed(slices.Concat(binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x04"), uint32(count+1)),
			entry, bytes.Repeat([]byte("a"), 1<<20), []byte{0}, bytes.Repeat(slices.Concat(entry, []byte("a\x00")), count)))
	}
	if !read(repeating(2)) || read(repeating(1000)) {
		t.Error("the bound on names is not between 3 MiB and 1 GiB for an index of 1 MiB")
	}
}
