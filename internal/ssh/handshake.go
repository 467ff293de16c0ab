package ssh

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed" // for the script
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/creel/creel/internal/fault"
	"github.com/creel/creel/internal/progress"
	"github.com/creel/creel/internal/wire"
)

//go:embed launch.sh
var launchScript string

// noiseLimit bounds what profiles may print. No message of the day comes near it.
const noiseLimit = 1 << 20

var errNoise = errors.New("too much was printed")

// greeting is the remote command. Its quotes hold nothing that fish or tcsh acts on.
func greeting(mark string) string {
	return `exec /bin/sh -c 'echo; echo ` + mark + ` hello $(uname -sm); exec /bin/sh'`
}

// handshake takes a login from the remote shell to the guest. Shells and head read ahead,
// and so may a profile, so nothing is sent until the other side has asked for it.
type handshake struct {
	*Login
	conn *Conn
	mark string // starts each line that is a reply

	noise      tail
	noiseBytes int
}

func (h *handshake) run(ctx context.Context, loggedIn func()) error {
	_, system, err := h.reply(h.patience())
	if err != nil {
		return h.failure(loggingIn, err)
	}
	loggedIn()
	arch, err := h.arch(system)
	if err != nil {
		return err
	}
	local, err := h.Guest(ctx, arch)
	if err != nil {
		return err
	}
	guest, err := os.ReadFile(local)
	if err != nil {
		return err
	}
	word, detail, err := h.exchange(h.script(guest), h.patience())
	if err != nil {
		return h.failure(preparing, err)
	}
	if word == "send" {
		progress.Say(ctx, fmt.Sprintf("Uploading the program that runs inside the sandbox (%.1f MB) to %s, which is done once", float64(len(guest))/1e6, h.Target))
		// After the last write, SSH's window of 2 MB has still to cross what may be a slow link.
		if word, detail, err = h.exchange(guest, 6*h.patience()); err != nil {
			return h.failure(uploading, err)
		}
	}
	if word != "start" {
		return h.refusal(word, detail)
	}
	if err := h.awaitGuest(); err != nil {
		return h.failure(starting, err)
	}
	return errors.Join(h.conn.in.SetDeadline(time.Time{}), h.conn.out.SetDeadline(time.Time{}))
}

// arch takes what `uname -sm` printed.
func (h *handshake) arch(system string) (string, error) {
	kernel, machine, _ := strings.Cut(system, " ")
	arch := map[string]string{"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}[machine]
	switch {
	case system == "":
		return "", fault.Sandbox.Errorf("`uname` does not work on %s", h.Target).WithFix("see that the account's PATH holds the standard tools, also in `ssh HOST COMMAND`")
	case kernel != "Linux":
		return "", fault.Sandbox.Errorf("%s runs %.40q, and a remote sandbox needs Linux", h.Target, kernel).WithFix("name a Linux host in %s", h.key("target"))
	case arch == "":
		return "", fault.Sandbox.Errorf("%s has a %.40q CPU, for which Creel has no guest", h.Target, machine).WithFix("name an x86_64 or aarch64 host in %s", h.key("target"))
	}
	return arch, nil
}

// script is one compound command, so that the shell runs none of it until it has read all.
func (h *handshake) script(guest []byte) []byte {
	root := "'" + strings.ReplaceAll(path.Clean(strings.TrimPrefix(h.Root, "~")), "'", `'\''`) + "'"
	if strings.HasPrefix(h.Root, "~") {
		root = "~/" + root
	}
	return fmt.Appendf(nil, "{\nset -- %s %s %.16x %s %d\n%sexit\n}\n", h.mark, root, sha256.Sum256(guest), wire.GuestName, len(guest), launchScript)
}

// exchange sends data, and returns the reply to it.
func (h *handshake) exchange(data []byte, wait time.Duration) (word, detail string, err error) {
	for chunk := range slices.Chunk(data, 64<<10) {
		_ = h.conn.in.SetDeadline(time.Now().Add(wait)) // if this fails, so does the write
		if _, err := h.conn.in.Write(chunk); errors.Is(err, os.ErrDeadlineExceeded) {
			return "", "", err
		} else if err != nil {
			break // the other side has left, and may have said why
		}
	}
	return h.reply(wait)
}

// reply returns the next line that has the mark, less that.
func (h *handshake) reply(wait time.Duration) (word, detail string, err error) {
	_ = h.conn.out.SetDeadline(time.Now().Add(wait))
	for h.noiseBytes < noiseLimit {
		line, err := h.conn.reader.ReadSlice('\n')
		if rest, marked := bytes.CutPrefix(line, []byte(h.mark+" ")); marked && err == nil {
			word, detail, _ = strings.Cut(strings.TrimSpace(string(rest)), " ")
			return word, detail, nil
		}
		n, _ := h.noise.Write(line)
		if h.noiseBytes += n; err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", "", err
		}
	}
	return "", "", errNoise
}

func (h *handshake) awaitGuest() error {
	_ = h.conn.out.SetDeadline(time.Now().Add(h.patience()))
	first, err := h.conn.reader.ReadByte()
	if err == nil && first != wire.Connected {
		rest, _ := h.conn.reader.Peek(h.conn.reader.Buffered())
		_, _ = h.noise.Write(append([]byte{first}, rest...))
		return errNoise
	}
	return err
}
