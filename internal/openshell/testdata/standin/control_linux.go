package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
)

// controlFlag starts a request of the test's, which OpenShell does not have.
const controlFlag = "--standin"

func control(verb string, args []string) {
	if verb == "hang" {
		must(io.Copy(io.Discard, lifeline()))
		return
	}
	defer lock()()
	all := loadAll("")
	switch verb {
	case "drop":
		for _, s := range all {
			s.tell(orderDrop)
		}
	case "erase":
		for _, s := range all {
			s.erase()
		}
	case "phase":
		at := slices.IndexFunc(all, func(s *sandbox) bool { return s.Name == args[0] })
		if at < 0 {
			check(fmt.Errorf("there is no sandbox %s", args[0]))
		}
		all[at].force(args[1])
	default:
		check(fmt.Errorf("it has no control %s", verb))
	}
}

func (s *sandbox) force(phase string) {
	switch {
	case phase == "":
		s.erase()
	case phase == "Ready" && !s.tell(orderPing):
		s.boot()
	case phase == "Stopped" || phase == "Error":
		s.enter(phase)
		s.tell(orderHalt)
	default:
		s.enter(phase)
	}
}

// lifeline is a FIFO that ends when the test does, even by a crash. Nothing outlives it.
func lifeline() *os.File {
	fd := must(syscall.Open(statePath("lifeline"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0))
	check(syscall.SetNonblock(fd, false))
	return os.NewFile(uintptr(fd), "lifeline")
}
