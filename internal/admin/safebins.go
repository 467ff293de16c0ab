package admin

import (
	"fmt"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/policy"
)

func isBareName(name string) bool { return name != "" && !strings.Contains(name, "/") }

func needsProfile(name string) bool {
	return isBareName(name) && !policy.HasBuiltinProfile(strings.ToLower(name)) && !policy.RunsCode(strings.ToLower(name))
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
			switch name = strings.TrimSpace(name); {
			case isBareName(name) && policy.RunsCode(strings.ToLower(name)):
				d.add(LevelWarning, areaConfig, fmt.Sprintf("%s has %q, an interpreter or other program that runs code, which is no safe bin", exec.SafeBins.Source, name),
					"remove it, and allow the uses that you need with `creel approvals allowlist add --arg-pattern`")
			case !isBareName(name):
				d.add(LevelWarning, areaConfig, fmt.Sprintf("%s has %q, which is not a program's bare name", exec.SafeBins.Source, name),
					"write the name alone, and add its directory to safeBinTrustedDirs")
			}
		}
	}
}
