package conformance

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"strings"
	"testing"

	"github.com/creel/creel"
	"github.com/creel/creel/internal/testhost"
)

func TestFileToolsSeeWhatExecSees(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.sh("echo from exec > /tmp/x")
		testhost.Equal(b, b.call("read", args{"path": "/tmp/x"}).Text(), "from exec\n")
		for _, path := range []string{"/tmp/new/y", "~/y", "deep/er/y", b.hostPath("by host path")} {
			testhost.Equal(b, b.call("write", args{"path": path, "content": path}).Details["created"], true)
			testhost.Equal(b, b.sh(`cat `+strings.ReplaceAll(path, " ", `\ `)), path)
		}
		testhost.Equal(b, b.call("ls", args{}).Text(), "README\nby host path\ndeep/\n")
		b.refused(creel.ErrPolicy, "write", args{"path": "/usr/x", "content": ""}, "read-only")
	})
}

func TestWritesChangeOnlyWhatWasAsked(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.put("script", "#!/bin/sh\r\necho caf\xe9\r\nold")
		b.put("linked", "old\n")
		link := "ln"
		if b.mode != "" {
			link = "ln -s" // hard links are not copied as such
		}
		b.host("chmod 750 script; ln -s script alias; " + link + " linked twin")
		before := b.host("stat -c '%n %a %u %g %h %F' *")
		edit := func(path string) *creel.Result {
			return b.call("edit", args{"path": path, "edits": []args{{"oldText": "old", "newText": "new\nlines"}}})
		}
		testhost.Contains(b, edit("alias").Details["diff"].(string), "-old", "+new")
		edit("linked")
		testhost.Equal(b, b.kept().get("script"), "#!/bin/sh\r\necho caf\xe9\r\nnew\r\nlines")
		testhost.Equal(b, b.kept().get("twin"), "new\nlines\n")
		testhost.Equal(b, b.kept().host("stat -c '%n %a %u %g %h %F' *"), before)
		testhost.Equal(b, b.call("write", args{"path": "README", "content": "hello\n"}).Details["changed"], false)

		b.sh("touch made")
		testhost.Equal(b, b.kept().host("stat -c '%u %g %a' made"), b.host("stat -c '%u %g %a' README"))
	})
}

// Owners are not copied to another machine.
func TestAnotherUsersFileIsNamedAsSuch(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	each(t, local, func(b *box) {
		b.host("mkdir theirs; echo old > theirs/f; chown -R 1234:1234 theirs; chmod 444 README")
		b.refused(creel.ErrPolicy, "write", args{"path": "theirs/f", "content": "new"}, "another user", "chown")
		b.refused(creel.ErrPolicy, "write", args{"path": "theirs/sub/new", "content": "new"}, "another user", "chown")
		b.refused(creel.ErrPolicy, "write", args{"path": "README", "content": "new"}, "chmod u+w")
		testhost.Equal(b, b.get("theirs/f"), "old\n")
	})
}

func TestPatchAppliesWholeOrNotAtAll(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.put("b", "b\n")
		const start = "*** Begin Patch\n*** Add File: new/a\n+a\n*** Delete File: b\n"
		b.refused(creel.ErrInput, "apply_patch", args{"input": start + "*** Update File: c\n@@\n-x\n+y\n*** End Patch"})
		b.refused(creel.ErrInput, "apply_patch", args{"input": start + "*** Add File: README\n+x\n*** End Patch"}, "README")
		testhost.Equal(b, b.kept().host("ls -A"), "README\nb\n")

		b.call("apply_patch", args{"input": start + "*** End Patch"})
		b.call("apply_patch", args{"input": "--- a/README\n+++ b/README\n@@ -1 +1 @@\n-hello\n+bye\n"})
		testhost.Equal(b, b.kept().host("ls -A; cat README new/a"), "README\nnew\nbye\na\n")
	})
}

func TestFailedEditShowsTheClosestLines(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.put("main.go", "package main\n\nfunc total(items []int) int {\n\treturn 0\n}\n")
		b.refused(creel.ErrInput, "edit", args{"path": "main.go", "edits": []args{{"oldText": "func total(item []int) int {", "newText": ""}}}, "func total(items []int) int {")
	})
}

func TestReadPagesAndTellsKindsApart(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.host("seq 1000000 > long; printf 'a\\0b' > blob")
		page := b.call("read", args{"path": "long", "offset": 999_990, "limit": 2})
		testhost.Equal(b, *page.Content[0].Text, "999990\n999991\n")
		testhost.Equal(b, page.Details["content"], "999990\n999991\n")
		testhost.Contains(b, page.Text(), "offset 999992")
		testhost.Equal(b, b.call("read", args{"path": "long"}).Details["truncated"], true)
		testhost.Contains(b, b.call("read", args{"path": "blob"}).Text(), "binary")

		var picture bytes.Buffer
		if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
			b.Fatal(err)
		}
		b.kept().put("picture", picture.String())
		shown := b.call("read", args{"path": "picture"}).Content[1]
		testhost.Equal(b, shown.Type+" "+shown.MIMEType, "image image/png")
		testhost.Equal(b, string(shown.Data), picture.String())
	})
}

func TestBindsAgreeForEveryTool(t *testing.T) {
	each(t, local, func(b *box) {
		b.put(b.home+"/data/file", "data\n")
		b.put(b.home+"/ref/file", "ref\n")
		b.configureSandbox(`docker: {binds: ["~/data:/data:rw", "~/ref:/ref:ro"]}`)
		b.refused(creel.ErrPolicy, "ls", args{}, "dangerouslyAllowExternalBindSources")
		b.configureSandbox(`docker: {binds: ["~/data:/data:rw", "~/ref:/ref:ro"], dangerouslyAllowExternalBindSources: true}`)
		b.call("edit", args{"path": "/data/file", "edits": []args{{"oldText": "data", "newText": "edited"}}})
		b.call("apply_patch", args{"input": "*** Begin Patch\n*** Add File: /data/added\n+x\n*** End Patch"})
		testhost.Equal(b, b.call("exec", args{"command": "cat * /ref/file", "workdir": "/data"}).Text(), "x\nedited\nref\n")
		b.refused(creel.ErrPolicy, "write", args{"path": "/ref/file", "content": "x"}, "read-only")
		b.fails("touch /ref/new")

		b.configure("{}")
		b.fails("ls /data")
		testhost.Equal(b, b.get(b.home+"/data/file"), "edited\n")
	})
}

func TestWorkspaceAccess(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.configureSandbox(`workspaceAccess: "ro"`)
		testhost.Equal(b, b.call("read", args{"path": b.agentDir() + "/README"}).Text(), "hello\n")
		b.fails("touch "+b.agentDir()+"/x", "cat README", "cat '"+b.path("README")+"'")
		b.refused(creel.ErrPolicy, "write", args{"path": "x", "content": ""}, "workspaceAccess", "creel.json")
		tools, _ := b.session().Tools()
		testhost.Equal(b, len(tools), 4)

		b.configureSandbox(`workspaceAccess: "none"`)
		b.fails("ls "+b.agentDir(), "cat README", "cat '"+b.path("README")+"'")
		b.call("write", args{"path": "private", "content": "mine"})
		if private := b.explain().EffectiveHostWorkspaceRoot; b.mode == "remote" {
			testhost.Equal(b, b.kept().get("private"), "mine")
			testhost.Equal(b, b.get(private+"/private"), "(missing)")
		} else {
			testhost.Equal(b, b.get(private+"/private"), "mine")
			testhost.Equal(b, b.sandboxes()[0].PrivateWorkspace, private)
		}
		testhost.Equal(b, b.host("ls -A"), "README\n")
	})
}

func TestFileToolsCanBeKeptToTheWorkspace(t *testing.T) {
	eachBackend(t, func(b *box) {
		b.configure("{tools: {fs: {workspaceOnly: true}}}")
		b.sh("echo x > /tmp/x; ln -s /tmp out")
		b.refused(creel.ErrPolicy, "read", args{"path": "out/x"}, "tools.fs.workspaceOnly")
		b.call("read", args{"path": b.hostPath("README")})
	})
}
