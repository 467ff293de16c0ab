package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// What is registered. The first of each is the active one. No endpoint is registered,
// and none is ever dialled: each leads to the same sandboxes.
var (
	gateways   = []string{"local", "lab"}
	workspaces = []string{"default", "team"}
)

func (r request) workspace() string {
	return cmp.Or(r.value("--workspace"), since(withWorkspaces, os.Getenv("OPENSHELL_WORKSPACE")), workspaces[0])
}

// gateway resolves the gateway's name without asking it.
func (r request) gateway() string {
	name := cmp.Or(r.value("--gateway-name"), r.value("--gateway"), os.Getenv("OPENSHELL_GATEWAY"))
	endpoint := cmp.Or(r.value("--gateway-endpoint"), os.Getenv("OPENSHELL_GATEWAY_ENDPOINT"))
	if r.command == "ssh-proxy" {
		endpoint = r.value("--server")
	}
	switch {
	case endpoint != "":
		return cmp.Or(name, endpoint)
	case name == "" && failure() == "no-gateway":
		fail("No active gateway. Set one with: openshell gateway select <name>")
	case name != "" && !slices.Contains(gateways, name):
		fail(fmt.Sprintf("Unknown gateway '%s'.", name))
	}
	return cmp.Or(name, gateways[0])
}

// failure is the way in which the test wants the gateway broken.
func failure() string {
	kind, _ := os.ReadFile(statePath("failure"))
	return string(kind)
}

// connect fails as any request to the gateway could.
func (r request) connect() {
	r.gateway()
	switch failure() {
	case "unreachable":
		chain := []string{"transport error", "tcp connect error", "Connection refused (os error 111)"}
		if r.command == "sandbox create" {
			chain = slices.Insert(chain, 0, "failed to connect to gateway")
		}
		fail(chain...)
	case "unauthenticated":
		refuse("Unauthenticated", "missing authorization header")
	case "hang":
		// In a child, which a caller that gives up must end too.
		child := exec.Command(self, controlFlag, "hang")
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		check(child.Run())
		os.Exit(1)
	}
	if !slices.Contains(workspaces, r.workspace()) {
		refuse("NotFound", "workspace '%s' not found", r.workspace())
	}
}

// find asks the gateway for a sandbox.
func (r request) find(name string) *sandbox {
	r.connect()
	s := load(r.workspace(), name)
	if s == nil {
		refuse("NotFound", "sandbox not found")
	}
	return s
}
