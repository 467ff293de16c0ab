package skill

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/regularfile"
)

// A larger skill is not copied.
const (
	maxCopiedEntries = 20_000
	maxCopiedBytes   = 256 << 20
)

// ByFolder names a folder for each skill: its own folder's name, numbered if that is taken.
func ByFolder(skills []Skill) map[string]Skill {
	named := map[string]Skill{}
	for _, s := range skills {
		name := filepath.Base(s.Dir)
		for number := 2; named[name].Dir != ""; number++ {
			name = fmt.Sprint(filepath.Base(s.Dir), "-", number)
		}
		named[name] = s
	}
	return named
}

// Copy makes dir/skills hold these skills and no others, for any user to read, and dir
// invisible to git. It copies only the skills that have changed, and leaves out the hidden
// paths. A skill that cannot be copied is left out and reported.
func Copy(skills []Skill, dir string, hidden []string) (problems []string, err error) {
	copies, stampsFile := filepath.Join(dir, "skills"), dir+".json"
	stamps, fresh := map[string]string{}, map[string]string{}
	if text, err := os.ReadFile(stampsFile); err == nil && hostpath.Identity(copies) != "" {
		_ = json.Unmarshal(text, &stamps) // without them, all is copied again
	} else if err := errors.Join(makeDir(dir), makeDir(copies), writeFile(filepath.Join(dir, ".gitignore"), 0o644, strings.NewReader("*\n"))); err != nil {
		return nil, err
	}
	named := ByFolder(skills)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		s := named[name]
		// The state directory is hidden, and holds skills.
		skipped := slices.DeleteFunc(slices.Clone(hidden), func(path string) bool { return !hostpath.Within(path, s.Dir) })
		if fresh[name], err = copyIfChanged(s.Dir, filepath.Join(copies, name), dir+".new", stamps[name], skipped); err != nil {
			problems = append(problems, fmt.Sprintf("The skill %q is not in the sandbox: %v.", s.Name, err))
			delete(fresh, name)
		}
	}
	entries, err := os.ReadDir(copies)
	for _, entry := range entries {
		if _, wanted := fresh[entry.Name()]; !wanted {
			err = errors.Join(err, os.RemoveAll(filepath.Join(copies, entry.Name())))
		}
	}
	if err != nil || maps.Equal(stamps, fresh) && len(fresh) > 0 {
		return problems, err
	}
	text, _ := json.Marshal(fresh) // plain data cannot fail
	return problems, os.WriteFile(stampsFile, text, 0o600)
}

type entry struct {
	path string
	mode fs.FileMode
}

// copyIfChanged returns a stamp that changes whenever the source does.
func copyIfChanged(from, to, work, lastStamp string, skipped []string) (stamp string, err error) {
	source, err := hostpath.OpenReal(from)
	if err != nil {
		return "", err
	}
	defer source.Close()
	entries, stamp, err := survey(source, from, skipped)
	if err != nil || stamp != "" && stamp == lastStamp {
		return stamp, err
	}
	defer os.RemoveAll(work)
	err = os.RemoveAll(work)
	for _, e := range entries {
		if err == nil {
			err = copyEntry(source, e, filepath.Join(work, e.path))
		}
	}
	if err != nil {
		return "", err
	}
	return stamp, cmp.Or(os.RemoveAll(to), os.Rename(work, to))
}

// survey gives no stamp if a file is so new that it could change unnoticed.
func survey(source *os.Root, dir string, skipped []string) (entries []entry, stamp string, err error) {
	hash, settled, now := sha256.New(), true, time.Now()
	var size int64
	err = fs.WalkDir(source.FS(), ".", func(path string, found fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if found.Name() == ".git" || slices.Contains(skipped, filepath.Join(dir, path)) {
			if found.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		if size += info.Size(); size > maxCopiedBytes || len(entries) >= maxCopiedEntries {
			return fmt.Errorf("%s has over %d files or %d MiB", dir, maxCopiedEntries, maxCopiedBytes>>20)
		}
		changed := info.ModTime()
		if info.Mode().IsRegular() {
			changed = time.Unix(0, versionOf(filepath.Join(dir, path)).changed) // an archive can set the other time
		}
		fmt.Fprintln(hash, dir, path, info.Mode(), info.Size(), changed.UnixNano())
		entries, settled = append(entries, entry{path, info.Mode()}), settled && hostpath.Settled(changed, now)
		return nil
	})
	if settled {
		stamp = fmt.Sprintf("%x", hash.Sum(nil))
	}
	return entries, stamp, err
}

// copyEntry keeps a link as it is, so that it leads only to what the sandbox can reach anyway.
func copyEntry(source *os.Root, e entry, to string) error {
	switch {
	case e.mode.IsDir():
		return makeDir(to)
	case e.mode&fs.ModeSymlink != 0:
		target, err := source.Readlink(e.path)
		return cmp.Or(err, os.Symlink(target, to))
	case e.mode.IsRegular():
		file, _, err := regularfile.Open(source.OpenFile, e.path, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer file.Close()
		mode := fs.FileMode(0o644)
		if e.mode&0o100 != 0 {
			mode = 0o755
		}
		return writeFile(to, mode, io.LimitReader(file, maxCopiedBytes))
	}
	return nil
}

// The modes are set apart, since the umask may close them.
func makeDir(path string) error { return cmp.Or(os.MkdirAll(path, 0o755), os.Chmod(path, 0o755)) }

func writeFile(path string, mode fs.FileMode, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Chmod(mode), file.Close())
}
