package admin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
)

func safeBinName(name string) string { return strings.TrimSpace(name) }

func hasBuiltInProfile(name string) bool {
	return slices.Contains(strings.Fields("cut uniq head tail tr wc grep sort"), name)
}

func runsCode(name string) bool {
	return regexp.MustCompile(`^(jq|g?sed|[gmn]?awk|(ba|da|z|k|c|tc|fi|a)?sh|busybox|toybox|env|xargs|find|make|node(js)?|deno|bun|(python|pypy|ruby|perl|php|lua)[0-9.]*|pwsh|osascript)$`).MatchString(name)
}

func needsProfile(name string) bool {
	return name != "" && !strings.Contains(name, "/") && !hasBuiltInProfile(name) && !runsCode(name)
}

// checkSafeBins warns of the names that no profile can make safe.
func (d *doctor) checkSafeBins(loaded *config.Config) {
	seen := map[config.Source]bool{}
	for _, id := range append([]string{""}, loaded.AgentIDs()...) {
		exec, _ := loaded.Exec(id)
		if seen[exec.SafeBins.Source] {
			continue
		}
		seen[exec.SafeBins.Source] = true
		for _, name := range exec.SafeBins.Value {
			switch name = safeBinName(name); {
			case runsCode(name):
				d.add(LevelWarning, areaConfig, fmt.Sprintf("%s has %q, an interpreter or other program that runs code, which is no safe bin", exec.SafeBins.Source, name),
					"remove it, and allow the uses that you need with `creel approvals allowlist add --arg-pattern`")
			case name == "" || strings.Contains(name, "/"):
				d.add(LevelWarning, areaConfig, fmt.Sprintf("%s has %q, which is not a program's bare name", exec.SafeBins.Source, name),
					"write the name alone, and add its directory to safeBinTrustedDirs")
			}
		}
	}
}
