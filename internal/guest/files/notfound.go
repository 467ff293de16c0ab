package files

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/creel/creel/internal/fault"
)

// notFound says which part of abs, which the caller spelled as path, is missing,
// and what may have been meant.
func notFound(path, abs string) error {
	dir, name := filepath.Dir(abs), filepath.Base(abs)
	for ; dir != filepath.Dir(dir); dir, name = filepath.Dir(dir), filepath.Base(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
	}
	missing := filepath.Join(dir, name)
	if target, err := os.Readlink(missing); err == nil {
		return fault.Input.Errorf("%s does not exist: %s is a link to %s, which is missing", path, missing, escape(target)).
			WithFix("create the link's target, or use another path")
	}
	problem := fault.Input.Errorf("%s does not exist: there is no %s in %s", path, escape(name), escape(dir))
	near := nearNames(dir, name)
	if len(near) == 0 {
		return problem.WithFix("use `ls` on %s to see what is there", escape(dir))
	}
	for i := range near {
		near[i] = escape(filepath.Join(dir, near[i], strings.TrimPrefix(abs, missing)))
	}
	return problem.WithFix("did you mean %s?", strings.Join(near, " or "))
}

// nearNames returns the few names in dir that are most like name.
func nearNames(dir, name string) []string {
	const considered, suggested = 10_000, 3
	f, err := openDirectory(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(considered) // what was read before an error will do

	stem := func(s string) string { return cmp.Or(strings.TrimSuffix(s, filepath.Ext(s)), s) }
	want, reach := strings.ToLower(name), min(1+len(name)/4, 3)
	distance := map[string]int{}
	names = slices.DeleteFunc(names, func(candidate string) bool {
		have := strings.ToLower(candidate)
		d := reach + 1
		if max(len(have)-len(want), len(want)-len(have)) <= reach {
			d = levenshtein.ComputeDistance(have, want)
		}
		if stem(have) == stem(want) {
			d = min(d, reach)
		}
		distance[candidate] = d
		return d > reach
	})
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(distance[a], distance[b]), cmp.Compare(a, b)) })
	return names[:min(len(names), suggested)]
}
