package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

// commands gives the flags of each command. After a flag, "=" means that it takes a value,
// "+" that it does so repeatedly, and "?" that it may. NAME stands for arguments.
func commands() map[string][]string {
	table := map[string]string{
		"":        "",
		"sandbox": "",
		"sandbox create": "--name= --from= --policy= --gpu? --cpu= --memory= --no-keep --tty --no-tty --auto-providers --no-auto-providers " +
			"--output= --provider+ --label+ --env+ --upload+" + since(withMainProcess, " --detach"),
		"sandbox get":        "NAME --policy-only" + since(withGetOutput, " --output="),
		"sandbox list":       "--output= --limit= --offset= --selector= --names --ids" + since(withWorkspaces, " --all-workspaces"),
		"sandbox delete":     "NAME... --all",
		"sandbox stop":       "NAME",
		"sandbox start":      "NAME",
		"sandbox ssh-config": "NAME",
		"ssh-proxy":          "--gateway-name= --name= --server=",
	}
	flags := map[string][]string{}
	for command, own := range table {
		flags[command] = strings.Fields(own + " --gateway= --gateway-endpoint= --gateway-insecure --verbose --version --help" + since(withWorkspaces, " --workspace="))
	}
	return flags
}

var shortFlags = map[string]string{"-g": "--gateway", "-o": "--output", "-v": "--verbose", "-V": "--version", "-h": "--help"}

func since(release int, text string) string {
	if settings.Release < release {
		return ""
	}
	return text
}

type request struct {
	command  string
	flags    map[string][]string
	names    []string
	trailing []string // what follows "--"
}

func (r request) has(flag string) bool     { return r.flags[flag] != nil }
func (r request) value(flag string) string { return cmp.Or(r.flags[flag]...) }

// name has no "last used" to fall back on, since a caller that relies on one is wrong.
func (r request) name() string {
	if len(r.names) == 0 {
		fail("No sandbox name provided and no last-used sandbox found.")
	}
	return r.names[0]
}

func parse(args []string) request {
	r, table := request{flags: map[string][]string{}}, commands()
	for len(args) > 0 {
		arg, known := args[0], table[r.command]
		args = args[1:]
		switch sub := strings.TrimSpace(r.command + " " + arg); {
		case arg == "--" && r.command == "sandbox create":
			r.trailing, args = args, nil
		case strings.HasPrefix(arg, "-"):
			args = r.takeFlag(arg, args, known)
		case arg != "" && table[sub] != nil:
			r.command = sub
		case r.command == "" || r.command == "sandbox":
			misuse("unrecognized subcommand '%s'", arg)
		case slices.Contains(known, "NAME...") || slices.Contains(known, "NAME") && r.names == nil:
			r.names = append(r.names, arg)
		default:
			misuse("unexpected argument '%s' found", arg)
		}
	}
	switch {
	case r.has("--help"):
		fmt.Printf("Usage: openshell %s [OPTIONS]\n\nOptions:\n", r.command)
		for _, flag := range table[r.command] {
			fmt.Println("     ", strings.TrimRight(flag, "=+?"))
		}
		os.Exit(0)
	case r.has("--version"):
		fmt.Printf("openshell 0.0.%d\n", settings.Release)
		os.Exit(0)
	case r.has("--output") && !slices.Contains([]string{"table", "json", "yaml"}, r.value("--output")):
		misuse("invalid value '%s' for '--output <OUTPUT>'", r.value("--output"))
	case r.trailing != nil && (r.has("--output") || r.has("--upload")):
		misuse("the arguments '--output' and '--upload' cannot be used with '[COMMAND]...'")
	}
	for _, flag := range []string{"--upload", "--no-keep", "--env", "--policy-only", "--selector", "--offset", "--limit", "--ids", "--all-workspaces"} {
		if r.has(flag) {
			check(fmt.Errorf("it does not play %s", flag))
		}
	}
	return r
}

func (r request) takeFlag(arg string, rest, known []string) []string {
	typed, value, joined := strings.Cut(arg, "=")
	flag := cmp.Or(shortFlags[typed], typed)
	at := slices.IndexFunc(known, func(spec string) bool { return strings.TrimRight(spec, "=+?") == flag })
	if at < 0 {
		misuse("unexpected argument '%s' found", typed)
	}
	switch kind := known[at][len(flag):]; {
	case r.has(flag) && kind != "+" && flag != "--verbose":
		misuse("the argument '%s' cannot be used multiple times", flag)
	case kind == "" && joined:
		misuse("unexpected value '%s' for '%s' found; no more were expected", value, flag)
	case kind == "" || joined:
	case len(rest) > 0 && !strings.HasPrefix(rest[0], "-"):
		value, rest = rest[0], rest[1:]
	case kind != "?":
		misuse("a value is required for '%s' but none was supplied", flag)
	}
	r.flags[flag] = append(r.flags[flag], value)
	return rest
}
