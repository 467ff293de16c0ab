package config

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/creel/creel/internal/json5"
)

// Env is a caller's environment. A gateway serves many callers, so nothing here
// reads the process's own.
type Env map[string]string

// variables looks names up in an Env, and remembers which the config depends on.
type variables struct {
	env       Env
	inline    *json5.Node // env.vars, which fills in what the caller lacks
	consulted map[string]string
}

func newVariables(env Env, inline *json5.Node) *variables {
	return &variables{env: env, inline: inline, consulted: map[string]string{}}
}

func inlineVars(root *json5.Node) *json5.Node { return root.Get("env").Get("vars") }

func (v *variables) get(name string) string {
	value := v.env[name]
	v.consulted[name] = value
	if value != "" {
		return value
	}
	if inline := v.inline.Get(name); inline != nil && inline.Kind == json5.String && !strings.Contains(inline.Text, "${") {
		return inline.Text
	}
	return ""
}

// substitute fills in each ${NAME}; $${NAME} is that text itself. A name that is
// unset or empty stays as written, and is returned.
func (v *variables) substitute(text string) (result string, unset []string) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		if !found {
			return out.String() + text, unset
		}
		rest := strings.TrimLeft(after, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")
		name := after[:len(after)-len(rest)]
		rest, closed := strings.CutPrefix(rest, "}")
		out.WriteString(before)
		switch {
		case !closed || name == "" || name[0] <= '9':
			out.WriteString("${")
			rest = after
		case strings.HasSuffix(before, "$"):
			out.WriteString("{" + name + "}")
		case v.get(name) == "":
			out.WriteString("${" + name + "}")
			unset = append(unset, name)
		default:
			out.WriteString(v.get(name))
		}
		text = rest
	}
}

// expandHome replaces a leading ~ with the caller's home directory.
func (v *variables) expandHome(path string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~")
	switch {
	case !ok:
		return path, nil
	case rest != "" && rest[0] != '/' && rest[0] != ':':
		return "", errors.New("~ stands only for the caller's own home, as in ~/project")
	case !filepath.IsAbs(v.get("HOME")):
		return "", errors.New("~ needs HOME, which is not set to an absolute path")
	}
	return filepath.Clean(v.get("HOME")) + rest, nil
}

// fromDir returns path, clean and absolute, taking a relative one from dir.
func fromDir(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
