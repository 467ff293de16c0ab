package native

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/guest"
)

// The argv[0] of this program when it is the guest of a sandbox, and of the host.
const (
	guestName     = "creel-guest"
	hostGuestName = "creel-host"
)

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
	var place guest.Place
	switch os.Args[0] {
	case guestName:
		unix.CloseOnExec(lifelineFD)
		place.ProcessLimit, _ = strconv.Atoi(os.Args[len(os.Args)-1])
	case hostGuestName:
		mask, _ := strconv.Atoi(os.Args[len(os.Args)-1])
		unix.Umask(mask)
		place.Host = true
	default:
		return
	}
	confine.NameProcess(os.Args[0])
	if err := guest.Serve(os.NewFile(listenerFD, "listener"), place); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
