package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/hostpath"
	"github.com/creel/creel/internal/policy"
)

// Source is a file to import. With no Kind, its content tells.
type Source struct {
	Name string
	Data []byte
	Kind config.FileKind
}

// Existing says what an import does about settings that are there already.
type Existing int

// The ways with what is there.
const (
	Refuse  Existing = iota // change nothing, unless there is nothing to disturb
	Merge                   // add what is not set, and keep the rest
	Replace                 // back it up, and take the new file's word
)

// Imported says what an import did.
type Imported struct {
	Saved []config.Saved `json:"saved"`
	// Added is what was brought over, and Kept what stays although the source differs.
	Added []string `json:"added"`
	Kept  []string `json:"kept"`
	// LeftOut holds the keys of the config that Creel does not read.
	LeftOut     []string     `json:"leftOut"`
	Differences []Difference `json:"differences"`
	Warnings    []string     `json:"warnings"`
	// Effective is missing while either file is not usable.
	Effective *EffectivePolicy `json:"effectivePolicy,omitempty"`
}

// Difference is a default that is not OpenClaw's, and that no key has settled.
type Difference struct {
	Setting  string `json:"setting"`
	OpenClaw string `json:"openclaw"`
	Creel    string `json:"creel"`
}

// importer is one import. Either of its sources may be missing.
type importer struct {
	Admin
	Imported
	existing  Existing
	config    *config.Config
	approvals *config.Approvals

	oldConfig             *config.Config
	configDamage          error // why there is no oldConfig
	oldApprovals          *config.Approvals
	toConfig, toApprovals []string
}

// Import brings over an OpenClaw config, its exec approvals or both. All are checked
// before any is saved.
func (a Admin) Import(ctx context.Context, sources []Source, existing Existing) (*Imported, error) {
	im := &importer{Admin: a, existing: existing, Imported: Imported{Added: []string{}, Kept: []string{}, LeftOut: []string{}, Warnings: []string{}}}
	if len(sources) == 0 {
		return nil, fault.Input.Errorf("there is nothing to import").
			WithFix("name a config, approvals or both: openclaw approvals get --json | creel import --config ~/.openclaw/openclaw.json --approvals -")
	}
	for _, source := range sources {
		if err := im.read(source); err != nil {
			return nil, err
		}
	}
	saved, err := config.Update(ctx, a.State, a.Env, func(c *config.Change) error {
		// One that is damaged allows nothing, and so has no policy to compare with.
		im.oldConfig, im.configDamage = config.Load(a.State.Config, a.Env)
		im.oldApprovals, _ = config.LoadApprovals(a.State)
		if err := im.addApprovals(c); err != nil {
			return err
		}
		return im.addConfig(c)
	})
	if err != nil {
		return nil, err
	}
	if im.Saved = append([]config.Saved{}, saved...); len(saved) == 0 {
		im.Added = []string{}
	}
	if err := a.recordSaved(saved, im.toConfig, im.toApprovals); err != nil {
		return nil, err
	}
	im.review()
	return &im.Imported, nil
}

func (im *importer) read(source Source) error {
	kind, err := config.Identify(source.Name, source.Data)
	switch {
	case err != nil:
		return err
	case kind == config.UnclearKind && source.Kind == config.UnclearKind:
		return fault.Input.Errorf("%s has no key that shows whether it is a config or exec approvals", source.Name).WithFix("give it with --config or --approvals")
	case kind == config.UnclearKind:
		kind = source.Kind
	case source.Kind != config.UnclearKind && source.Kind != kind:
		return fault.Input.Errorf("%s holds %s, not %s", source.Name, kind, source.Kind).WithFix("give a config with --config, and approvals with --approvals")
	}
	if kind == config.ConfigKind && im.config != nil || kind == config.ApprovalsKind && im.approvals != nil {
		return fault.Input.Errorf("%s is the second file that holds %s", source.Name, kind).WithFix("import one, and then the other with --merge")
	}
	if kind == config.ConfigKind {
		im.config, err = config.Parse(source.Name, source.Data, im.Env)
		return err
	}
	approvals, err := config.ParseApprovals(source.Name, source.Data)
	if err == nil {
		im.approvals, err = approvals.WithoutSocket()
	}
	return err
}

func (im *importer) addApprovals(c *config.Change) (err error) {
	if im.approvals == nil {
		return nil
	}
	if im.existing == Replace {
		c.BackUp = true
		im.toApprovals = im.note("replaced the approvals from %s with %s", im.approvals.File(), summary(im.approvals))
		return c.ReplaceApprovals(im.approvals)
	}
	merged, err := c.MergeApprovals(im.approvals)
	im.toApprovals = append([]string{"imported " + im.approvals.File()}, merged.Added...)
	return im.accept(c, config.ApprovalsFile(im.State), merged, err)
}

func (im *importer) addConfig(c *config.Change) error {
	if im.config == nil {
		return nil
	}
	own, damage := im.oldConfig, im.configDamage
	if damage == nil && hostpath.Real(own.File()) == hostpath.Real(im.config.File()) {
		im.Warnings = append(im.Warnings, "Creel reads "+own.File()+" where it is, so nothing of it was copied.")
		return nil
	}
	_, foreign := im.config.Idle()
	im.LeftOut = keysOf(foreign)
	if im.existing == Replace {
		im.toConfig = im.note("replaced the config from %s", im.config.File())
		return c.ReplaceConfig(im.config)
	}
	if damage != nil {
		return im.accept(c, "", config.Merged{}, damage)
	}
	merged, err := c.MergeConfig(im.config)
	im.toConfig = append([]string{"imported " + im.config.File()}, merged.Added...)
	return im.accept(c, own.File(), merged, err)
}

func (im *importer) note(format string, args ...any) []string {
	change := fmt.Sprintf(format, args...)
	im.Added = append(im.Added, change)
	return []string{change}
}

// accept lets a merge go ahead. Even a key that is only added may loosen a file that has
// settings, as an agent's does under a strict default, so that takes the caller's word.
func (im *importer) accept(c *config.Change, file string, merged config.Merged, damage error) error {
	if damage != nil {
		cause := fault.From(damage)
		return cause.WithFix("%s\nOr import with --replace, which keeps a backup", cause.Fix)
	}
	if im.existing == Refuse && merged.Occupied && len(merged.Added)+len(merged.Kept) > 0 {
		return fault.Input.Errorf("%s has settings already, so nothing was imported%s%s", file, listed("The import would add", merged.Added), listed("These differ", merged.Kept)).
			WithFix("use --merge to add those and keep what is set, or --replace to take the imported file in its place; both keep a backup")
	}
	c.BackUp = c.BackUp || merged.Occupied
	im.Added, im.Kept = append(im.Added, merged.Added...), append(im.Kept, merged.Kept...)
	return nil
}

func listed(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n" + title + ":\n  " + strings.Join(abridged(lines), "\n  ")
}

func keysOf(sources []config.Source) []string {
	keys := make([]string, len(sources))
	for i, source := range sources {
		keys[i] = source.Key
	}
	return keys
}

// review says what holds now.
func (im *importer) review() {
	im.Differences = []Difference{}
	loaded, err := config.Load(im.State.Config, im.Env)
	if err != nil {
		im.Warnings = append(im.Warnings, err.Error())
		return
	}
	im.Differences, im.Warnings = differences(loaded), append(im.Warnings, loaded.Warnings()...)
	snapshot, approvals, err := im.snapshot()
	if err != nil {
		im.Warnings = append(im.Warnings, "Nothing runs on the host yet: "+err.Error())
		return
	}
	im.Effective = effectivePolicy(loaded, approvals)
	im.Warnings = slices.Concat(im.Warnings, snapshot.Warnings, im.loosened(), leavesSandbox(im.Effective.Scopes))
	if im.approvals == nil && !approvals.Exists() {
		im.Warnings = append(im.Warnings, "OpenClaw's exec approvals are not in its config, and may be stricter than it. "+
			"Bring them too: openclaw approvals get --json | creel import --approvals -")
	}
	if first := im.Effective.Scopes[0]; !first.Security.Winner.IsSet() {
		im.Differences = slices.Insert(im.Differences, 0, Difference{"tools.exec.mode", "full: any command runs on the host", "ask"})
	}
}

// loosened names each setting that was made before, and that the import has relaxed.
func (im *importer) loosened() (warnings []string) {
	if im.oldConfig == nil || im.oldApprovals == nil {
		return nil
	}
	for _, scope := range im.Effective.Scopes {
		exec, _ := im.oldConfig.Exec(scope.Agent)
		if scope.Label == globalScope {
			exec, _ = im.oldConfig.Exec("")
		}
		old := policy.Merge(exec, im.oldApprovals.Agent(scope.Agent))
		compare := func(name string, was setting, now Field) {
			if was.Source.IsSet() && !scope.ManagedByNode() && policy.IsStricter(was.Value, now.Effective) {
				warnings = append(warnings, fmt.Sprintf("This is looser than before: for agent %s, %s was %s and is now %s, by %s.", scope.Agent, name, was.Value, now.Effective, now.Source))
			}
		}
		compare("security", old.Security, scope.Security)
		compare("ask", old.Ask, scope.Ask)
		compare("askFallback", old.AskFallback, scope.AskFallback)
	}
	return warnings
}

func differences(loaded *config.Config) []Difference {
	const sandbox = "agents.defaults.sandbox."
	return slices.DeleteFunc([]Difference{
		{sandbox + "mode", "off", "all"},
		{sandbox + "backend", "docker", "native; docker off Linux, or when a key needs an engine"},
		{sandbox + "docker.pidsLimit", "no limit", "bounded, well above a large build"},
		{sandbox + "docker.tmpfs", "no limit on size", "bounded, well above a large build"},
		{sandbox + "ssh.workspaceRoot", "under /tmp", "~/.creel/remote"},
		{"tools.exec.unboundCode", "host code that cannot be tied to files is refused", "ask: a person is asked, and told so"},
	}, func(d Difference) bool {
		return loaded.Sets(strings.Split(d.Setting, ".")...) || strings.Contains(d.Setting, ".ssh.") && !loaded.Sets("agents", "defaults", "sandbox", "ssh")
	})
}
