package config

import (
	"os"
	"path/filepath"
	"testing"
)

// A kernel with fine timestamps never shows two writes as one, so this test
// stands in for a coarse one by giving the old bytes the new stat.
func TestAYoungFileIsComparedByItsBytes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := takeSnapshot(path, 10, 0)
	if err != nil {
		t.Fatal(err)
	}
	s.data = []byte("old")
	s.settled.Store(false)
	if !s.changed() {
		t.Error("an edit within one tick went unnoticed")
	}
	s.settled.Store(true)
	if s.changed() {
		t.Error("a settled file was read again")
	}
}
