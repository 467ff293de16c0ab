// Command bench times Creel beside its peers in one run, and prints the ratios.
//
// It builds the creel program of the checkout that it is run in, and needs bash and
// git. A peer that is missing (bwrap, codex, OpenClaw, an engine, sshd) is left out, and the table says so.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
)

// options are paths that the command line gives.
type options struct{ program, openClawDir, commands string }

func main() {
	var o options
	flag.StringVar(&o.openClawDir, "openclaw", "", "the folder of OpenClaw's installed npm package, for the node on PATH")
	flag.StringVar(&o.commands, "commands", "", `a file of {"command": ...} lines to judge, which are never run`)
	flag.StringVar(&o.program, "creel", "", "the creel program to time (default: build this checkout)")
	only := flag.String("only", "", "time only the groups whose names match this pattern")
	scale := flag.Float64("scale", 1, "multiply the number of samples by this")
	flag.Parse()
	if err := run(o, *only, *scale); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, only string, scale float64) (err error) {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	// A failed step means that nothing after it can be measured.
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
	}()
	r := newRig(o)
	defer r.close()
	for _, g := range groups {
		if wanted.MatchString(g.name) {
			fmt.Printf("\n%s\n\n", g.name)
			report(measure(g.build(r), max(3, int(float64(g.samples)*scale))))
			r.endGroup()
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
