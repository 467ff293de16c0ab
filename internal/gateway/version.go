package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"runtime/debug"
	"sync"
)

// Version is the module's version, as the Go toolchain recorded it.
var Version = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
})

// build tells this program from any other build of it, wherever either lies. The
// linker puts the build's id in the first page or two of the file.
var build = sync.OnceValue(func() string {
	hash := sha256.New()
	if program, err := os.Open(ownProgram()); err == nil {
		defer program.Close()
		_, _ = io.CopyN(hash, program, 8<<10) // a shorter file is hashed whole
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
})

// ownProgram leads to this program's file even after that has been replaced.
func ownProgram() string {
	const link = "/proc/self/exe"
	if _, err := os.Lstat(link); err == nil {
		return link
	}
	path, _ := os.Executable() // if it is not known, starting it fails and says so
	return path
}
