package toolchain

import (
	"os"
	"strings"
	"testing"
)

func BenchmarkDiscover(b *testing.B) {
	req := Request{Env: map[string]string{}, Workspace: b.TempDir()}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		req.Env[name] = value
	}
	for b.Loop() {
		Discover(req)
	}
}
