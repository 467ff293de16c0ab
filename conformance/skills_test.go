package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

// skills gives the user one in each place, and one that is not eligible.
func (b *box) skills(access string) {
	for dir, metadata := range map[string]string{
		b.path("skills/own"): "{}", b.state + "/skills/managed": "{openclaw: {requires: {bins: ['sh']}}}", b.home + "/more/group/extra": "{}",
		b.state + "/skills/unmet": "{openclaw: {requires: {bins: ['no-such-program']}}}",
	} {
		b.put(dir+"/SKILL.md", fmt.Sprintf("---\nname: %s\ndescription: A skill.\nmetadata: %s\n---\n", dir[strings.LastIndex(dir, "/")+1:], metadata))
	}
	b.put(b.state+"/skills/managed/run", "#!/bin/sh\necho ran\n")
	b.put(b.home+"/.ssh/key", "private key")
	b.host("ln -s ~/.ssh/key " + b.state + "/skills/managed/key; chmod -R go-rwx " + b.state + "/skills")
	b.configure(fmt.Sprintf(`{skills: {load: {extraDirs: ["~/more"]}}, agents: {defaults: {sandbox: {workspaceAccess: %q}}}}`, access))
}

func TestSkillsAreCopiedIntoAPrivateWorkspace(t *testing.T) {
	for _, access := range []string{"none", "ro"} {
		t.Run(access, func(t *testing.T) {
			eachBackend(t, func(b *box) {
				b.skills(access)
				testhost.Equal(b, b.sh("ls skills | xargs; skills/managed/run; touch /tmp/same"), "extra managed own\nran")
				testhost.Contains(b, b.call("read", args{"path": "skills/own/SKILL.md"}).Text(), "name: own")
				b.fails("echo x > skills/managed/run", "touch skills/new", "cat skills/managed/key")
				if b.openShell == nil { // where it is a link
					b.fails("mv skills away")
				}
				testhost.Equal(b, len(b.sandboxes()[0].Work), 0)

				b.put(b.state+"/skills/managed/run", "#!/bin/sh\necho new\n")
				testhost.Equal(b, os.RemoveAll(b.home+"/more/group"), nil)
				testhost.Equal(b, b.sh("test -e /tmp/same && ls skills | xargs; skills/managed/run"), "managed own\nnew")
				testhost.Equal(b, b.host("ls -A"), "README\nskills\n")
			})
		})
	}
}

func TestSkillsFromOutsideAWritableWorkspaceAreReadOnlyAndUnseenByGit(t *testing.T) {
	eachBackend(t, func(b *box) {
		shown := b.workdir() + "/.openclaw/sandbox-skills/skills"
		b.skills("rw")
		b.host(initRepository)
		testhost.Equal(b, b.sh("ls "+shown+" | xargs; "+shown+"/managed/run; git add -A; git status --short; test -w skills/own/SKILL.md"), "extra managed\nran")
		b.fails("echo x > "+shown+"/managed/run", "touch '"+b.hostPath(".openclaw/sandbox-skills/skills/new")+"'")
		testhost.Equal(b, b.host("git status --short; find . -path './.openclaw/*' -type f"), "")
		testhost.Equal(b, b.host("ls -A") == ".git\nREADME\nskills\n", b.mode != "")
		explanation, _ := b.session().Explain(b.Context())
		testhost.Contains(b, fmt.Sprint(explanation.Skills), b.workdir()+"/skills/own", shown+"/extra", "no-such-program")

		b.host("git clean -fdq")
		testhost.Equal(b, b.sh(shown+"/managed/run"), "ran")
		b.recreate()
		testhost.Equal(b, b.host("ls -A"), ".git\nREADME\nskills\n")

		b.host("mkdir ../elsewhere; ln -s ../elsewhere .openclaw")
		b.fails("ls " + shown)
		testhost.Equal(b, b.host("ls -A ../elsewhere"), "")
	})
}

func (b *box) stage(name string, content []byte) string {
	b.Helper()
	staged, err := b.session().Stage(b.Context(), name, bytes.NewReader(content))
	if err != nil {
		b.Fatal(err)
	}
	return staged.Path
}

func TestStagedMediaArrivesWholeAndReplacesNothing(t *testing.T) {
	eachBackend(t, func(b *box) {
		content := bytes.Repeat([]byte{0xff, 0xfe, 0, '\r', '\n'}, 1<<20)
		b.put("../original", string(content))
		for _, access := range []string{"none", "ro", "rw"} {
			b.configureSandbox("workspaceAccess: %q", access)
			path := b.stage(access+" $x.bin", content)
			testhost.Equal(b, path, b.workdir()+"/media/inbound/"+access+" $x.bin")
			testhost.Equal(b, b.sh("cksum < '"+path+"'")+"\n", b.host("cksum < ../original"))
			testhost.Equal(b, b.get("media/inbound/"+access+" $x.bin") == string(content), access == "rw" && b.mode != "remote")
		}
		b.background(args{"command": testhost.Sleeper()})
		for _, want := range [][2]string{{"one", "note.txt"}, {"two", "note-2.txt"}, {"one", "note.txt"}, {"", "note-3.txt"}} {
			path := b.stage("note.txt", []byte(want[0]))
			testhost.Equal(b, path, b.workdir()+"/media/inbound/"+want[1])
			testhost.Equal(b, b.sh("cat "+path), want[0])
		}
		for _, name := range []string{"", "..", "../x", "a\nb"} {
			_, err := b.session().Stage(b.Context(), name, strings.NewReader("x"))
			testhost.Equal(b, errors.Is(err, creel.ErrInput), true)
		}
		_, err := b.session().Stage(b.Context(), "endless", io.MultiReader(bytes.NewReader(make([]byte, creel.MaxStagedBytes)), strings.NewReader("x")))
		testhost.Equal(b, errors.Is(err, creel.ErrLimit), true)

		b.sh("rm -r media; ln -s /tmp media")
		_, err = b.session().Stage(b.Context(), "out", strings.NewReader("x"))
		testhost.Equal(b, errors.Is(err, creel.ErrPolicy), true)
	})
}

func TestSkillsCoverNothingOfTheAgents(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.configureSandbox(`workspaceAccess: "none"`)
		b.sh("mkdir skills; echo mine > skills/notes")
		b.skills("none")
		testhost.Equal(b, b.sh("cat skills/notes; .openclaw/sandbox-skills/skills/managed/run"), "mine\nran")
	})
}
