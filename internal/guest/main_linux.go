package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/confine"
	"github.com/creel/creel/internal/wire"
)

// HostName is the argv[0] of the guest that runs commands on the host. Its umask follows.
const HostName = "creel-host"

// The guest's descriptors.
const (
	listenerFD = 3 + iota
	lifelineFD // closes with a native sandbox, which tells its network helper to go
)

// TakeOver never returns if the program was started as a guest. Call it from an init
// function, which runs on the main thread.
func TakeOver() {
	if len(os.Args) < 2 || os.Args[1] == wire.DoAttend {
		return
	}
	var err error
	switch name := filepath.Base(os.Args[0]); name {
	case wire.GuestName:
		confine.NameProcess(name)
		err = do(os.Args[1], os.Args[2:])
	case HostName:
		confine.NameProcess(name)
		mask, _ := strconv.Atoi(os.Args[1])
		unix.Umask(mask)
		err = serve(os.NewFile(listenerFD, "listener"), place{host: true})
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func do(word string, args []string) error {
	var first string
	if len(args) > 0 {
		first = args[0]
	}
	switch word {
	case wire.DoServe:
		unix.CloseOnExec(lifelineFD)
		limit, _ := strconv.Atoi(first)
		listening := listenerFD
		if len(args) > 1 {
			listening, _ = strconv.Atoi(args[1])
		}
		return serve(os.NewFile(uintptr(listening), "listener"), place{processLimit: limit})
	case wire.DoEnter, wire.DoRehearse:
		return enter(first, word == wire.DoRehearse)
	case wire.DoFence:
		return fence(first)
	case wire.DoRelay:
		return relay(first)
	case wire.DoHold:
		return hold(first)
	case wire.DoChown:
		return chown(args)
	case wire.DoAccounts:
		return printAccounts()
	case wire.DoNest:
		return nest()
	}
	return fmt.Errorf("this is the program that Creel runs inside a sandbox, and it cannot %q", word)
}
