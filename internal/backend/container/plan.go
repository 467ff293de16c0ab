package container

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/creel/creel/internal/backend"
	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// usualHome is not one that an image is likely to have installed something in.
const usualHome = "/home/creel"

// settings are the values, besides mounts and bounds, that a container cannot change.
type settings struct {
	Image  string `json:"image"`
	Prefix string `json:"containerPrefix"`
	Setup  string `json:"setupCommand"`
	// User is as configured. If it is not, the workspace's owner is the user.
	User     string   `json:"user"`
	OwnerUID int      `json:"workspace owner"`
	OwnerGID int      `json:"workspace group"`
	Seccomp  string   `json:"seccompProfile"` // its hash
	AppArmor string   `json:"apparmorProfile"`
	DNS      []string `json:"dns"`
	Hosts    []string `json:"extraHosts"`
}

// Plan implements backend.Backend. It asks nothing of the engine.
func (*Backend) Plan(request *backend.Request) (*backend.Plan, error) {
	docker := request.Config.Docker
	plan, err := backend.NewPlan(request, homeOf(request), false)
	if err != nil {
		return nil, err
	}
	plan.Finish(request)
	if i := slices.IndexFunc(plan.Mounts, func(m backend.Mount) bool { return m.Role == backend.RoleBind && m.Target == "/etc" }); i >= 0 {
		return nil, fault.Policy.Errorf("cannot mount %s at /etc (%s): the engine would make its own files in it", plan.Mounts[i].Source, plan.Mounts[i].SetBy).
			WithFix("bind the files or folders in it one by one")
	}
	owner, err := os.Stat(request.Workspace)
	if err != nil {
		return nil, fault.Input.Errorf("cannot use the workspace: %w", err).WithFix("name a folder that exists with --workspace")
	}
	s := settings{
		Image: docker.Image.Value, Prefix: docker.ContainerPrefix.Value, Setup: docker.SetupCommand.Value, User: docker.User.Value,
		OwnerUID: int(owner.Sys().(*syscall.Stat_t).Uid), OwnerGID: int(owner.Sys().(*syscall.Stat_t).Gid),
		AppArmor: docker.AppArmorProfile.Value, DNS: docker.DNS.Value, Hosts: docker.ExtraHosts.Value,
	}
	if s.Seccomp, err = hashProfile(docker.SeccompProfile, plan); err != nil {
		return nil, err
	}
	if s.Setup != "" {
		plan.Setup = &backend.Setup{Setting: docker.SetupCommand, Advise: func(output string) string { return adviseOnSetup(docker, s, output) }}
	}
	plan.Image, plan.Settings, plan.Env["GIT_CONFIG_SYSTEM"] = s.Image, s, sharedAt+"/gitconfig"
	plan.Bounds.ReadOnlyRoot, plan.Bounds.CapDrop, plan.Bounds.GPUs = docker.ReadOnlyRoot.Value, docker.CapDrop.Value, docker.GPUs.Value
	if limit, set := docker.Ulimits["locks"]; set {
		delete(plan.Bounds.Ulimits, "locks") // the guest tags jobs with it
		plan.Notes = append(plan.Notes, limit.Source.String()+" has no effect, since Linux ignores that limit")
	}
	return plan, nil
}

// homeOf keeps clear of the host's paths that the sandbox sees, since it could move
// whatever is mounted in its home.
func homeOf(request *backend.Request) string {
	paths := slices.Concat([]string{request.Workspace, request.Git.Top, request.Config.Docker.Workdir.Value}, request.Git.Outside, request.Git.Borrowed)
	if hostpath.WithinAny(usualHome, paths) || slices.ContainsFunc(paths, func(path string) bool { return hostpath.Within(path, usualHome) }) {
		return backend.OwnDir + "/home"
	}
	return usualHome
}

func hashProfile(profile config.Setting[string], plan *backend.Plan) (string, error) {
	if profile.Value == "" {
		return "", nil
	}
	if !hostpath.Avoids(profile.Value, plan.Writable()) {
		return "", fault.Policy.Errorf("the sandbox could rewrite its own seccomp profile, %s (%s)", profile.Value, profile.Source).
			WithFix("keep the profile outside the workspace and the writable binds")
	}
	text, err := os.ReadFile(profile.Value)
	if err != nil {
		return "", fault.Input.Errorf("cannot read the seccomp profile (%s): %w", profile.Source, err).WithFix("name a JSON file in the engine's format, or take the key away")
	}
	return fmt.Sprintf("%x", sha256.Sum256(text)), nil
}

// adviseOnSetup names the settings that stand in the way: those that the output points to,
// or if it points to none, all that could.
func adviseOnSetup(docker config.Docker, s settings, output string) string {
	const denied = `permission denied|not permitted|are you root|(be|as|need|require)s? (run as )?root|superuser`
	user, _, _ := strings.Cut(s.User, ":")
	isRoot := user == "0" || user == "root" || user == "" && s.OwnerUID == 0
	var likely, possible []string
	for _, cause := range []struct {
		applies       bool
		signs, advice string
	}{
		{
			docker.Network.Value == "none", `resolv|unreachable|bad address|unable to locate|failed to fetch|enotfound|eai_again|getaddrinfo|name or service|(not|n't|to) connect|dial tcp`,
			`the sandbox has no network: set ` + docker.Network.ChangeWith + ` to "bridge"`,
		},
		{docker.ReadOnlyRoot.Value, `read.only file ?system|erofs`, "its root is read-only: set " + docker.ReadOnlyRoot.ChangeWith + " to false"},
		{!isRoot, denied, `its user is not root: set ` + docker.User.ChangeWith + ` to "0:0"`},
		{slices.Contains(docker.CapDrop.Value, "ALL"), denied + `|setgroups|seteuid`, "it has no capabilities, which apt needs even as root: set " + docker.CapDrop.ChangeWith + " to []"},
	} {
		if !cause.applies {
			continue
		}
		if possible = append(possible, cause.advice); regexp.MustCompile("(?i)" + cause.signs).MatchString(output) {
			likely = append(likely, cause.advice)
		}
	}
	switch {
	case len(likely) > 0:
		return "it is likely that " + strings.Join(likely, "; and that ") + ". Or build an image that has what the command installs"
	case len(possible) > 0:
		return "mend the command. If it installs something, note that " + strings.Join(possible, "; ")
	}
	return "mend the command"
}
