package openshell

import (
	"slices"
	"testing"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/testhost"
)

func TestSSHConfigIsOnlyTheHostBlock(t *testing.T) {
	block := "Host any.alias\n    User sandbox\n    ProxyCommand proxy\n"
	config, alias, err := scripted(t, "echo ' WARN Host early\n"+block+"WARN late'").SSHConfig(t.Context(), box)
	succeeds(t, err)
	testhost.Equal(t, config, block)
	testhost.Equal(t, alias, "any.alias")
}

func TestSSHReachesAnUnregisteredEndpoint(t *testing.T) {
	eachGeneration(t, func(t *testing.T, r rig, generation string) {
		if r.Endpoint = "https://gateway.invalid/it's $HOME%20"; generation != "ancient" {
			r.Workspace = "team"
		}
		r.ensure()
		testhost.Equal(t, r.inside("echo in"), "in\n")
		proxy := r.Calls()[len(r.Calls())-1]
		if proxy[0] != "ssh-proxy" || !slices.Contains(proxy, "--server="+r.Endpoint) || !slices.Contains(proxy, r.Endpoint) {
			t.Errorf("the proxy got %q", proxy)
		}

		r.Endpoint += "\n  LocalCommand x"
		_, _, err := r.SSHConfig(t.Context(), box)
		fails(t, err, fault.Input, keys+".gatewayEndpoint")
	})
}
