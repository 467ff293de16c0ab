package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/creel/creel/internal/config"
	"github.com/creel/creel/internal/shell"
)

// profile is the arguments with which a program only filters its input.
type profile struct {
	shell.Options
	denied      []string
	least, most int // operands; most is negative for any number
	// sets says that its values are sets of characters, and never name files.
	sets bool
}

// builtinProfile has the options of GNU's programs, less those that name a file or never end.
func builtinProfile(name string) (p profile, ok bool) {
	const counts = "lines= bytes= quiet silent verbose zero-terminated"
	switch name {
	case "cut":
		p = profile{sets: true, Options: shell.Options{
			Short: "nszb:c:f:d:", Long: "bytes= characters= fields= delimiter= output-delimiter= complement only-delimited zero-terminated",
		}}
	case "uniq":
		p.Options = shell.Options{
			Short: "cdDuizf:s:w:", Long: "skip-fields= skip-chars= check-chars= group=? count repeated unique ignore-case zero-terminated",
		}
	case "head":
		p.Options = shell.Options{Short: "qvzn:c:", Long: counts, Numeric: true}
	case "tail":
		p.Options = shell.Options{Short: "qvzn:c:", Long: counts + " sleep-interval= max-unchanged-stats= pid=", Numeric: true}
	case "tr":
		p = profile{least: 1, most: 2, sets: true, Options: shell.Options{Short: "Ccdst", Long: "complement delete squeeze-repeats truncate-set1"}}
	case "wc":
		p.Options = shell.Options{Short: "Lclmw", Long: "bytes chars lines max-line-length words"}
	case "grep":
		p.Options = shell.Options{
			Short: "EFGicnoqvwxe:m:A:B:C:D:",
			Long: "regexp= max-count= after-context= before-context= context= devices= binary-files= exclude= include= label= " +
				"extended-regexp fixed-strings ignore-case count line-number only-matching quiet invert-match word-regexp line-regexp",
		}
	case "sort":
		p.Options = shell.Options{
			Short: "bdfghnrsuVzk:t:S:",
			Long:  "key= field-separator= buffer-size= parallel= batch-size= ignore-case human-numeric-sort numeric-sort reverse stable unique version-sort",
		}
	default:
		return p, false
	}
	return p, true
}

func configuredProfile(given config.SafeBinProfile) profile {
	p := profile{least: given.MinPositional, most: -1}
	if given.MaxPositional != nil {
		p.most = *given.MaxPositional
	}
	// Denied flags are parsed too, so that the start of one is not taken for another.
	for _, flag := range slices.Concat(given.ValueFlags, given.DeniedFlags) {
		flag = strings.TrimSpace(flag)
		if name, long := strings.CutPrefix(flag, "--"); long {
			p.Long += " " + name + "="
		} else if len(flag) == 2 && flag[0] == '-' {
			p.Short += flag[1:] + ":"
		}
	}
	for _, flag := range given.DeniedFlags {
		p.denied = append(p.denied, strings.TrimLeft(strings.TrimSpace(flag), "-"))
	}
	return p
}

// isSafeBin reports whether a program runs as a safe bin, or why one that is listed does not.
func (j *judgement) isSafeBin(p *shell.Program) (safe bool, why string) {
	name, listed := filepath.Base(p.Name), j.exec.SafeBins.Value
	if listed == nil && !j.exec.SafeBins.Source.IsSet() {
		listed = []string{"cut", "uniq", "head", "tail", "tr", "wc"}
	}
	if !slices.ContainsFunc(listed, func(entry string) bool { return strings.EqualFold(strings.TrimSpace(entry), name) }) {
		return false, ""
	}
	profile, ok := builtinProfile(name)
	if given, configured := j.exec.SafeBinProfiles[name]; configured {
		profile, ok = configuredProfile(given.Value), true
	}
	switch {
	case runsCode(p):
		return false, "it never qualifies, since it runs code"
	case !ok:
		return false, "it needs a profile in tools.exec.safeBinProfiles"
	case !j.isSystemProgram(p):
		return false, "it must lie in /bin, /usr/bin or tools.exec.safeBinTrustedDirs, out of a sandbox's reach"
	case p.Input.Kind == shell.FromFile:
		return false, "it may not read a file"
	}
	why = profile.check(p)
	return why == "", why
}

func (p profile) check(program *shell.Program) (why string) {
	if _, known := writtenArgs(program); !known {
		return "its arguments must be written out"
	}
	p.Anywhere = true
	options, operands, ok := p.Parse(program.Args)
	if !ok {
		return "it may not take " + operands[0].Value
	}
	operands = slices.DeleteFunc(operands, func(a shell.Arg) bool { return a.Value == "-" && !p.sets })
	if options.Has(p.denied...) {
		return "it may not take a flag that its profile denies"
	}
	if len(operands) < p.least || p.most >= 0 && len(operands) > p.most {
		return "it may not be given a file, or this number of operands"
	}
	for _, option := range options {
		operands = append(operands, option.Value)
	}
	for _, value := range operands {
		text := strings.TrimSpace(value.Value)
		pathLike := strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~") || strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")
		if pathLike && (!p.sets || len(text) > 2) || !p.sets && strings.ContainsAny(text, "*?[]") {
			return "it may not take " + value.Value + ", which looks like a file"
		}
	}
	return ""
}
