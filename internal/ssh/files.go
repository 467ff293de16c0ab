package ssh

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/creel/creel/internal/fault"
)

const folderPrefix = "ssh-login-"

// files are the paths that ssh reads as it logs in. One that is not given is empty.
type files struct {
	identity, certificate, knownHosts, config string
	// folder holds those made from data. Its lock tells Sweep that its process lives.
	folder *os.File
}

func (l *Login) openFiles() (*files, error) {
	f := &files{}
	for _, file := range []struct {
		path             *string
		name, data, from string
		key              string
		optional         bool
	}{
		// By these two names, ssh pairs a certificate even with a key whose public half it cannot see.
		{&f.identity, "id", tidyKey(l.Identity), l.IdentityFile, "identityFile", false},
		{&f.certificate, "id-cert.pub", tidy(l.Certificate), l.CertificateFile, "certificateFile", false},
		{&f.knownHosts, "known_hosts", tidy(l.KnownHosts), l.KnownHostsFile, "knownHostsFile", !l.StrictHostKeyChecking},
		{&f.config, "config", l.Config, "", "", true},
	} {
		var err error
		if *file.path = file.from; file.data != "" {
			*file.path, err = f.write(l.Scratch, file.name, file.data)
		} else if file.from != "" && !file.optional {
			err = checkReadable(file.from, l.key(file.key))
		}
		if err != nil {
			f.remove()
			return nil, err
		}
	}
	return f, nil
}

// checkReadable is needed because ssh passes over such a file, and fails later or tries other keys.
func checkReadable(path, key string) error {
	const readable = 4 // R_OK
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		err = syscall.EISDIR
	} else {
		err = syscall.Access(path, readable)
	}
	if err != nil {
		return fault.Input.Errorf("cannot read %s, which %s names: %w", path, key, err).WithFix("put the file there, or change %s", key)
	}
	return nil
}

func (f *files) write(scratch, name, data string) (path string, err error) {
	if f.folder == nil {
		f.folder, err = makeFolder(scratch)
	}
	if err == nil {
		path = filepath.Join(f.folder.Name(), name)
		err = os.WriteFile(path, []byte(data), 0o600)
	}
	if err != nil {
		return "", fault.Sandbox.Errorf("cannot write the files that ssh logs in with: %w", err).WithFix("see that %s can be written, and has room", scratch)
	}
	return path, nil
}

func makeFolder(scratch string) (*os.File, error) {
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, err
	}
	// This keeps Sweep out until the new folder has its own lock.
	all, err := lockFolder(scratch, syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer all.Close()
	path, err := os.MkdirTemp(scratch, folderPrefix)
	if err != nil {
		return nil, err
	}
	return lockFolder(path, syscall.LOCK_EX)
}

func (f *files) remove() {
	if f.folder != nil {
		os.RemoveAll(f.folder.Name())
		f.folder.Close()
		f.folder = nil
	}
}

// Sweep removes the keys that a process left in scratch when it crashed.
func Sweep(scratch string) {
	all, err := lockFolder(scratch, syscall.LOCK_EX)
	if err != nil {
		return
	}
	defer all.Close()
	names, _ := all.Readdirnames(0) // what it misses, the next sweep finds
	for _, name := range names {
		if !strings.HasPrefix(name, folderPrefix) {
			continue
		}
		if folder, err := lockFolder(filepath.Join(scratch, name), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			(&files{folder: folder}).remove()
		}
	}
}

// lockFolder takes a lock that ends when the folder is closed, or with the process.
func lockFolder(path string, how int) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(folder.Fd()), how)
	}
	if err != nil {
		folder.Close()
		return nil, err
	}
	return folder, nil
}
