package backend

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/testhost"
)

func TestBinds(t *testing.T) {
	home := hostpath.Real(t.TempDir())
	workspace := filepath.Join(home, "project")
	for _, name := range []string{"project/data/file", "shared/file", ".ssh/key", ".creel/creel.json"} {
		testhost.Write(t, filepath.Join(home, name), "")
	}
	testhost.Equal(t, os.Symlink(home+"/.ssh", workspace+"/keys"), nil)
	testhost.Equal(t, os.Symlink(home+"/shared", workspace+"/out"), nil)
	for _, test := range []struct {
		bind    string
		lenient bool
		refusal string
	}{
		{bind: workspace + "/data:/data:ro"},
		{bind: workspace + "/data:/data:rx", refusal: "not understood"},
		{bind: "data:/data", refusal: "not understood"},
		{bind: workspace + "/missing:/data", refusal: "no such file"},
		{bind: workspace + "/out:/data", refusal: "outside the workspace"},
		{bind: workspace + "/out:/data", lenient: true},
		{bind: workspace + "/data:/workspace/data", refusal: "cover part of /workspace"},
		{bind: workspace + "/data:" + workspace, refusal: "cover part of " + workspace},
		{bind: workspace + "/data:/x/../agent", refusal: "cover part of /agent"},
		{bind: workspace + "/data:/agent", lenient: true},
		{bind: workspace + "/data:/proc/1", lenient: true, refusal: "for itself"},
		{bind: workspace + "/keys/not/yet:/data", lenient: true, refusal: ".ssh"},
		{bind: home + ":/data", lenient: true, refusal: "would expose"},
		{bind: home + "/.creel:/data", lenient: true, refusal: ".creel"},
		{bind: workspace + "/data:/data:ro,cached"},
		{bind: workspace + "/data:/data:rshared", refusal: "do not propagate"},
		{bind: home + "/shared:/data", lenient: true},
		{bind: home + "/engine:/data", lenient: true, refusal: "engine/docker.sock"},
		{bind: "/:/data", lenient: true, refusal: "would expose"},
		{bind: "/var:/data", lenient: true, refusal: "would expose /var/run"},
		{bind: "/var/run/docker.sock:/data", lenient: true, refusal: "would expose /"},
		{bind: "/etc/../etc/ssl:/data", lenient: true, refusal: "would expose /etc"},
	} {
		request := &Request{Workspace: workspace, Access: AccessReadWrite, Hidden: []string{home + "/.creel"}, Env: map[string]string{"HOME": home, "DOCKER_HOST": "unix://" + home + "/engine/docker.sock"}}
		docker := &request.Config.Docker
		docker.Workdir.Value, docker.Binds = "/workspace", []config.Setting[string]{{Value: test.bind}}
		docker.AllowExternalSources.Value, docker.AllowReservedTargets.Value = test.lenient, test.lenient
		mounts, err := Binds(request)
		switch {
		case (err != nil) != (test.refusal != ""):
			t.Errorf("%s: got %v, want %q", test.bind, err, test.refusal)
		case err != nil:
			testhost.Contains(t, err.Error(), test.refusal, "Fix: ")
		default:
			testhost.Equal(t, mounts[0].Source, hostpath.Real(mounts[0].Source))
		}
	}
}

func TestEveryBlockedSourceIsRefusedWhateverTheFlags(t *testing.T) {
	home := hostpath.Real(t.TempDir())
	for source := range strings.FieldsSeq("/etc /proc /sys /dev /root /boot /run /var/run ~/.aws ~/.cargo ~/.config ~/.docker ~/.gnupg ~/.netrc ~/.npm ~/.ssh") {
		for _, bind := range []string{source + ":/data", source + "/below:/data:ro"} {
			request := &Request{Workspace: home + "/project", Env: map[string]string{"HOME": home}}
			docker := &request.Config.Docker
			docker.Binds, docker.AllowExternalSources.Value, docker.AllowReservedTargets.Value = []config.Setting[string]{{Value: bind}}, true, true
			_, err := Binds(request)
			testhost.Contains(t, fmt.Sprint(err), "would expose")
		}
	}
}
