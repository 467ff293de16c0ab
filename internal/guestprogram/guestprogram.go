// Package guestprogram finds a static guest for a place that cannot run Creel's own program.
package guestprogram

import (
	"cmp"
	"context"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/progress"
	"github.com/creel/creel/internal/statefile"
	"github.com/creel/creel/internal/wire"
)

// Cache keeps one guest for each CPU in a folder that no sandbox can write.
type Cache struct {
	dir        string
	source     fs.FS
	sourceHash func() string
}

// NewCache takes the part of Creel's module that cmd/creel-guest is compiled from.
func NewCache(dir string, source fs.FS) *Cache {
	return &Cache{dir: dir, source: source, sourceHash: sync.OnceValue(func() string { return hashTree(source) })}
}

// Get returns the path of a guest for a CPU, named as by GOARCH: a copy of one that lies
// beside this program, or of this program if that is static, or else one that it compiles.
// env is for the Go toolchain, which must not lie in a writable folder.
func (c *Cache) Get(ctx context.Context, arch string, env map[string]string, writable []string) (string, error) {
	machine, supported := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]
	if !supported {
		return "", fault.Sandbox.Errorf("Creel has no guest for a %q CPU", arch).WithFix("use a machine with amd64 or arm64")
	}
	ready := findReady(arch, machine, writable)
	var key string
	if info, err := os.Stat(ready); err == nil {
		key = fmt.Sprint(hostpath.IdentityOf(info), info.Size(), info.ModTime().UnixNano())
	} else {
		key = c.sourceHash()
	}
	path := filepath.Join(c.dir, fmt.Sprintf("%s-%.12x", arch, sha256.Sum256([]byte(key))))
	if hostpath.Identity(path) != "" {
		return path, nil
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return "", err
	}
	unlock, err := statefile.Lock(ctx, filepath.Join(c.dir, "lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	if hostpath.Identity(path) != "" {
		return path, nil
	}
	older, _ := fs.Glob(os.DirFS(c.dir), arch+"-*")
	for _, name := range older {
		os.Remove(filepath.Join(c.dir, name)) // a running sandbox has its own link to its guest
	}
	if ready == "" {
		work := filepath.Join(c.dir, "source")
		defer os.RemoveAll(work)
		if ready, err = c.compile(ctx, work, arch, env, writable); err != nil {
			return "", err
		}
	}
	return path, install(ready, path)
}

func findReady(arch string, machine elf.Machine, writable []string) string {
	var candidates []string
	if program, err := os.Executable(); err == nil {
		for _, name := range []string{wire.GuestName + "-" + arch, wire.GuestName} {
			// A guest runs errands with privileges, so a sandbox must have had no hand in it.
			path, _ := hostpath.Program(name, filepath.Dir(program), writable)
			candidates = append(candidates, path)
		}
	}
	if runtime.GOOS == "linux" {
		candidates = append(candidates, "/proc/self/exe")
	}
	for _, path := range candidates {
		if isStatic(path, machine) {
			return path
		}
	}
	return ""
}

func isStatic(path string, machine elf.Machine) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Machine == machine && !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

func hashTree(tree fs.FS) string {
	hash := sha256.New()
	_ = fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, _ error) error { // it is embedded
		content, _ := fs.ReadFile(tree, path)
		fmt.Fprintf(hash, "%s %d %s", path, len(content), content)
		return nil
	})
	return string(hash.Sum(nil))
}

func (c *Cache) compile(ctx context.Context, work, arch string, env map[string]string, writable []string) (string, error) {
	failed := func(format string, args ...any) error {
		return fault.Sandbox.Errorf("this sandbox needs a static guest for linux/%s, and "+format, append([]any{arch}, args...)...).
			WithFix("build one with `CGO_ENABLED=0 GOOS=linux GOARCH=%s go build ./cmd/%s` in Creel's source, and put it beside creel", arch, wire.GuestName)
	}
	toolchain, path := hostpath.Program("go", env["PATH"]+":/usr/local/go/bin", writable)
	if toolchain == "" {
		return "", failed("there is no Go toolchain on PATH to compile it")
	}
	progress.Say(ctx, "Compiling the program that runs inside the sandbox, which is done once")
	if err := cmp.Or(os.RemoveAll(work), os.CopyFS(work, c.source)); err != nil {
		return "", err
	}
	env = maps.Clone(env)
	maps.Copy(env, map[string]string{
		"PATH": path, "CGO_ENABLED": "0", "GOOS": "linux", "GOARCH": arch, "GOWORK": "off", "GO111MODULE": "on", "GOFLAGS": "-buildvcs=false",
		"HOME": cmp.Or(env["HOME"], c.dir),
	})
	build := exec.CommandContext(ctx, toolchain, "build", "-trimpath", "-ldflags=-s -w", "-o", wire.GuestName, "./cmd/"+wire.GuestName)
	build.Dir, build.Env = work, wire.Environment(env)
	if output, err := build.CombinedOutput(); err != nil {
		return "", cmp.Or(ctx.Err(), failed("compiling it failed (%w): %.2000s", err, output))
	}
	return filepath.Join(work, wire.GuestName), nil
}

func install(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	pending, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithStaticPermissions(0o555))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // only acts after a failure that is already being returned
	if _, err := io.Copy(pending.File, source); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
