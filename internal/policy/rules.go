package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/jsregexp"
)

// The forms of OpenClaw's generated rules.
const (
	hashPrefix      = "sha256:cwd-argv:v1:"
	staleHashPrefix = "sha256:argv:"
	exactPrefix     = "=command:"
	nodePrefix      = "=node-command:"
)

// rule is a config.Rule made ready to match.
type rule struct {
	*config.Rule
	pattern string
	grant   bool

	compiled sync.Once
	regexp   *jsregexp.Regexp
	invalid  error
}

// ruleSet is one list of rules.
type ruleSet struct {
	names, paths patternIndex
	// saved has allow rules by their hash, and exact those for a whole text by their pattern.
	saved, exact map[string][]*rule
	size         int
}

func newRuleSet() *ruleSet { return &ruleSet{saved: map[string][]*rule{}, exact: map[string][]*rule{}} }

func newRule(entry *config.Rule, home string) *rule {
	return &rule{Rule: entry, pattern: expandHome(strings.TrimSpace(entry.Pattern), home)}
}

func (r *rule) namesPath() bool { return strings.ContainsAny(r.pattern, `/\~`) }

func (r *rule) isHash() bool { return strings.HasPrefix(r.ArgPattern, hashPrefix) }

func (s *ruleSet) add(r *rule) {
	switch s.size++; {
	case strings.HasPrefix(r.pattern, exactPrefix):
		s.exact[r.pattern] = append(s.exact[r.pattern], r)
	case r.namesPath():
		s.paths.add(r)
	default:
		s.names.add(r)
	}
}

func allowingRules(home string, allowlist, grants []config.Rule) *ruleSet {
	set := newRuleSet()
	for which, list := range [][]config.Rule{allowlist, grants} {
		for i := range list {
			r := newRule(&list[i], home)
			r.grant = which == 1
			switch {
			case stale(r.Rule) != "":
			case r.isHash() && !strings.HasPrefix(r.pattern, exactPrefix):
				set.saved[r.ArgPattern] = append(set.saved[r.ArgPattern], r)
			default:
				set.add(r)
			}
		}
	}
	return set
}

// holdingRules returns a denylist or an asklist. A path in one also stands for where it leads.
func holdingRules(home string, list []config.Rule) *ruleSet {
	set := newRuleSet()
	set.names.failsClosed, set.paths.failsClosed = true, true
	for i := range list {
		r := newRule(&list[i], home)
		if set.add(r); !strings.HasPrefix(r.pattern, "/") {
			continue
		}
		literal := r.pattern
		if i := strings.IndexAny(literal, "*?"); i >= 0 {
			literal = path.Dir(literal[:i] + "x")
		}
		if resolved := path.Join(hostpath.Real(literal), strings.TrimPrefix(r.pattern, literal)); resolved != r.pattern {
			set.add(&rule{Rule: r.Rule, pattern: resolved})
		}
	}
	return set
}

func (r *rule) compile() (*jsregexp.Regexp, error) {
	r.compiled.Do(func() {
		if strings.HasPrefix(r.ArgPattern, staleHashPrefix) {
			r.invalid = fault.Input.Errorf("it is a hash of an old form")
		} else {
			r.regexp, r.invalid = jsregexp.Compile(r.ArgPattern)
		}
	})
	return r.regexp, r.invalid
}

// Inactive says why an entry of an allowlist can never match, and is empty for one that can.
func Inactive(entry config.Rule) (why string) {
	r := newRule(&entry, "")
	if why := stale(&entry); why != "" || entry.ArgPattern == "" || r.isHash() {
		return why
	}
	if _, err := r.compile(); err != nil {
		return "its argPattern cannot be used: " + fault.From(err).Message
	}
	return ""
}

func stale(entry *config.Rule) (why string) {
	pattern, generated := strings.TrimSpace(entry.Pattern), entry.Source == config.SourceAllowAlways
	switch {
	case pattern == "":
		return "its pattern is empty"
	case strings.HasPrefix(entry.ArgPattern, staleHashPrefix):
		return "its argPattern is a hash of an old form, which is not tied to a directory"
	case strings.HasPrefix(pattern, exactPrefix) && !generated:
		return "only an approval can save a rule for a command's exact text"
	case generated && !strings.HasPrefix(entry.ArgPattern, hashPrefix) && !strings.HasPrefix(pattern, exactPrefix) && !strings.HasPrefix(pattern, nodePrefix):
		return "an older approval saved it without tying it to a directory and arguments"
	}
	return ""
}

// argvHash is OpenClaw's digest of a directory and arguments.
func argvHash(dir string, args []string) string {
	field := func(to []byte, text string) []byte { return fmt.Appendf(to, "%d\x00%s\x00", len(text), text) }
	data := fmt.Appendf(field(nil, strings.ReplaceAll(dir, `\`, "/")), "%d\x00", len(args))
	for _, arg := range args {
		data = field(data, arg)
	}
	return hashPrefix + digest(data)
}

func exactPattern(text string) string {
	return exactPrefix + digest([]byte(strings.TrimSpace(text)))[:16]
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
