// Package statedir finds the folder in which Creel keeps its config and state.
package statedir

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// Dir is a state directory. Its paths are real paths.
type Dir struct {
	// Config holds the config file.
	Config string
	// Own holds all that Creel writes. It is Config, unless that is OpenClaw's.
	Own string
}

// Open returns the state directory that is given, else the one that the
// environment names, else the default. It makes Own if need be, and makes it private.
func Open(given string) (Dir, error) {
	path := cmp.Or(given, os.Getenv("CREEL_STATE_DIR"), os.Getenv("OPENCLAW_STATE_DIR"), "~/.creel")
	home, homeErr := os.UserHomeDir()
	if rest, found := strings.CutPrefix(path+"/", "~/"); found {
		if homeErr != nil {
			return Dir{}, fault.Input.Errorf("cannot find %s: %w", path, homeErr).WithFix("set HOME, or name a folder with --state-dir or CREEL_STATE_DIR")
		}
		path = filepath.Join(home, rest)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return Dir{}, err
	}
	dir := Dir{Config: hostpath.Real(path)}
	dir.Own = dir.Config
	if _, err := os.Stat(filepath.Join(dir.Config, "state", "openclaw.sqlite")); err == nil {
		dir.Own = filepath.Join(dir.Config, "creel")
	}
	return dir, makePrivate(dir.Own, home)
}

func makePrivate(path, home string) error {
	refuse := func(format string, args ...any) error {
		return fault.Input.Errorf("cannot use %s as the state directory: "+format, append([]any{path}, args...)...).
			WithFix("name a folder of your own, for Creel alone, with --state-dir or CREEL_STATE_DIR")
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return refuse("%w", err)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return refuse("%w", err)
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return refuse("it belongs to another user")
	case info.Mode()&os.ModeSticky != 0 || filepath.Dir(path) == "/" && info.Mode().Perm() != 0o700 || home != "" && hostpath.Within(hostpath.Real(home), path):
		return refuse("other programs use it too")
	case info.Mode().Perm() != 0o700:
		return os.Chmod(path, 0o700)
	}
	return nil
}
