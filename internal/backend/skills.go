package backend

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/skill"
)

// SkillsPoint is the empty folder of a writable workspace over which other skills are mounted.
const SkillsPoint = ".openclaw/sandbox-skills"

// SkillsCopy is the folder that CopySkills fills.
func (r *Request) SkillsCopy() string { return filepath.Join(r.Dir, "skills") }

func (r *Request) seesInPlace(s skill.Skill) bool {
	return r.Access == AccessReadWrite && hostpath.Within(s.Dir, r.Workspace)
}

// copiedSkills are the eligible ones that the sandbox does not see in its workspace.
func (r *Request) copiedSkills() []skill.Skill {
	return slices.DeleteFunc(slices.Clone(r.Skills), func(s skill.Skill) bool {
		return !s.Eligible() || r.seesInPlace(s)
	})
}

// SkillPaths returns where the sandbox sees each eligible skill, by its name.
func (p *Plan) SkillPaths(request *Request) map[string]string {
	paths := map[string]string{}
	for _, s := range request.Skills {
		if s.Eligible() && request.seesInPlace(s) {
			paths[s.Name] = hostpath.Rebase(s.Dir, request.Workspace, p.Workdir)
		}
	}
	if i := slices.IndexFunc(p.Mounts, func(m Mount) bool { return m.Role == RoleSkills }); i >= 0 {
		dir := filepath.Join(p.Workdir, "skills")
		if p.Mounts[i].Source == request.SkillsCopy() {
			dir = filepath.Join(p.Workdir, SkillsPoint, "skills")
		}
		for folder, s := range skill.ByFolder(request.copiedSkills()) {
			paths[s.Name] = filepath.Join(dir, folder)
		}
	}
	return paths
}

func (p *Plan) addSkills(request *Request) {
	if len(request.copiedSkills()) == 0 {
		return
	}
	// Mounted in the mount that holds the workspace, so that its aliases show them too.
	holder := p.Mounts[slices.IndexFunc(p.Mounts, func(m Mount) bool { return m.Source == p.HostWorkspace })]
	mount := Mount{Role: RoleSkills, Source: filepath.Join(request.SkillsCopy(), "skills"), Target: filepath.Join(holder.Target, "skills"), ReadOnly: true, Reason: "a copy of the eligible skills"}
	if request.Access == AccessReadWrite {
		if err := request.checkSkillsPoint(); err != nil {
			p.Notes = append(p.Notes, "skills from outside the workspace are not shown: "+err.Error())
			return
		}
		// The kernel drops the mount if the host removes the folder, as `git clean` does.
		if info, err := os.Stat(filepath.Join(request.Workspace, SkillsPoint)); err == nil {
			mount.Identity = fmt.Sprint(hostpath.IdentityOf(info), " ", info.ModTime().UnixNano())
		}
	}
	// In a private workspace too, what the agent has put at skills is not covered.
	own, err := os.ReadDir(filepath.Join(p.HostWorkspace, "skills"))
	if request.Access == AccessReadWrite || len(own) > 0 || err != nil && !os.IsNotExist(err) {
		mount.Source, mount.Target = request.SkillsCopy(), filepath.Join(holder.Target, SkillsPoint)
	}
	p.Mounts = append(p.Mounts, mount)
}

func (r *Request) checkSkillsPoint() error {
	parent := r.Workspace
	for _, name := range []string{filepath.Dir(SkillsPoint), SkillsPoint} {
		path := filepath.Join(r.Workspace, name)
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && unix.Access(parent, unix.W_OK) == nil:
			return nil
		case err != nil:
			return fmt.Errorf("%s cannot be made", path)
		case !info.IsDir():
			return fmt.Errorf("%s is not a folder", path)
		case slices.Contains(r.Hidden, path):
			return fmt.Errorf("%s holds Creel's own state", path)
		}
		parent = path
	}
	return nil
}

// CopySkills brings the sandbox's copy of the skills up to date, and makes the folder that
// it is mounted on. It returns what could not be copied.
func (r *Request) CopySkills() (problems []string, err error) {
	skills := r.copiedSkills()
	if len(skills) == 0 && hostpath.Identity(r.SkillsCopy()) == "" {
		return nil, nil
	}
	if err = r.MakeOwnFolder(r.Dir); err != nil {
		return nil, err
	}
	if problems, err = skill.Copy(skills, r.SkillsCopy(), r.Hidden); err == nil && len(skills) > 0 && r.Access == AccessReadWrite && !r.Distant && r.checkSkillsPoint() == nil {
		err = makeSkillsPoint(r.Workspace)
	}
	if err != nil {
		return nil, fault.Sandbox.Errorf("cannot put the skills in the sandbox, so nothing was run: %w", err).
			WithFix("mend what that names, or turn the skills off with `creel config set agents.defaults.skills []`")
	}
	return problems, nil
}

func makeSkillsPoint(workspace string) error {
	root, err := hostpath.OpenReal(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	top, err := root.Stat(".")
	for _, name := range []string{filepath.Dir(SkillsPoint), SkillsPoint} {
		if err != nil {
			break
		}
		if err = root.Mkdir(name, 0o755); errors.Is(err, fs.ErrExist) {
			err = nil
		} else if owner := top.Sys().(*syscall.Stat_t); err == nil && os.Geteuid() == 0 {
			err = root.Lchown(name, int(owner.Uid), int(owner.Gid))
		}
	}
	return err
}

// HasSkillsPoint reports whether a workspace has the folder that CopySkills makes.
func HasSkillsPoint(workspace string) bool {
	return hostpath.Identity(filepath.Join(workspace, SkillsPoint)) != ""
}

// RemoveSkillsPoint takes away the empty folders that CopySkills made in a workspace.
func RemoveSkillsPoint(workspace string) {
	for _, name := range []string{SkillsPoint, filepath.Dir(SkillsPoint)} {
		if path := filepath.Join(workspace, name); hostpath.Real(path) == path {
			_ = unix.Rmdir(path) // one with something in it stays
		}
	}
}
