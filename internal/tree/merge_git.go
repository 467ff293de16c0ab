package tree

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"strings"
)

// forbidsInGit is true of whatever could make the host's git run something, or look elsewhere.
func (m *Mirror) forbidsInGit(in *incoming) bool {
	switch in.git.role {
	case roleWork:
		return false
	case roleGitDir:
		return in.holdsContent() || m.isOfKind(in.path, false) || in.git.nested && in.kind != absent && !m.isOfKind(in.path, true)
	}
	// Without one of these, git would take the work tree for the git directory, with any config in it.
	if name := in.git.name(in.path); (name == "refs" || name == "objects") && in.kind != directory && m.isHosts(in) {
		return true
	}
	// A submodule or work tree that the host does not have would be broken here without its config.
	return in.git.role == roleOutward || in.kind == symlink || in.git.nested && !m.isHosts(in)
}

// runsCommand matches a step of a rebase that `git rebase --continue` would give to the shell.
var runsCommand = regexp.MustCompile(`(?m)^\s*(x|exec)\s`)

// misleadsGit is like forbidsInGit, for what only the content shows.
func (in *incoming) misleadsGit() bool {
	text := string(in.content.kept)
	switch {
	case in.kind == absent || in.err != nil:
		return false
	case in.git.role == roleHead:
		return in.git.name(in.path) != "HEAD" || !strings.HasPrefix(text, "ref: refs/") && !isObjectName(strings.TrimRight(text, "\n"))
	}
	return in.git.isRebasePlan(in.path) && (!in.content.keep || runsCommand.MatchString(text))
}

// isHosts reports whether the host made the git directory, as only it can give one these files.
func (m *Mirror) isHosts(in *incoming) bool {
	dir := in.git.dir
	if _, asked := in.hosts[dir]; !asked {
		in.hosts[dir] = m.isOfKind(dir+"/config", false) || m.isOfKind(dir+"/commondir", false)
	}
	return in.hosts[dir]
}

// decideInGit reports whether the change has been dealt with. The index, the branches and HEAD
// belong together: after one of them has clashed, the host's hold for the rest of the batch.
func (m *Mirror) decideInGit(in *incoming, known record, now sight) (settled bool, err error) {
	g := in.git
	name := g.name(in.path)
	isBranch := strings.HasPrefix(name, "refs/heads/")
	switch {
	case in.kind == directory && (now.kind == absent || now.kind == directory):
		return false, nil
	case in.kind == absent && !m.isHosts(in) && (g.role == roleHead || !m.isOfKind(g.dir+"/HEAD", false)):
		return false, nil // a repository that the sandbox made, and is deleting
	case in.kind == absent && g.role == roleHead:
		in.clashed[g.dir] = true
		m.report.add(topicUndone, g.dir, "")
		return true, nil
	case g.role == roleObject, g.role == roleTable && in.kind != absent:
		// The sandbox cannot know which objects the host's newest commits need.
		return now.kind != absent, nil
	case in.kind == absent && (in.clashed[g.dir] || now.entry != known.entry):
		return true, nil
	}
	clash := now.entry != known.entry
	if g.role == roleRef && now.kind == absent {
		packed := m.packedRefs(g.dir)[name]
		if packed == "" {
			return false, nil
		}
		store, _ := m.look(g.dir + "/packed-refs") // it has just been read
		clash = (known.kind == regular || store.entry != m.known.get(g.dir+"/packed-refs").entry) && refHash(packed) != known.hash && refHash(packed) != in.hash
	}
	isNewLog := strings.HasPrefix(name, "logs/") && now.kind == absent
	clash = clash || in.clashed[g.dir] && (g.role != roleRef || isBranch) && !isNewLog
	if g.role == roleRefStore && in.kind == regular {
		if err := m.keepPackedBranches(in, clash); err != nil {
			return true, err
		}
	}
	if !clash {
		return false, nil
	}
	if g.role != roleState && (g.role != roleRef || isBranch) {
		in.clashed[g.dir] = true
		m.report.add(topicGitClash, g.dir, "")
	}
	switch commit := strings.TrimSpace(string(in.content.kept)); {
	case g.role == roleRef:
		err = m.keepBoth(in, topicBranch)
	case g.role == roleHead && in.err != nil:
		err = in.err
	case g.role == roleHead && isObjectName(commit):
		err = m.keepBranch(g, "refs/heads/detached", commit)
	}
	return true, err
}

func refHash(commit string) digest { return hashOf([]byte(commit + "\n")) }

func isObjectName(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil && (len(text) == 40 || len(text) == 64)
}

func parsePackedRefs(text []byte) map[string]string {
	refs := map[string]string{}
	for line := range bytes.Lines(text) {
		if commit, name, _ := strings.Cut(strings.TrimSpace(string(line)), " "); isObjectName(commit) {
			refs[name] = commit
		}
	}
	return refs
}

func (m *Mirror) packedRefs(gitDir string) map[string]string {
	now, _ := m.look(gitDir + "/packed-refs") // without it, none is packed
	if m.packed == nil || m.packedAs != now.entry {
		text, _ := m.readFile(gitDir+"/packed-refs", maxHeldBytes)
		m.packed, m.packedAs = parsePackedRefs(text), now.entry
	}
	return m.packed
}

// keepPackedBranches finds the branches that both sides moved, where the sandbox has since packed its own.
func (m *Mirror) keepPackedBranches(in *incoming, clash bool) error {
	if in.err != nil {
		return in.err
	}
	here := m.packedRefs(in.git.dir)
	for name, commit := range parsePackedRefs(in.content.kept) {
		path := in.git.dir + "/" + name
		if strings.HasPrefix(name, "refs/remotes/") || !isPlain(path) || classify(path).role != roleRef {
			continue
		}
		known := m.known.get(path)
		loose, err := m.look(path)
		same := loose.hash == refHash(commit) || here[name] == commit || known.hash == refHash(commit)
		if err == nil && !same && (clash || loose.entry != known.entry) {
			err = m.keepBranch(in.git, name, commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepBranch gives a commit of the sandbox's a branch, with a name like the one that it had.
func (m *Mirror) keepBranch(g gitPath, like, commit string) error {
	common := g.common()
	dir, name := split(common + "/" + like)
	path := dir + "/" + clashName(name, refHash(commit))
	if err := m.create(path, commit+"\n"); err != nil {
		return err
	}
	m.report.add(topicBranch, asReference(gitPath{dir: common}, path), "")
	return nil
}

// asReference makes a path that is shown as git's name for the reference.
func asReference(g gitPath, path string) string {
	return "/" + strings.TrimPrefix(g.name(path), "refs/heads/")
}
