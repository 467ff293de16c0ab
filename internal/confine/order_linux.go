package confine

import (
	"bytes"
	"errors"
	"net"
	"os"
	"slices"

	"github.com/segmentio/encoding/json"
	"golang.org/x/sys/unix"
)

// order tells a blank what to become. Its descriptors go first, in batches that
// each ride on a space, and its JSON runs to the end of the stream.
type order struct {
	Spec     *Spec
	Identity Identity
}

// filesPerMessage is just under the kernel's limit.
const filesPerMessage = 250

func socketPair() (ours *net.UnixConn, theirs int, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, -1, err
	}
	file := os.NewFile(uintptr(ends[0]), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		unix.Close(ends[1])
		return nil, -1, err
	}
	return conn.(*net.UnixConn), ends[1], nil
}

func sendOrder(control *net.UnixConn, o order, files []int) error {
	for batch := range slices.Chunk(files, filesPerMessage) {
		if _, _, err := control.WriteMsgUnix([]byte(" "), unix.UnixRights(batch...), nil); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(control).Encode(o); err != nil {
		return err
	}
	return control.CloseWrite()
}

func receiveOrder(control int) (o order, files []int, err error) {
	_ = json.Unmarshal([]byte("{}"), &o) // builds the decoder while there is time
	var text bytes.Buffer
	buffer, extra := make([]byte, 32<<10), make([]byte, unix.CmsgSpace(4*filesPerMessage))
	for {
		n, extraBytes, flags, _, err := unix.Recvmsg(control, buffer, extra, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return o, nil, err
		case flags&unix.MSG_CTRUNC != 0:
			return o, nil, os.NewSyscallError("receiving the mounts", unix.EMFILE)
		case n == 0:
			return o, files, json.Unmarshal(text.Bytes(), &o)
		}
		text.Write(buffer[:n])
		messages, err := unix.ParseSocketControlMessage(extra[:extraBytes])
		for _, message := range messages {
			var batch []int
			batch, err = unix.ParseUnixRights(&message)
			files = append(files, batch...)
		}
		if err != nil {
			return o, nil, err
		}
	}
}
