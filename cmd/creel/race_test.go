//go:build race

package main

// The program under test gets the race detector when the tests do.
var buildFlags = []string{"-race"}
