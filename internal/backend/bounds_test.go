package backend

import (
	"cmp"
	"path/filepath"
	"testing"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/testhost"
)

func TestWhichOfTwoPlansAllowsLess(t *testing.T) {
	home := hostpath.Real(t.TempDir())
	for _, name := range []string{"project/a/file", "project/b/file", "project/secrets"} {
		testhost.Write(t, filepath.Join(home, name), "")
	}
	plan := func(keys string) *Plan {
		env := map[string]string{"HOME": home}
		hidden := []string{home + "/state"}
		if keys == "hidden" {
			keys, hidden = "", append(hidden, home+"/project/secrets")
		}
		loaded, err := config.Parse("creel.json", []byte("{agents: {defaults: {sandbox: {"+keys+"}}}}"), env)
		if err != nil {
			t.Fatal(err)
		}
		agent, _ := loaded.Agent("")
		request := &Request{
			Workspace: home + "/project", Dir: home + "/state/own", Hidden: hidden, Env: env, Config: agent.Sandbox,
			Access: cmp.Or(agent.Sandbox.WorkspaceAccess.Value, AccessReadWrite),
		}
		p, err := NewPlan(request, "/home/x", true)
		if err != nil {
			t.Fatal(err)
		}
		p.Finish(request)
		docker := agent.Sandbox.Docker
		p.Bounds.ReadOnlyRoot, p.Bounds.CapDrop, p.Bounds.GPUs = docker.ReadOnlyRoot.Value, docker.CapDrop.Value, docker.GPUs.Value
		return p
	}
	for _, pair := range [][2]string{
		{`workspaceAccess: "none"`, `workspaceAccess: "ro"`}, {`workspaceAccess: "ro"`, ``}, {`workspaceAccess: "none"`, `hidden`}, {`hidden`, ``},
		{``, `protect: []`}, {``, `docker: {network: "bridge"}`}, {``, `docker: {readOnlyRoot: false}`}, {``, `docker: {gpus: "all"}`},
		{``, `docker: {capDrop: ["NET_RAW"]}`}, {`docker: {capDrop: ["NET_RAW"]}`, `docker: {capDrop: []}`},
		{`docker: {pidsLimit: 100}`, ``}, {``, `docker: {pidsLimit: 100000}`}, {`docker: {memory: "1g"}`, `docker: {memory: "2g"}`}, {`docker: {cpus: 1}`, ``},
		{`docker: {memory: "1g", memorySwap: "2g"}`, `docker: {memory: "1g", memorySwap: -1}`},
		{`docker: {ulimits: {nofile: 10}}`, `docker: {ulimits: {nofile: -1}}`},
		{``, `docker: {binds: ["~/project/a:/a:ro"]}`}, {`docker: {binds: ["~/project/a:/a:ro"]}`, `docker: {binds: ["~/project/a:/a:rw"]}`},
		{`docker: {tmpfs: ["/tmp"]}`, ``},
	} {
		if less, more := plan(pair[0]), plan(pair[1]); !less.Within(more) || more.Within(less) {
			t.Errorf("{%s} should allow less than {%s}", pair[0], pair[1])
		}
	}
	for _, pair := range [][2]string{
		{`docker: {network: "a"}`, `docker: {network: "b"}`},
		{`docker: {binds: ["~/project/a:/a"]}`, `docker: {binds: ["~/project/b:/a"]}`},
		{`docker: {memory: "1g"}`, `docker: {memory: "2g", cpus: 1}`},
		{``, `docker: {binds: ["~/project/a:/workspace/a:ro"], dangerouslyAllowReservedContainerTargets: true}`},
		// The default may be lower or higher than either.
		{``, `docker: {ulimits: {nofile: 1000}}`},
	} {
		if a, b := plan(pair[0]), plan(pair[1]); a.Within(b) || b.Within(a) {
			t.Errorf("neither of {%s} and {%s} allows less", pair[0], pair[1])
		}
	}
}
