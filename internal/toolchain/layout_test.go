package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creel/creel/internal/hostpath"
)

// scene is a host in a temporary folder, and what a sandbox should make of it.
// In every string, ^ is that folder and ~ is the home in it. The workspace is
// ~/work, the state is in ~/.creel, and ^/usr is the system.
type scene struct {
	files  []string // "file", "file = text", "program*", "folder/" or "link -> target"
	env    []string // "NAME=value"
	online bool

	shown, unseen []string // paths that do and do not lead to something inside
	sets          []string // "NAME=value"; an empty value is an unset variable
}

func (s scene) build(t testing.TB) (req Request, system []string, expand func(string) string) {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	expand = strings.NewReplacer("~", top+"/home", "^", top).Replace
	for _, spec := range append(slices.Clone(s.files), "~/work/", "~/diary", "^/usr/bin/") {
		if err := create(expand(spec)); err != nil {
			t.Fatal(err)
		}
	}
	req = Request{Env: map[string]string{"HOME": expand("~")}, Workspace: expand("~/work"), Hidden: []string{expand("~/.creel")}, Online: s.online}
	for _, variable := range s.env {
		name, value, _ := strings.Cut(expand(variable), "=")
		req.Env[name] = value
	}
	return req, []string{expand("^/usr")}, expand
}

func create(spec string) error {
	spec, text, _ := strings.Cut(spec, " = ")
	path, target, link := strings.Cut(spec, " -> ")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || strings.HasSuffix(path, "/") {
		return err
	}
	if link {
		return os.Symlink(target, path)
	}
	if path, program := strings.CutSuffix(path, "*"); program {
		return os.WriteFile(path, nil, 0o755)
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

func (s scene) check(t *testing.T) {
	t.Helper()
	req, system, expand := s.build(t)
	set := discover(req, system)
	checkShape(t, set, req, system)

	workspace, _ := filepath.EvalSymlinks(req.Workspace)
	inside := append([]Mount{{Source: workspace, Target: workspace}, {Source: system[0], Target: system[0]}}, set.Mounts...)
	for _, path := range s.shown {
		if !reachable(expand(path), inside, set.Links) {
			t.Errorf("%s is missing", path)
		}
	}
	for _, path := range append(s.unseen, "~/diary") {
		if _, err := os.Stat(expand(path)); err != nil {
			t.Errorf("%s is not on the host either", path)
		} else if reachable(expand(path), inside, set.Links) {
			t.Errorf("%s is exposed", path)
		}
	}
	for _, variable := range s.sets {
		if name, want, _ := strings.Cut(expand(variable), "="); set.Env[name] != want {
			t.Errorf("%s is %q, want %q", name, set.Env[name], want)
		}
	}
	if t.Failed() {
		t.Logf("%+v", set)
	}
}

// checkShape holds a Set to what its documentation promises.
func checkShape(t *testing.T, set Set, req Request, system []string) {
	t.Helper()
	taken := append([]string{req.Workspace}, system...)
	claim := func(path string) {
		if hostpath.WithinAny(path, taken) || hostpath.Within(req.Env["HOME"], path) {
			t.Errorf("%s collides with something else in the sandbox", path)
		}
		taken = append(taken, path)
	}
	for _, m := range set.Mounts {
		claim(m.Target)
		if resolved, _ := filepath.EvalSymlinks(m.Source); resolved != m.Source || m.Reason == "" {
			t.Errorf("%+v needs a real source and a reason", m)
		}
	}
	for _, l := range set.Links {
		claim(l.Path)
	}
	if !slices.IsSortedFunc(set.Mounts, func(a, b Mount) int { return comparePaths(a.Target, b.Target) }) {
		t.Error("the mounts are not sorted")
	}
}

// reachable walks a path as the kernel would in a sandbox made of these parts.
func reachable(path string, mounts []Mount, links []Link) bool {
	at, found := "/", false
	for rest, steps := path, 0; rest != ""; steps++ {
		var name, target string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, name)
		found = false
		if i := slices.IndexFunc(mounts, func(m Mount) bool { return hostpath.Within(next, m.Target) }); i >= 0 {
			onHost := mounts[i].Source + next[len(mounts[i].Target):]
			_, err := os.Lstat(onHost)
			found = err == nil
			target, _ = os.Readlink(onHost)
		} else if i := slices.IndexFunc(links, func(l Link) bool { return l.Path == next }); i >= 0 {
			target = links[i].Target
		}
		switch {
		case steps > 1000:
			return false
		case target == "":
			at = next
		case filepath.IsAbs(target):
			at, rest = "/", target+"/"+rest
		default:
			rest = target + "/" + rest
		}
	}
	return found
}
