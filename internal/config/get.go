package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/json5"
)

// Get returns, as JSON, the value written at key once includes are merged. If
// there is none, it returns what an agent inherits there, or else the default.
// It works on a config that is not valid.
func Get(stateDir string, env Env, key string) (json []byte, err error) {
	path, err := parseKey(key)
	if err != nil {
		return nil, err
	}
	l, err := loadDir(stateDir, env, nil)
	if err != nil {
		return nil, err
	}
	if n := l.root.At(path); n != nil {
		return n.JSON(), nil
	}
	if len(l.problems) > 0 { // the key may be in a file that could not be included
		return nil, report(l.problems)
	}
	if err := checkKey(path); err != nil {
		return nil, err
	}
	if n := l.fallback(path); n != nil {
		return n.JSON(), nil
	}
	return nil, fault.Input.Errorf("%s is not set in %s, and has no default", path, l.file).WithFix("set it with: creel config set '%s' VALUE", path)
}

// fallback returns the value in force at a key that is not set, or nil.
func (l *loader) fallback(path json5.Path) *json5.Node {
	c, id := l.check(), ""
	for _, listed := range c.roster.ids {
		entry := c.roster.byID[listed].key
		if !path.HasPrefix(entry) {
			continue
		}
		if id, path = listed, path[len(entry):]; path[0].Key != "tools" {
			path = keys("agents", "defaults").With(path...)
		}
		break
	}
	if slices.Equal(path, keys("agents", "defaults", "sandbox", "backend")) {
		return &json5.Node{Kind: json5.String, Text: resolveBackend(c.sandboxViews(id)).Value}
	}
	if n := l.root.At(path); n != nil {
		return n
	}
	// A default holds only within an entry of a map or list that exists.
	_, missing := l.root.Nearest(path)
	f, _ := schema().nearest(path[:len(path)-len(missing)])
	for _, step := range missing {
		if f, _ = f.field(step); f.name == "" {
			return nil
		}
	}
	return f.defaultValue()
}

func parseKey(key string) (json5.Path, error) {
	path, err := json5.ParsePath(key)
	if err != nil {
		return nil, fault.Input.Errorf("%.200q is not a key: %w", key, err).
			WithFix(`write it as agents.defaults.sandbox.mode, agents.list[0].id or tools.toolsBySender["id:a.b"]`)
	}
	return path, nil
}

// checkKey refuses a key that neither Creel nor OpenClaw has.
func checkKey(path json5.Path) error {
	f, rest := schema().nearest(path)
	if len(rest) == 0 {
		return nil
	}
	known := path[:len(path)-len(rest)]
	var found findings
	if i := slices.IndexFunc(f.alternatives(), func(r *rule) bool { return r.fields != nil }); i >= 0 && rest[0].IsKey() {
		// What follows the stray key shows which of its namesakes was meant.
		value := &json5.Node{Kind: json5.Object}
		if len(rest) > 1 {
			value.Members = []json5.Member{{Key: rest[1].Key}}
		}
		(&checker{findings: &found, top: schema()}).unknownKey(f.alternatives()[i], json5.Member{Key: rest[0].Key, Value: value}, known.With(rest[0]))
	} else {
		fix := "correct the key"
		if f.takes(json5.Array) {
			fix = fmt.Sprintf("name an element by its index, as %s[0]", known)
		}
		found.fail(json5.Pos{}, path, fmt.Sprintf("%s is %s", orTop(known), f.wants()), fix)
	}
	if all := slices.Concat(found.problems, found.warnings); len(all) > 0 {
		return refusal(all)
	}
	return nil
}

// refusal reports problems with a request rather than with a place in a file.
func refusal(problems []problem) error {
	var causes, fixes []string
	for _, p := range problems[:min(len(problems), maxReported)] {
		causes, fixes = append(causes, p.cause()), append(fixes, p.fix)
	}
	return fault.Input.Errorf("%s", strings.Join(causes, "\n")).WithFix("%s", strings.Join(fixes, "\n"))
}
