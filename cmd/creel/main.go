// Command creel runs an AI agent's tools in a sandbox.
package main

import (
	"os"

	"github.com/creel/creel/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
