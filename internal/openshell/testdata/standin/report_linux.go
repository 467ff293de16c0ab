package main

import (
	"fmt"
	"os"
	"strings"
)

// wrapAt is narrow enough to break a line inside "sandbox not found".
const wrapAt = 72

func paint(code int, text string) string { return fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, text) }

func misuse(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s %s\n\nUsage: openshell [OPTIONS] <COMMAND>\n\nFor more information, try '--help'.\n", paint(31, "error:"), fmt.Sprintf(format, args...))
	os.Exit(2)
}

// fail draws an error and its causes as OpenShell does.
func fail(chain ...string) {
	text := "Error: "
	for i, message := range chain {
		mark := "├─▶"
		if i == 0 {
			mark = "×"
		} else if i == len(chain)-1 {
			mark = "╰─▶"
		}
		text += "  " + paint(31, mark)
		width := 0
		for word := range strings.FieldsSeq(message) {
			if width > 0 && width+1+len(word) > wrapAt {
				text, width = text+"\n  "+paint(31, "│"), 0
			}
			text, width = text+" "+word, width+1+len(word)
		}
		text += "\n"
	}
	fmt.Fprintln(os.Stderr, text)
	os.Exit(1)
}

var codeTexts = map[string]string{
	"NotFound":           "Some requested entity was not found",
	"AlreadyExists":      "Some entity that we attempted to create already exists",
	"InvalidArgument":    "Client specified an invalid argument",
	"FailedPrecondition": "The system is not in a state required for the operation's execution",
	"Unauthenticated":    "The request does not have valid authentication credentials",
}

// refuse fails with a status from the gateway.
func refuse(code, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if settings.Release < withMainProcess {
		fail(fmt.Sprintf("status: %s, message: %q, details: [], metadata: MetadataMap { headers: {} }", code, message))
	}
	fail(fmt.Sprintf("code: '%s', message: %q", codeTexts[code], message))
}

// warn prints where the answer goes, as OpenShell's log does unless it is turned off.
// The second warning is not from the log, so a caller cannot be rid of it.
func warn() {
	if os.Getenv("RUST_LOG") != "off" {
		fmt.Println(paint(33, " WARN"), "openshell_cli: the gateway's certificate expires soon")
	}
	fmt.Println(paint(33, "!"), "Host and gateway versions differ {see the release notes}")
}
