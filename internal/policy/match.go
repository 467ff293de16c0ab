package policy

import "strings"

// canonical returns the name that rules are compared under.
func canonical(name string) string {
	switch name = strings.ToLower(strings.TrimSpace(name)); name {
	case "bash":
		return "exec"
	case "apply-patch":
		return "apply_patch"
	}
	return name
}

// inGroup reports whether one of Creel's tools is in one of OpenClaw's groups.
func inGroup(group, tool string) bool {
	switch tool {
	case "exec", "process":
		return group == "group:runtime"
	case "read", "write", "edit", "apply_patch", "ls":
		return group == "group:fs"
	case "browser":
		return group == "group:ui" || group == "group:openclaw"
	}
	return false
}

// match returns the first entry that covers a tool: its name, group or glob.
func match(entries []string, tool string) (entry string, found bool) {
	for _, entry := range entries {
		if pattern := canonical(entry); inGroup(pattern, tool) || globMatch(pattern, tool) {
			return entry, true
		}
	}
	return "", false
}

// globMatch knows only *, as OpenClaw does; path.Match would also read ? and [.
func globMatch(pattern, name string) bool {
	head, pattern, starred := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, head)
	if !ok || !starred {
		return ok && name == ""
	}
	for {
		part, rest, starred := strings.Cut(pattern, "*")
		if !starred {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		pattern = rest
	}
}
