package creel

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/creel/creel"

// layers is the table of docs/architecture.md. A package may import those before it,
// and is known by the first part of its path under internal/.
var layers = [][]string{
	{"fault", "hostpath", "spelling", "plaintext", "boundedjson", "socket", "statefile", "statedir", "regularfile", "progress", "json5", "watcher"},
	{"config", "patch", "wire", "confine", "cgroup", "toolchain", "gitrepo", "jsregexp", "shell", "skill", "audit", "engine", "ssh", "openshell", "tree"},
	{"guest", "guestprogram", "image", "policy", "guard", "backend", "approval", "companion"},
	{"sandbox", "tool"},
	{"."},
	{"admin", "gateway", "mcp", "cli"},
	{"cmd", "bench"},
}

func goList(t *testing.T, goos string, args ...string) []string {
	t.Helper()
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Env = append(command.Environ(), "GOOS="+goos)
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func unit(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(path, module+"/"), "internal/"), "/")
	if path == module {
		return "."
	}
	return name
}

func TestImportsPointOneWay(t *testing.T) {
	order := slices.Concat(layers...)
	for _, goos := range []string{"linux", "darwin"} {
		for _, line := range goList(t, goos, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
			paths := strings.Fields(line)
			// Only tests use these.
			if name := unit(paths[0]); name == "testhost" || name == "conformance" || strings.HasSuffix(paths[0], "/gittest") {
				continue
			}
			place := slices.Index(order, unit(paths[0]))
			if place < 0 {
				t.Errorf("%s is in no layer", paths[0])
			}
			for _, imported := range paths[1:] {
				if paths[0] == module+"/bench" && imported == module+"/internal/testhost/sshd" {
					continue
				}
				if other := slices.Index(order, unit(imported)); strings.HasPrefix(imported, module) && (other > place || other < 0) || imported == "testing" {
					t.Errorf("on %s, %s imports %s", goos, paths[0], imported)
				}
			}
		}
	}
}

func TestForbiddenDependencies(t *testing.T) {
	for _, rule := range []struct{ of, on, why string }{
		{"./internal/guest", module + "/internal/config", "the guest is given no secret"},
		{"./internal/guest", module + "/internal/policy", "the guest has no say in policy"},
		{"./internal/guest", "net/http", "every sandbox pays for the guest's start-up"},
		{"./internal/tool", module + "/internal/backend", "tools are the same on every backend"},
		{".", "github.com/spf13/cobra", "a program that embeds Creel does not want its CLI"},
		{".", "github.com/modelcontextprotocol/go-sdk/mcp", "nor its MCP server"},
	} {
		if slices.Contains(goList(t, "linux", "-deps", rule.of), rule.on) {
			t.Errorf("%s depends on %s, but %s", rule.of, rule.on, rule.why)
		}
	}
}
