package config

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/docker/go-units"

	"github.com/creel/creel/internal/json5"
	"github.com/creel/creel/internal/spelling"
)

// This file holds the checks that the schema cannot state as data. None quotes
// the value, which may have come from a variable that holds a secret.

func wrong(what, fix string) *flaw    { return &flaw{what: what, fix: fix} }
func doubtful(what, fix string) *flaw { return &flaw{what: what, fix: fix, doubt: true} }

func checkAgentID(n *json5.Node) *flaw {
	if normalizeID(n.Text) == "" {
		return wrong("is not an agent id", fixAgentID)
	}
	return nil
}

func checkAbsolute(n *json5.Node) *flaw {
	if !path.IsAbs(n.Text) {
		return wrong("is not an absolute path", "start it with /")
	}
	return nil
}

func checkNoNUL(n *json5.Node) *flaw {
	if strings.ContainsRune(n.Text, 0) {
		return wrong("holds a NUL character", "remove it")
	}
	return nil
}

func checkWorkdir(n *json5.Node) *flaw {
	if path.Clean(n.Text) == "/" {
		return wrong("would cover the whole sandbox", "use a directory such as /workspace")
	}
	return checkAbsolute(n)
}

func checkTmpfs(n *json5.Node) *flaw {
	if !path.IsAbs(n.Text) {
		return wrong("is not an absolute path", "write it as /tmp, or /tmp:size=512m")
	}
	return nil
}

func checkProtectGlob(n *json5.Node) *flaw {
	if !doublestar.ValidatePattern(n.Text) {
		return wrong("is not a valid glob", `close each [ and {, and write one that is meant as itself after \`)
	}
	// Each of these would match nothing, and so protect nothing.
	if n.Text[0] == '!' || strings.HasPrefix(n.Text, "~/") || slices.ContainsFunc(strings.Split(n.Text, "/"), isEmptyOrDots) {
		return wrong("is not a plain glob relative to the workspace", "write it as .envrc or scripts/**, with no leading /, ./ or !, no .. and no / at the end")
	}
	return nil
}

func isEmptyOrDots(segment string) bool { return segment == "" || isDots(segment) }
func isDots(segment string) bool        { return segment == "." || segment == ".." }

func checkNoDotSegment(n *json5.Node) *flaw {
	if slices.ContainsFunc(strings.Split(n.Text, "/"), isDots) {
		return wrong("has a . or .. part", "give the id in full")
	}
	return nil
}

func checkNetwork(n *json5.Node) *flaw {
	if fold(n.Text) == "host" {
		return wrong("is refused, since it would put the sandbox on the host's own network", `use "bridge" or "none"`)
	}
	return nil
}

func checkConfined(n *json5.Node) *flaw {
	if fold(n.Text) == "unconfined" {
		return wrong("is refused, since it turns confinement off", "name a profile, or remove the key")
	}
	return nil
}

func checkBind(n *json5.Node) *flaw {
	const fix = "write it as /host/path:/sandbox/path:ro, or with :rw"
	parts := strings.Split(n.Text, ":")
	switch {
	case len(parts) < 2 || len(parts) > 3:
		return wrong("is not source:target[:mode]", fix)
	case !path.IsAbs(parts[0]):
		return wrong("has a source that is not an absolute path", fix)
	case !path.IsAbs(parts[1]):
		return wrong("has a target that is not an absolute path", fix)
	case len(parts) == 3:
		modes := strings.Split(parts[2], ",")
		known := strings.Fields("ro rw z Z cached delegated consistent private rprivate shared rshared slave rslave")
		if slices.ContainsFunc(modes, func(mode string) bool { return !slices.Contains(known, mode) }) ||
			slices.Contains(modes, "ro") && slices.Contains(modes, "rw") {
			return wrong("has a mode that is not ro or rw", fix)
		}
	}
	return checkNoNUL(n)
}

// maxExact is the largest count that a JSON number holds exactly.
const maxExact = 1 << 53

// parseSize reads a count of bytes, with Docker's suffixes. NaN is a bad one.
func parseSize(n *json5.Node) float64 {
	text := strings.TrimSpace(n.Text)
	switch {
	case n.Kind == json5.Number:
		return n.Number
	case text == "-1":
		return -1
	}
	size, err := units.RAMInBytes(text)
	if err != nil || size < 0 {
		return math.NaN()
	}
	return float64(size)
}

func checkSize(least float64) func(*json5.Node) *flaw {
	const smallest = 6 << 20 // Docker's own floor
	return func(n *json5.Node) *flaw {
		switch size := parseSize(n); {
		case math.IsNaN(size) || size < least || size > maxExact:
			return wrong("is not a size", `write it as "512m" or "2g"`)
		case size != 0 && size != -1 && size < smallest:
			return wrong("is less than 6 MB; a number with no unit counts bytes", `write it as "512m" or "2g"`)
		}
		return nil
	}
}

func parseUlimit(n *json5.Node) (Ulimit, bool) {
	var bounds []string
	switch n.Kind {
	case json5.Object:
		for _, key := range []string{"soft", "hard"} {
			if bound := n.Get(key); bound != nil {
				bounds = append(bounds, strconv.FormatFloat(bound.Number, 'f', -1, 64))
			}
		}
	case json5.Number:
		bounds = []string{strconv.FormatFloat(n.Number, 'f', -1, 64)}
	default:
		bounds = []string{strings.TrimSpace(n.Text)}
	}
	// The schema checks the name, and the bounds read the same under any.
	limit, err := units.ParseUlimit("nofile=" + strings.Join(bounds, ":"))
	if err != nil {
		return Ulimit{}, false
	}
	return Ulimit{Soft: limit.Soft, Hard: limit.Hard}, limit.Soft >= -1
}

func checkUlimit(n *json5.Node) *flaw {
	if _, ok := parseUlimit(n); !ok {
		return wrong("is not a limit whose soft bound is at most its hard one", `write it as 1024, "1024:2048" or { soft: 1024, hard: 2048 }; -1 is unlimited`)
	}
	return nil
}

// checkToolName catches the slip that makes a deny entry deny nothing. Other
// names are left alone, since they may be OpenClaw's tools or a plugin's.
func checkToolName(n *json5.Node) *flaw {
	name := fold(n.Text)
	if strings.Contains(name, "*") {
		return nil
	}
	if strings.HasPrefix(name, "group:") {
		groups := strings.Fields(`group:runtime group:fs group:sessions group:memory group:web group:ui group:automation
			group:messaging group:nodes group:agents group:media group:openclaw group:plugins`)
		if !slices.Contains(groups, name) {
			return wrong("is not a group of tools", spelling.Advice(name, groups))
		}
		return nil
	}
	if strings.ContainsAny(name, ", ") {
		return wrong("is not the name of one tool", `give each its own entry, as ["write", "edit"]`)
	}
	tools := strings.Fields("exec bash process read write edit apply_patch apply-patch ls browser")
	if best, near := spelling.Nearest(name, tools); near && best != name {
		return doubtful("names none of Creel's tools", fmt.Sprintf("did you mean %q?", best))
	}
	return nil
}

func checkAllowLists(n *json5.Node) *flaw {
	if len(n.Get("allow").Entries()) > 0 && len(n.Get("alsoAllow").Entries()) > 0 {
		return wrong("has both allow and alsoAllow", "move the entries of alsoAllow into allow")
	}
	return nil
}

func checkExecMode(n *json5.Node) *flaw {
	if n.Get("mode") != nil && (n.Get("security") != nil || n.Get("ask") != nil) {
		return wrong("has mode beside security or ask, which are its older form", "keep either mode, or security and ask")
	}
	return nil
}

func checkExecProvider(n *json5.Node) *flaw {
	if (n.Get("command") == nil) == (n.Get("pluginIntegration") == nil) {
		return wrong("needs either command or pluginIntegration", "set command to the program's absolute path")
	}
	return nil
}

func doubtProviders(n *json5.Node) *flaw {
	if len(n.Members) > 0 {
		return doubtful("applies to every call, since Creel cannot tell which model is calling", "give each model its own agent to tell them apart")
	}
	return nil
}

func doubtModels(n *json5.Node) *flaw {
	if len(n.Members) > 0 {
		return doubtful("turns apply_patch off, since Creel cannot tell which model is calling", "remove the key to allow the tool")
	}
	return nil
}

func doubtEgressProxy(n *json5.Node) *flaw {
	if n.Bool {
		return doubtful("has no effect: commands that Creel runs do not go through OpenClaw's proxy", "limit their network with sandbox.docker.network")
	}
	return nil
}

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
