package wire

import (
	"crypto/sha256"
	"fmt"
)

// The words after a guest's program that say what it is to do.
const (
	// DoServe answers calls. The limit on processes follows, and the listening descriptor if that is not 3.
	DoServe = "serve"
	// DoEnter makes the first process of a container a guest. The file of an Entrance follows.
	DoEnter = "enter"
	// DoRehearse takes the steps of DoEnter that can fail, and ends.
	DoRehearse = "rehearse"
	// DoRelay joins its input and output to the guest at the address that follows, once it
	// has printed Connected.
	DoRelay = "relay"
	// DoHold puts in place, for process 1, the holds in the file that follows.
	DoHold = "hold"
	// DoChown gives to the uid:gid that follows all that is in the folders after that.
	DoChown = "chown"
	// DoAccounts prints /etc/passwd, a NUL, and /etc/group.
	DoAccounts = "accounts"
	// DoAttend answers, on its input and output, a Creel on another machine. The folder of its sandboxes follows.
	DoAttend = "attend"
	// DoFence makes this process a guest with no namespaces of its own. The file of a confine.Fence follows.
	DoFence = "fence"
	// DoNest fails unless it can make user and network namespaces.
	DoNest = "nest"
)

// GuestName is the name of the guest's program. Creel's own is a guest too under that name.
const GuestName = "creel-guest"

// Connected is the first byte from a relay.
const Connected = '\x06'

// RelayKeyBytes is the length of the key that a connection through a relay begins with.
const RelayKeyBytes = 32

// RelayAddress is the abstract socket that a key opens. The sandbox can see it, and learns nothing of the key.
func RelayAddress(key []byte) string { return fmt.Sprintf("@creel-%x", sha256.Sum256(key)) }

// Entrance tells a container's guest how it is reached, and what to give up first.
type Entrance struct {
	// Handover is a socket of the host, from which the guest gets a listening socket and a
	// log that are both out of the sandbox's reach. If it cannot, it listens for relays at Relay.
	Handover string `json:"handover"`
	Relay    string `json:"relay"`

	Umask        int   `json:"umask"`
	ProcessLimit int64 `json:"processLimit"`
	// Confine adds the native sandbox's seccomp filter and Landlock to the engine's own.
	Confine bool `json:"confine"`
	// Sockets are the mounted files to which Landlock is to allow connections.
	Sockets []string `json:"sockets"`
}
