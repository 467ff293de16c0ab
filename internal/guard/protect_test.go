package guard

import (
	"errors"
	"strings"
	"testing"

	"github.com/creel/creel/internal/fault"
)

var protected = []string{"**/.mcp.json", ".claude/settings*.json", "**/.vscode/tasks.json", "ci/**", "{x/y,z}.sh"}

func TestProtectedFilesAreHeld(t *testing.T) {
	f := newFixture(t, `mkdir ws; cd ws; mkdir -p .claude .vscode app/.vscode ci/jobs node_modules/m x conf
		touch .claude/settings.local.json .claude/other.json .vscode/tasks.json app/.vscode/tasks.json ci/jobs/a node_modules/m/.mcp.json x/y.sh conf/mcp
		ln -s conf/mcp .mcp.json`, protected...).open()
	want := ".claude/ .vscode/ ci .claude/settings.local.json .vscode/tasks.json conf/mcp x/y.sh app/.vscode/tasks.json"
	if got := f.held(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	f.quietCall("touch .claude/notes; rm -r node_modules; mkdir -p node_modules/n; touch node_modules/n/.mcp.json")
	f.quietCall("echo edited by the host >>.vscode/tasks.json")
}

func TestNewProtectedFilesAreReportedAndLeft(t *testing.T) {
	for _, test := range []struct{ name, setup, change, file string }{
		{"new", "", "echo {} >.mcp.json", ".mcp.json"},
		{"in a new folder", "", "mkdir .claude; echo {} >.claude/settings.json", ".claude/settings.json"},
		{"folder renamed into place", "mkdir e; touch e/tasks.json", "mv e .vscode", ".vscode/tasks.json"},
		{"folder linked into place", "mkdir e; touch e/tasks.json", "ln -s e .vscode", ".vscode"},
		{"behind the host's link", "mkdir e; ln -s e .vscode", "touch e/tasks.json", "e/tasks.json"},
		{"swapped by its parent", "mkdir a; touch a/.mcp.json", "mkdir b; touch b/.mcp.json; mv a old; mv b a", "a/.mcp.json"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, "mkdir ws; cd ws\n"+test.setup, protected...).open()
			if notices := f.call(test.change); !strings.Contains(notices, "/ws/"+test.file+" was written") {
				t.Errorf("got %q", notices)
			}
			f.quietCall("test -e " + test.file)
		})
	}
}

func TestProtectedFileIsHeldOnceTheHostEditsIt(t *testing.T) {
	f := newFixture(t, "mkdir ws", protected...).open()
	f.call("echo 1 >.mcp.json")
	if held, notices := f.held(), f.call("echo 2 >>.mcp.json"); held != "" || notices == "" {
		t.Errorf("the sandbox's own file: held %q, notices %q", held, notices)
	}
	f.in("echo 3 >>.mcp.json")
	if held := f.held(); held != ".mcp.json" {
		t.Errorf("held %q", held)
	}
}

func TestBadGlobs(t *testing.T) {
	for _, pattern := range []string{"", ".", "/etc/x", "../x", "a["} {
		if _, err := Open(Options{Protect: []string{pattern}}); !errors.Is(err, fault.Input) {
			t.Errorf("%q: got %v, want an input error", pattern, err)
		}
	}
}
