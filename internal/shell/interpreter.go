package shell

import "strings"

// interpreter is how a program is told what code to run. Each list of options has them
// between spaces, and all that are listed take a value.
type interpreter struct {
	inline, main, extra, module, directory, other string

	attached    string // letters that take the rest of their word, if any
	informs     string // options that alone only print something
	subcommands string // that come before the script
	evaluates   string // subcommands that take code
	runners     string // subcommands that run a package's code, or "*" if it always does
	operands    operandKind
	codeEnds    bool // the words after inline code are that code's
	loose       bool // not every option that takes a value is listed
}

type operandKind uint8

const (
	scriptFirst operandKind = iota
	codeFirst               // unless an option gives the code
	targets                 // of a Makefile
	anyOperands             // none is code
)

type role uint8

const (
	switchOnly role = iota
	inlineCode
	mainFile
	extraFile
	module
	directory
	otherValue
)

func (l interpreter) role(option string) role {
	lists := []string{inlineCode: l.inline, mainFile: l.main, extraFile: l.extra, module: l.module, directory: l.directory, otherValue: l.other}
	for r, list := range lists {
		if listed(list, option) {
			return role(r)
		}
	}
	// GNU's programs take any start of a long option.
	for r, list := range lists {
		if l.operands != scriptFirst && len(option) > 2 && strings.HasPrefix(option, "--") && strings.Contains(list, option) {
			return role(r)
		}
	}
	return switchOnly
}

func interpreterOf(name string) (l interpreter, ok bool) {
	switch name {
	case "python", "pypy":
		l = interpreter{inline: "-c", module: "-m", other: "-W -X --check-hash-based-pycs", informs: "-V -VV -h", codeEnds: true}
	case "node", "nodejs", "tsx", "ts-node":
		l = interpreter{
			inline: "-e --eval -p --print", extra: "-r --require --import --loader --experimental-loader",
			module: "--run --test", other: "-C --conditions --input-type", informs: "-v -h",
		}
	case "bun":
		l = interpreter{inline: "-e --eval -p --print", extra: "-r --preload", directory: "--cwd", subcommands: "run", evaluates: "exec", informs: "-v"}
	case "deno":
		l = interpreter{inline: "-e --eval", extra: "-c --config", subcommands: "run", evaluates: "eval repl", informs: "-V"}
	case "perl":
		l = interpreter{inline: "-e -E", other: "-I", attached: "iFxmM", informs: "-v -V -h"}
	case "ruby":
		l = interpreter{inline: "-e", extra: "-r", directory: "-C", other: "-I -E", attached: "iFx", informs: "-v -h"}
	case "php":
		l = interpreter{
			inline: "-r -B -R -E --run --process-begin --process-code --process-end", main: "-f -F --file", module: "-S",
			other: "-c -d -z -t", informs: "-v -h -m -i",
		}
	case "lua", "luajit":
		l = interpreter{inline: "-e", extra: "-l", informs: "-v"}
	case "osascript":
		l = interpreter{inline: "-e", other: "-l -s"}
	case "awk", "gawk", "mawk", "nawk", "original-awk":
		l = interpreter{
			inline: "-e --source", main: "-f -E --file --exec", extra: "-i -l --include --load",
			other: "-F -v -W --field-separator --assign", operands: codeFirst,
		}
	case "sed", "gsed":
		l = interpreter{inline: "-e --expression", main: "-f --file", other: "-l --line-length", attached: "i", operands: codeFirst}
	case "make", "gmake":
		l = interpreter{inline: "-E --eval", main: "-f --file --makefile", directory: "-C --directory", other: "-I -o -W", operands: targets}
	case "R", "Rscript", "groovy", "raku", "ghc", "ghci", "runghc":
		l = interpreter{inline: "-e", other: "-encoding", loose: true}
	case "julia":
		l = interpreter{inline: "-e -E --eval --print", extra: "-L --load", loose: true}
	case "elixir", "iex", "clojure", "clj":
		l = interpreter{inline: "-e --eval --rpc-eval", loose: true}
	case "guile", "expect":
		l = interpreter{inline: "-c -e", loose: true}
	case "tclsh":
		l = interpreter{loose: true}
	case "scala", "scala-cli":
		l = interpreter{loose: true, inline: "-e --script-snippet --execute-script --execute-sc --execute-scala-script --scala-snippet " +
			"--execute-scala --java-snippet --execute-java --markdown-snippet --md-snippet --execute-markdown --execute-md"}
	case "erl":
		l = interpreter{inline: "-eval -run -s", loose: true}
	case "gdb":
		l = interpreter{operands: anyOperands, extra: "-x --command", inline: "-ex -iex -eiex --ex --iex -eval-command --eval-command " +
			"-init-eval-command --init-eval-command -early-init-eval-command --early-init-eval-command"}
	case "npx", "pnpx", "bunx", "uvx", "yarn", "pnpm":
		l.runners = "*"
	case "npm":
		l.runners = "test t tst run run-script rum urn start stop restart exec x init create install-test it"
	case "uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "bundle", "composer":
		l.runners = "run run-script exec"
	default:
		return l, false
	}
	return l, true
}
