// Creel-guest is the program that Creel runs inside a container, or on another machine. It must be built
// with CGO_ENABLED=0, so that it needs nothing of the image.
package main

import (
	"fmt"
	"os"

	"github.com/creel/creel/internal/backend/attendant"
)

// Every other use of the program has been taken over by the native backend, which this imports.
func init() { attendant.TakeOver() }

func main() {
	fmt.Fprintln(os.Stderr, "Creel runs this program inside its sandboxes. Keep it beside creel.")
	os.Exit(2)
}
