package tree

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const receiverVariable = "CREEL_TEST_RECEIVER"

// receive is the child's part: it takes in changes until it is killed.
func receive(t *testing.T, root string) {
	options := Options{Folders: []Folder{{Name: "work", Path: root}}, Journal: root + "-journal"}
	stream, err := net.FileConn(os.NewFile(3, "stream"))
	check(t, err)
	if strings.HasSuffix(root, "/there") {
		c, err := OpenCopy(options)
		check(t, err)
		c.Serve(stream, "first")
	} else if m, err := Open(t.Context(), options, Host{}, stream); err == nil {
		m.workers.Wait()
	}
}

// choked calls act instead of writing more than left bytes.
type choked struct {
	io.ReadWriteCloser
	left int
	act  func()
}

func (c *choked) Write(data []byte) (int, error) {
	if c.left -= len(data); c.left < 0 {
		c.act()
		return 0, io.ErrClosedPipe
	}
	return c.ReadWriteCloser.Write(data)
}

func TestKilledReceiverLeavesNoPartialFile(t *testing.T) {
	if root := os.Getenv(receiverVariable); root != "" {
		receive(t, root)
		return
	}
	t.Parallel()
	for _, toCopy := range []bool{true, false} {
		p := newPair(t)
		from, to := p.there, p.here
		if toCopy {
			from, to = to, from
		}
		noise := make([]byte, 4<<20)
		rand.Read(noise)
		check(t, os.WriteFile(from+"/a", []byte("whole"), 0o644))
		check(t, os.WriteFile(from+"/large", noise, 0o644))

		ends := socketPair(t)
		file, err := ends[1].Conn.(*net.UnixConn).File()
		check(t, err)
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.ExtraFiles = append(os.Environ(), receiverVariable+"="+to), []*os.File{file}
		check(t, child.Start())
		file.Close()
		ends[1].Close()
		// The socket holds far less than this, so the child is in the middle of the file.
		stream := &choked{ends[0], 2 << 20, func() { _ = child.Process.Kill() }}
		if toCopy {
			m, err := Open(t.Context(), p.optionsFor(from), Host{}, stream)
			check(t, err)
			wantEqual(t, m.Fill(t.Context()) != nil, true)
			m.Close()
		} else {
			c, err := OpenCopy(p.optionsFor(from))
			check(t, err)
			c.Serve(stream, p.boot)
		}
		wantText(t, child.Wait().Error(), "killed")
		left := snapshot(to)
		wantEqual(t, len(left), 1)
		wantEqual(t, left["a"].content, "whole")
		p.sync()
		p.wantSame()
	}
}
