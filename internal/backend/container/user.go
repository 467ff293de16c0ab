package container

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/engine"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
)

// table is /etc/passwd or /etc/group, as fields. Both begin with a name, a password and an id.
type table [][]string

func parseTable(text []byte) (t table) {
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), ":"); len(fields) >= 4 {
			t = append(t, fields)
		}
	}
	return t
}

func (t table) text() (text []byte) {
	for _, fields := range t {
		text = fmt.Appendln(text, strings.Join(fields, ":"))
	}
	return text
}

// find takes a name or an id, and returns nil if there is no such entry.
func (t table) find(word string) []string {
	if i := slices.IndexFunc(t, func(fields []string) bool { return fields[0] == word || fields[2] == word }); i >= 0 {
		return t[i]
	}
	return nil
}

// id returns the number that a name or an id stands for.
func (t table) id(word string) (int, error) {
	if fields := t.find(word); fields != nil {
		word = fields[2]
	}
	id, err := strconv.ParseUint(word, 10, 31)
	return int(id), err
}

// named returns the table with an entry for id, if it has none.
func (t table) named(id int, rest ...string) table {
	name := "sandbox"
	if id == 0 {
		name = "root"
	}
	if t.find(fmt.Sprint(id)) != nil {
		return t
	} else if t.find(name) != nil {
		name += fmt.Sprint(id)
	}
	return append(t, append([]string{name, "x", fmt.Sprint(id)}, rest...))
}

// user is whom a container runs as.
type user struct {
	uid, gid int
	// isCaller says that on the host its files are this process's.
	isCaller     bool
	ownNamespace bool // of users
	flags        []string
}

func chooseUser(e *engine.Engine, info engine.Info, s settings, setting config.Setting[string], users, groups table) (u user, err error) {
	u.uid, u.gid = s.OwnerUID, s.OwnerGID
	switch name, group, hasGroup := strings.Cut(s.User, ":"); {
	case s.User != "":
		if known := users.find(name); !hasGroup && known != nil {
			group = known[3]
		} else if !hasGroup {
			group = name
		}
		if u.uid, err = users.id(name); err == nil {
			u.gid, err = groups.id(group)
		}
		if err != nil {
			return u, fault.Input.Errorf("the image %s has no user or group %q (%s)", s.Image, s.User, setting.Source).
				WithFix(`write it as "uid:gid", or take the key away to run as the workspace's owner`)
		}
	case info.Rootless && e.Kind == engine.Docker:
		u.uid, u.gid = 0, 0 // the only id that is the caller's
	case info.Rootless:
		u.uid, u.gid = os.Geteuid(), os.Getegid()
	}
	u.flags, u.isCaller = []string{"--user", fmt.Sprint(u.uid, ":", u.gid)}, u.uid == os.Geteuid()
	if known := users.find(s.User); known != nil {
		u.flags[1] = known[0] // by name, it gets its other groups too
	}
	switch {
	case info.Rootless && e.Kind == engine.Podman && u.uid != 0:
		namespace := "keep-id"
		if u.uid != os.Geteuid() || u.gid != os.Getegid() {
			namespace += fmt.Sprintf(":uid=%d,gid=%d", u.uid, u.gid)
		}
		u.flags, u.isCaller, u.ownNamespace = append(u.flags, "--userns", namespace), true, true
	case info.Rootless:
		u.isCaller = u.uid == 0
	case info.Remapped && u.uid == 0:
		return u, fault.Policy.Errorf("the engine keeps containers from being root (userns-remap), and this one would have to be").
			WithFix("give the workspace to an ordinary user, and leave %s unset", setting.ChangeWith)
	}
	return u, nil
}

// name gives the user an entry with its home, among the image's own, and returns its name.
func (u user) name(s share, home string, users, groups table) (string, error) {
	users = users.named(u.uid, fmt.Sprint(u.gid), "", home, "/bin/sh")
	entry := users.find(fmt.Sprint(u.uid))
	const homeField = 5
	if len(entry) > homeField {
		entry[homeField] = home
	}
	return entry[0], cmp.Or(s.write("passwd", users.text()), s.write("group", groups.named(u.gid, "").text()))
}

// give lets the user write one new file of the sandbox's own. Only root can give a file away.
func (u user) give(path string) error {
	switch {
	case os.Geteuid() == 0:
		return os.Lchown(path, u.uid, u.gid)
	case u.isCaller:
		return nil
	}
	return os.Chmod(path, 0o777) // the folder above is still private
}

// giveFolder also hands over what a sandbox with another user has left in it.
func (u user) giveFolder(dir string) error {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return cmp.Or(err, u.give(dir))
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) == u.uid {
		return nil
	}
	// The top comes last, so that a hand-over which was cut short is taken up again.
	if err := hostpath.ChownBeneath(dir, u.uid, u.gid); err != nil {
		return err
	}
	return u.give(dir)
}
