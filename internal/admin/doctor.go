package admin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
)

// The levels of a Finding. Only a problem stops anything from running.
const (
	LevelOK      = "ok"
	LevelFixed   = "fixed"
	LevelNote    = "note"
	LevelWarning = "warning"
	LevelProblem = "problem"
)

// What a Finding is about.
const (
	areaFiles     = "files"
	areaConfig    = "config"
	areaApprovals = "approvals"
	areaSandbox   = "sandbox"
)

const fixDoctor = "run `creel doctor --fix`"

// Finding is one thing that the doctor has to say.
type Finding struct {
	Level   string `json:"level"`
	Area    string `json:"area"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Diagnosis is all that the doctor found and did.
type Diagnosis struct {
	OK       bool           `json:"ok"`
	Findings []Finding      `json:"findings"`
	Saved    []config.Saved `json:"saved"`
}

type doctor struct {
	Admin
	Diagnosis
	fix bool
}

// Doctor checks both files, and that a sandbox can start. With fix, it first brings the
// files up to date, keeping a backup of each that it changes.
func (a Admin) Doctor(ctx context.Context, fix bool) (*Diagnosis, error) {
	d := &doctor{Admin: a, fix: fix, Diagnosis: Diagnosis{Saved: []config.Saved{}}}
	if err := d.modes(); err != nil {
		return nil, err
	}
	if err := d.migrate(ctx, areaConfig, migrateConfig); err != nil {
		return nil, err
	}
	loaded := d.checkConfig()
	if err := d.migrate(ctx, areaApprovals, migrateApprovals); err != nil {
		return nil, err
	}
	d.checkApprovals(loaded)
	d.leftovers()
	if loaded != nil {
		d.checkSandboxes(ctx, loaded)
	}
	d.OK = !slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Level == LevelProblem })
	return &d.Diagnosis, nil
}

func (d *doctor) add(level, area, message, fix string) {
	d.Findings = append(d.Findings, Finding{level, area, message, fix})
}

func (d *doctor) problem(area string, err error) {
	cause := fault.From(err)
	d.add(LevelProblem, area, cause.Message, cause.Fix)
}

func (d *doctor) modes() error {
	for _, file := range config.Exposed(d.State) {
		if !d.fix {
			d.add(LevelWarning, areaFiles, file+" is open to other users", fixDoctor)
			continue
		}
		if err := os.Chmod(file, 0o600); err != nil {
			d.add(LevelProblem, areaFiles, err.Error(), "make the file yours, with mode 600")
			continue
		}
		d.add(LevelFixed, areaFiles, file+" was open to other users, and now has mode 0600", "")
		if err := d.record(file, "set the mode to 0600"); err != nil {
			return err
		}
	}
	return nil
}

// migrate fails only if a change could not be logged.
func (d *doctor) migrate(ctx context.Context, area string, migrate migration) error {
	var older []string
	describe := func(c *config.Change) (err error) {
		c.BackUp = true
		older, err = migrate(c)
		return err
	}
	var saved []config.Saved
	err := config.Preview(d.State, d.Env, describe)
	if err == nil && d.fix && len(older) > 0 {
		if saved, err = config.Update(ctx, d.State, d.Env, describe); err != nil {
			d.problem(area, err)
			return nil
		}
	}
	// With nothing found, an error is the file's own, which its check reports.
	for _, old := range older {
		switch {
		case err != nil:
			d.add(LevelWarning, area, old, "change it by hand, since --fix cannot: "+fault.From(err).Message)
		case d.fix:
			d.add(LevelFixed, area, old, "")
		default:
			d.add(LevelWarning, area, old, fixDoctor)
		}
	}
	d.Saved = append(d.Saved, saved...)
	return d.recordSaved(saved, append([]string{"mended"}, older...), append([]string{"mended"}, older...))
}

func (d *doctor) valid(area, file string) {
	if _, err := os.Stat(file); err != nil {
		d.add(LevelOK, area, file+" does not exist, so the defaults apply", "")
	} else {
		d.add(LevelOK, area, file+" is valid", "")
	}
}

func (d *doctor) checkConfig() *config.Config {
	loaded, err := config.Load(d.State.Config, d.Env)
	if err != nil {
		d.problem(areaConfig, err)
		return nil
	}
	d.valid(areaConfig, loaded.File())
	for _, warning := range loaded.Warnings() {
		d.add(LevelWarning, areaConfig, warning, "")
	}
	for _, id := range loaded.AgentIDs() {
		if _, err := loaded.Agent(id); err != nil {
			d.problem(areaConfig, err)
		}
	}
	d.checkSafeBins(loaded)
	own, foreign := loaded.Idle()
	for _, key := range own {
		d.add(LevelNote, areaConfig, key.String()+" has no effect in this build", "")
	}
	d.passedOver(areaConfig, foreign)
	return loaded
}

func (d *doctor) passedOver(area string, keys []config.Source) {
	if len(keys) > 0 {
		d.add(LevelNote, area, "these keys are OpenClaw's, and have no effect here: "+strings.Join(abridged(keysOf(keys)), ", "), "")
	}
}

func (d *doctor) checkApprovals(loaded *config.Config) {
	approvals, err := config.LoadApprovals(d.State)
	if err != nil {
		d.problem(areaApprovals, err)
		return
	}
	d.valid(areaApprovals, approvals.File())
	for _, entry := range approvals.Entries() {
		if flaw := flawOf(entry); flaw != "" && !isDead(entry) {
			d.add(LevelWarning, areaApprovals, fmt.Sprintf("%s: %s", entry.Where, flaw), "correct the entry, or remove it")
		}
	}
	d.passedOver(areaApprovals, approvals.Idle())
	if loaded == nil {
		return
	}
	if listed := slices.Sorted(slices.Values(loaded.AgentIDs())); len(listed) > 0 {
		for _, id := range approvals.AgentIDs() {
			if _, found := slices.BinarySearch(listed, id); !found && id != "main" {
				d.add(LevelWarning, areaApprovals, fmt.Sprintf("the config lists no agent %q, so the rules for it apply to nobody", id), "correct its name under agents")
			}
		}
	}
	for _, warning := range leavesSandbox(effectivePolicy(loaded, approvals).Scopes) {
		d.add(LevelNote, areaConfig, warning, "")
	}
}

// leftovers looks only in the active state directory, since each is its own scope of trust.
func (d *doctor) leftovers() {
	file := filepath.Join(d.State.Config, "plugin-binding-approvals.json")
	if _, err := os.Lstat(file); err == nil {
		d.add(LevelNote, areaFiles, file+" ties OpenClaw's plugins to chat accounts. It approves no command, so Creel imports nothing from it and leaves it as it is", "")
	}
}
