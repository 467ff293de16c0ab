// Standin plays the `openshell` program and its gateway for tests, after a reading of
// OpenShell's source. Its sandboxes are real namespaces with a real sshd. All its state
// lies in the folder of its executable, which testhost.StartOpenShell prepares.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// settings is the file of that name in the state folder.
var settings struct {
	Release             int // 111 is version 0.0.111
	SSHD, Bwrap, Keygen string
}

// The releases that changed the interface.
const (
	withWorkspaces  = 88
	withGetOutput   = 92
	withMainProcess = 111
)

var self string

func statePath(names ...string) string {
	return filepath.Join(filepath.Dir(self), filepath.Join(names...))
}

func main() {
	self = must(os.Executable())
	args := os.Args[1:]
	switch self {
	case supervisorPath:
		supervise(args)
	case shellPath:
		login(args)
	default:
		check(json.Unmarshal(must(os.ReadFile(statePath("settings"))), &settings))
		if len(args) > 1 && args[0] == controlFlag {
			control(args[1], args[2:])
			return
		}
		calls := must(os.OpenFile(statePath("calls"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
		check(json.NewEncoder(calls).Encode(args))
		dispatch(parse(args))
	}
}

func dispatch(r request) {
	switch r.command {
	case "sandbox create":
		create(r)
	case "sandbox get":
		get(r)
	case "sandbox list":
		list(r)
	case "sandbox delete":
		remove(r)
	case "sandbox stop":
		stop(r)
	case "sandbox start":
		start(r)
	case "sandbox ssh-config":
		warn()
		fmt.Print(sshConfig(r, r.name()))
	case "ssh-proxy":
		proxy(r)
	default:
		misuse("'%s' requires a subcommand but one was not provided", "openshell "+r.command)
	}
}

// check ends the program for a failure of the stand-in itself, with a status that OpenShell never has.
func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "the stand-in for openshell broke:", err)
		os.Exit(70)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
