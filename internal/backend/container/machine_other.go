//go:build !linux

package container

import (
	"errors"
	"net"

	"github.com/creel/creel/internal/confine"
)

// Here the engine is in a virtual machine.

func bootID() string                                  { return "none" }
func peerOf(*net.UnixConn) confine.Mark               { return confine.Mark{} }
func holdFromHere(confine.Mark, []confine.Hold) error { return errors.ErrUnsupported }
func outerPath(path string) string                    { return path }
