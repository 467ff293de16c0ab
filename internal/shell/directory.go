package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// changeDirectory follows cd, pushd and popd.
func (w *walker) changeDirectory(c invocation) outcome {
	before, name := w.at, c.args[0].Value
	options, operands, ok := Options{Short: "LP"}.Parse(c.args[1:])
	target := anyWord()
	switch {
	case !ok || name == "popd" || len(options) > 1:
	case len(operands) == 1 && !operands[0].is("-", "") && !strings.HasPrefix(operands[0].Value, "+"):
		target = operands[0]
	case len(operands) == 0 && name == "cd":
		target.Value, target.Known = w.home()
	}
	dirs := w.destinations(target, options.Has("P"))
	w.setDirs(dirs)
	if name != "cd" || !c.bare || w.started || w.repeated || len(dirs) != 1 || len(w.placeholders) > 0 ||
		unix.Access(dirs[0]+"/.", unix.X_OK) != nil {
		// It can also fail after it has moved, as when it cannot print or set $PWD.
		if name != "cd" || w.facts.fickle || w.prior.fickle {
			before = before.join(w.at)
		}
		return outcome{w.at, before}
	}
	// The directory is there and nothing has run that could remove it. If it goes all the
	// same, the line ends, so what follows is sure to run in it.
	w.src.edits = append(w.src.edits,
		edit{at: Span{c.at.Start, c.at.Start}, syntax: "{ "},
		edit{at: Span{c.at.End, c.at.End}, syntax: " || exit; }"})
	return w.here()
}

// destinations returns where a change of directory can lead, or nil if that is not known.
// Unless it is physical, cd first takes ".." from the text of $PWD, and only if that fails
// from the disk.
func (w *walker) destinations(target Arg, physical bool) (dirs []string) {
	if inner := strings.TrimLeft(target.Value, "./"); strings.Contains(inner+"/", "/../") {
		return nil // what comes before the ".." may have become a link by then
	}
	disk := w.plan.Disk
	for _, path := range paths(target, w.at.dirs) {
		onDisk, logical := disk.Resolve(path), filepath.Clean(path)
		switch climbs := strings.Contains(path+"/", "/../"); {
		case onDisk.Real == "" || climbs && !onDisk.Exists && !disk.Resolve(path[:strings.Index(path+"/", "/../")]).Exists:
			return nil
		case physical:
			dirs = append(dirs, onDisk.Real)
		case climbs && disk.Resolve(logical).Real != onDisk.Real:
			dirs = append(dirs, logical, onDisk.Real)
		default:
			dirs = append(dirs, logical)
		}
	}
	slices.Sort(dirs)
	if dirs = slices.Compact(dirs); len(dirs) > maxDirs {
		return nil
	}
	return dirs
}
