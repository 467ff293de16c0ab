package native

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/guest"
)

// guestName is the argv[0] of this program when it is a sandbox's guest.
const guestName = "creel-guest"

// The guest's descriptors.
const (
	listenerFD = 3 + iota
	lifelineFD // closes with the sandbox, which tells its network helper to go
)

// A sandbox is made by starting this program again. Taking over here lets any
// program that imports Creel do that, with nothing to call from its main.
func init() {
	if len(os.Args) == 0 {
		return
	}
	confine.Setup()
	if os.Args[0] != guestName {
		return
	}
	confine.NameProcess(guestName)
	unix.CloseOnExec(lifelineFD)
	processLimit, _ := strconv.Atoi(os.Args[len(os.Args)-1])
	if err := guest.Serve(os.NewFile(listenerFD, "listener"), processLimit); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
