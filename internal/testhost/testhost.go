// Package testhost gives tests what they need from the machine, or says that it is
// not there.
package testhost

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Lacks skips the test for want of something, but fails it in CI, which provides
// everything.
func Lacks(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Need calls Lacks unless the programs are on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Lacks(t, "%s is not installed", program)
		}
	}
}

// Write makes a file, and its folders. One that starts with #! can be run.
func Write(t testing.TB, path, content string) {
	t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		t.Fatal(err)
	}
}

// Read returns a file's content, or "(missing)".
func Read(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return "(missing)"
	}
	return string(content)
}

// Eventually fails the test unless the condition comes true.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Contains fails the test unless text holds every part.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

// Sleeper is a command that no other test runs, so that its processes can be counted.
func Sleeper() string { return fmt.Sprintf("sleep 600.%d", rand.Uint32()) }

// Processes counts the machine's processes whose arguments, joined by spaces, are line.
func Processes(line string) (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if arguments, _ := os.ReadFile(path); string(bytes.ReplaceAll(arguments, []byte{0}, []byte(" "))) == line+" " {
			count++
		}
	}
	return count
}

// BuildGuest compiles the static guest into dir.
func BuildGuest(dir string) error {
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "github.com/creel/creel/cmd/creel-guest")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the guest: %w: %s", err, output)
	}
	return nil
}
