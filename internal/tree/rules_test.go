package tree

import (
	"runtime"
	"strings"
	"testing"
)

func TestIgnoredFilesStayOnTheirSide(t *testing.T) {
	s := newScene(t, `git init -q; mkdir sub build
		printf '*.log\n!keep.log\nbuild/\n' > .gitignore; printf '!sub.log\n/local\n' > sub/.gitignore; echo mine >> .git/info/exclude
		touch a.log keep.log sub/sub.log sub/b.log sub/local local mine global outer build/out build/tracked tracked.log
		git add -f build/tracked tracked.log`)
	s.options.Folders[0].Above = []IgnoreFile{{Text: []byte("global\nkeep.log")}, {Prefix: "in/", Text: []byte("/in/outer")}}
	wantText(t, s.sync(), "not in the sandbox", `"a.log"`, `"build/out"`)
	s.wantFiles(s.there, ".gitignore", "sub/.gitignore", "keep.log", "sub/sub.log", "local", "build/tracked", "tracked.log")
	wantText(t, s.exec("echo 1 | tee a.log new.log tracked.log forced.log; git add -f forced.log"), "stays in the sandbox", `"new.log"`)
	wantEqual(t, s.onHost("test ! -e new.log; cat a.log tracked.log forced.log"), "1\n1")
}

func TestIndexInAnotherFolder(t *testing.T) {
	s := newScene(t, "git init -q; mkdir part; cd part; echo '*.log' > .gitignore; touch a.log b.log; git add -f a.log")
	git := GitFolder("x")
	s.options.Folders = []Folder{{Name: "work", Path: "part", Ignores: true, Index: git + "/index", Prefix: "part/"}, {Name: git, Path: ".git"}}
	s.exec("touch part/c.log; git add -f part/c.log; git commit -qm c")
	s.wantFiles(s.there, "part/.gitignore", "part/a.log", "part/c.log")
	wantEqual(t, s.onHost("git ls-tree -r --name-only HEAD; ls part/c.log"), "part/a.log\npart/c.log\npart/c.log")
}

func TestIncludeExcludeAndSkip(t *testing.T) {
	s := newScene(t, "printf '.env\ndist\n' > .gitignore; mkdir -p dist/keep big; touch .env dist/a dist/keep/b big/c hidden")
	s.options.Include, s.options.Exclude, s.options.Folders[0].Skip = []string{".env", "/dist/keep"}, []string{"big/"}, []string{"hidden"}
	wantText(t, s.exec("mkdir big; touch big/d dist/e dist/keep/f"), "sandbox.sync.exclude, so they are not", "sandbox.sync.exclude, so what is new")
	s.wantFiles(s.there, ".gitignore", ".env", "dist/keep/b", "big/d", "dist/e", "dist/keep/f")
	s.wantFiles(s.here, ".gitignore", ".env", "dist/a", "dist/keep/b", "big/c", "hidden", "dist/keep/f")
}

func TestEachNewFileThatStaysIsTold(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there is no watcher")
	}
	s := newScene(t, "echo build > .gitignore")
	for _, script := range []string{
		"mkdir -p build/a/b; touch build/a/b/1", "touch build/a/b/2", "mkdir -p build/a/c/d", "touch build/a/c/d/3",
		"rm -r build; mkdir -p build/a", "touch build/a/4",
	} {
		wantText(t, s.exec(script), `stays in the sandbox: "build/"`)
		wantEqual(t, s.sync(), "")
	}
	s.onHost(": > .gitignore")
	s.sync()
	s.exec("echo 5 > build/a/4")
	s.wantSame()
}

func TestRefusedFileArrivesOnceTheHostAllowsIt(t *testing.T) {
	s := newScene(t, "touch .gitignore")
	s.atOnce("echo out > .gitignore", "echo 1 > out")
	s.wantFiles(s.here, ".gitignore")
	s.onHost(": > .gitignore")
	s.sync()
	s.wantFiles(s.here, ".gitignore", "out")
}

func TestSandboxCannotFetchAnIgnoredFile(t *testing.T) {
	const track = "git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),"
	for name, scripts := range map[string][]string{
		"edit":             {": > .gitignore"},
		"negate":           {"echo '!*' > sub/.gitignore"},
		"delete":           {"rm .gitignore sub/.gitignore"},
		"link":             {"ln -sf file .gitignore"},
		"folder":           {"rm .gitignore; mkdir .gitignore; touch .gitignore/x"},
		"chmod":            {"chmod 200 .gitignore", "chmod 644 .gitignore; : > .gitignore"},
		"move its folder":  {"mv sub other"},
		"hide then show":   {"echo sub >> .gitignore", "rm sub/.gitignore", ": > .gitignore"},
		"index":            {track + ".env; " + track + "keys/key; " + track + "sub/local"},
		"index in steps":   {track + "keys/other", track + "keys/key"},
		"nested":           {"cd sub; git init -q; " + track + ".env; " + track + "local"},
		"git file":         {"git init -q --separate-git-dir store sub; cd sub; " + track + "local"},
		"info/exclude":     {": > .git/info/exclude"},
		"other repository": {"rm -rf .git; git init -q"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, `git init -q; mkdir sub keys; touch file; printf '.env\nkeys/\n' > .gitignore; echo local > sub/.gitignore
				echo mine >> .git/info/exclude; echo SECRET | tee .env sub/.env sub/local keys/key mine`)
			other := s.another()
			other.sync()
			for _, script := range append(scripts, "true") {
				s.exec(script)
				other.sync()
			}
			s.close()
			s.sync()
			for _, root := range []string{s.there, other.there} {
				for path, n := range snapshot(root) {
					if strings.Contains(n.content, "SECRET") {
						t.Errorf("%s has %s", root, path)
					}
				}
			}
			wantEqual(t, s.onHost("cat .env sub/.env sub/local keys/key mine | uniq -c | tr -d ' '"), "5SECRET")
		})
	}
}

func TestFileMadeInAFolderThatIsNoLongerTrackedIsKeptBack(t *testing.T) {
	s := newScene(t, "git init -q; mkdir keys; echo keys > .gitignore; touch keys/readme; git add -f keys")
	s.exec("git rm -q --cached keys/readme")
	s.onHost("echo SECRET > keys/key")
	wantText(t, s.exec("touch keys/key; git add -f keys/key; rm keys/key"), "Git ignored these until")
	s.close()
	s.exec("test ! -e keys/key")
}

func TestKeptBackFileSurvivesBeingSaved(t *testing.T) {
	s := newScene(t, "echo .env > .gitignore; echo SECRET > .env")
	s.exec(": > .gitignore")
	s.close()
	s.onHost("mv .env ..")
	s.sync()
	s.onHost("mv ../.env .")
	s.sync()
	s.wantFiles(s.there, ".gitignore")
}

func TestClashOfAnIgnoredFileStaysIgnored(t *testing.T) {
	s := newScene(t, "git init -q; echo .env > .gitignore; git add .; git commit -qm first; echo 1 > .env")
	s.options.Include = []string{".env"}
	wantText(t, s.atOnce("echo ours > .env", "echo theirs > .env"), `(as ".creel-conflicts/.env.conflict-`)
	wantEqual(t, s.onHost("git status -s; cat .env .creel-conflicts/.env.*"), "ours\ntheirs")
	s.wantFiles(s.there, ".env", ".gitignore")
}

func TestFileThatNoLongerCrossesIsSaidToRemain(t *testing.T) {
	s := newScene(t, "echo 1 > key; echo 2 > other")
	s.sync()
	s.onHost("echo key > .gitignore")
	wantText(t, s.sync(), `the sandbox keeps the version that it had: "key"`)
}
