package jobs

import (
	"slices"
	"strings"
)

// bashWords are the builtins and reserved words that are made of plain characters.
var bashWords = strings.Fields(`. : alias bg bind break builtin caller case cd command compgen complete compopt continue coproc
	declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for function getopts hash help
	history if in jobs kill let local logout mapfile popd printf pushd pwd read readarray readonly return select set shift shopt
	source suspend test then time times trap true type typeset ulimit umask unalias unset until wait while`)

// bashVariables begin the names of those that change how bash starts, or what it passes on.
var bashVariables = strings.Fields("BASH SHELLOPTS= POSIXLY_CORRECT= EXECIGNORE= SSH_CLIENT= SSH2_CLIENT= SHLVL= OLDPWD= _= IFS= OPTIND= PS1= PS2= PS4=")

// plainWords returns the arguments of a line for which bash would do nothing but execute a
// program, and nil for any other. Starting bash takes longer than most such programs run.
func plainWords(line string, env []string) []string {
	isPlain := func(r rune) bool {
		return 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' || strings.ContainsRune(" _-+=./:,@%", r)
	}
	speaksToBash := func(entry string) bool {
		return strings.HasPrefix(entry, "PATH=") && strings.Contains(entry, "~") || slices.ContainsFunc(bashVariables, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	}
	words := strings.Fields(line)
	if len(words) == 0 || strings.ContainsFunc(line, func(r rune) bool { return !isPlain(r) }) || strings.ContainsAny(words[0], "=%") || slices.ContainsFunc(env, speaksToBash) {
		return nil
	}
	// Without options, the programs of these names do what the builtins do.
	hasTwin := slices.Contains([]string{"echo", "true", "false"}, words[0]) && !strings.Contains(line, " -")
	if slices.Contains(bashWords, words[0]) && !hasTwin {
		return nil
	}
	return words
}
