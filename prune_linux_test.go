package creel

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/creel/creel/internal/testhost"
)

func TestAnOpenRuntimePrunesByItself(t *testing.T) {
	defer func(usual time.Duration) { pruneEvery = usual }(pruneEvery)
	pruneEvery = 20 * time.Millisecond
	state, workspace := filepath.Join(t.TempDir(), "state"), t.TempDir()
	configure := func(limits string) {
		testhost.Write(t, state+"/new", `{agents: {defaults: {sandbox: {scope: "session", workspaceAccess: "none", prune: {`+limits+`}}}}}`)
		testhost.Equal(t, os.Rename(state+"/new", state+"/creel.json"), nil)
	}
	// An old sandbox that is in use is not taken away between two calls.
	configure("maxAgeDays: 1e-9")
	runtime, err := Open(Options{StateDir: state})
	if err != nil {
		t.Fatal(err)
	}
	defer runtime.Close()
	for session, command := range map[string]string{"scratch": "true", "work": "echo work > file"} {
		if result := runtime.Session(Selection{Workspace: workspace, Session: session}).Call(t.Context(), "exec", []byte(`{"command": "`+command+`"}`)); result.IsError {
			testhost.Lacks(t, "the native backend does not work here: %s", result.Text())
		}
	}
	listed := func() (summary string) {
		sandboxes, _ := runtime.Sandboxes(ThisProcess(), Filter{})
		for _, s := range sandboxes {
			summary += s.Status + " "
		}
		return summary
	}
	time.Sleep(5 * pruneEvery)
	testhost.Equal(t, listed(), "idle idle ")
	configure("idleHours: 1e-9")
	testhost.Eventually(t, "only the one with work is left", func() bool { return listed() == "stopped " })
	testhost.Equal(t, runtime.Session(Selection{Workspace: workspace, Session: "work"}).Call(t.Context(), "ls", nil).Text(), "file\n")
	left, _ := runtime.Sandboxes(ThisProcess(), Filter{})
	testhost.Equal(t, runtime.Recreate(t.Context(), left[0].Name), nil)
}
