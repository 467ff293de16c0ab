package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirections walks those of a statement, and leaves its standard input in w.input.
func (w *walker) redirections(stmt *syntax.Stmt) {
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	for _, redirect := range stmt.Redirs {
		if w.spend() {
			w.redirection(redirect, stmt.Cmd != nil && (!simple || len(call.Args) > 0))
		}
	}
}

// redirection returns the word that it redirects to.
func (w *walker) redirection(redirect *syntax.Redirect, hasCommand bool) (target Arg) {
	at := Span{int(redirect.Pos().Offset()), spanOf(redirect.Word).End}
	descriptor := "1"
	if redirect.Op.String()[0] == '<' {
		descriptor = "0"
	}
	if redirect.N != nil {
		if descriptor = redirect.N.Value; descriptor[0] == '{' {
			w.assign(strings.Trim(descriptor, "{}"), Arg{}, at, false)
		} else if len(descriptor) > 4 || len(descriptor) > 1 && descriptor[0] == '0' {
			w.doubt(Unread, at, "it is unclear which descriptor this is")
		}
	}
	input, readable := Input{FromFile, anyWord()}, true
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		input = w.heredoc(redirect)
	case syntax.WordHdoc:
		input = textInput(w.text(redirect.Word))
	case syntax.RdrIn:
		switch target = w.word(redirect.Word); {
		case target.pipe:
			input = Input{Kind: FromPipe}
		case target.is("/dev/null"):
			input = Input{Kind: FromText}
		default:
			w.checkSocket(target, at)
			input.File = target
		}
	case syntax.DplIn, syntax.DplOut:
		target = w.word(redirect.Word)
		readable = !target.is("1", "2", "-")
		if copies := target.Known && only(strings.TrimSuffix(target.Value, "-"), digits); !copies && redirect.Op == syntax.DplOut {
			// Bash expands this word a second time if it is not a number.
			if !target.Known || !only(target.Value, wordBytes+"/.-") {
				w.doubt(Computed, at, "the word after >& is expanded twice, which can start a program")
			}
			w.write(target, at, hasCommand).guard = ""
		}
	case syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll, syntax.RdrInOut:
		target, readable = w.word(redirect.Word), false
		w.write(target, at, hasCommand)
	default:
		w.doubt(Unread, at, "this kind of redirection is not followed")
	}
	switch descriptor {
	case "0":
		w.input = input
		w.facts.readsFile = w.facts.readsFile || input.Kind == FromFile
	case "1", "2":
		w.facts.oddStreams = w.facts.oddStreams || readable
	}
	return target
}

func (w *walker) heredoc(redirect *syntax.Redirect) Input {
	if _, quoted := delimiter(cut(w.src.text, spanOf(redirect.Word))); quoted {
		return Input{Kind: FromText}
	}
	fragile := w.fragile
	w.fragile = true
	body := w.expand(redirect.Hdoc, inQuotes)
	w.fragile = fragile
	return textInput(body)
}

func textInput(text Arg) Input {
	if text.Known && !text.Inherited {
		return Input{Kind: FromText}
	}
	return Input{Kind: FromPipe}
}

// checkSocket reports whether the target is sure to be a socket.
func (w *walker) checkSocket(target Arg, at Span) bool {
	if !mayOpenSocket(target.Value) || target.Known && len(target.Value) < len("/dev/tcp/") {
		return false
	}
	if target.at = at; target.Known {
		w.doubt(Network, at, "it opens a network connection")
	} else {
		w.need(target, socket, Network, "the name may be /dev/tcp/HOST/PORT, which opens a network connection")
	}
	return target.Known
}

// write records a redirection for writing, unless it reaches no file.
func (w *walker) write(target Arg, at Span, hasCommand bool) *Write {
	write := &Write{Span: w.src.place(at), Before: len(w.plan.Programs)}
	if target.pipe || target.is("/dev/null") || target.Known && w.checkSocket(target, at) {
		return write
	}
	// On Linux these open the descriptor's file anew, even one that was open for reading.
	if target.is("/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2") && !w.prior.oddStreams {
		w.facts.usesStreams = true
		return write
	}
	w.plan.Writes = append(w.plan.Writes, write)
	var steps []string
	for _, path := range paths(target, w.at.dirs) {
		write.Files = append(write.Files, w.plan.Disk.resolve(path, func(step string) { steps = append(steps, step) }))
	}
	slices.Sort(steps)
	if guard := guardedTarget(target.Value, slices.Compact(steps), hasCommand); write.Files != nil && w.fits(guard) {
		write.guard = guard
		w.src.edits = append(w.src.edits, edit{at: target.at, write: write})
	}
	return write
}

// paths returns what a word names from each of some directories, or nil if that is not known.
func paths(name Arg, dirs []string) (all []string) {
	if !name.Known {
		return nil
	}
	if strings.HasPrefix(name.Value, "/") {
		return []string{name.Value}
	}
	for _, dir := range dirs {
		all = append(all, Under(dir, name.Value))
	}
	return all
}
