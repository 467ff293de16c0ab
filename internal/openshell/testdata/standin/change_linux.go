package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const maxName = 19

var validLabel = regexp.MustCompile(`^[^=]+=[\w.-]{0,63}$`)

func create(r request) {
	if count := r.value("--gpu"); count != "" {
		if _, err := strconv.ParseUint(count, 10, 32); err != nil {
			misuse("invalid value '%s' for '--gpu [<COUNT>]'", count)
		}
	}
	r.connect()
	s := newSandbox(r)
	unlock := lock()
	if load(s.Workspace, s.Name) != nil {
		refuse("AlreadyExists", "sandbox '%s' already exists", s.Name)
	}
	s.unpackImage()
	s.enter("Provisioning")
	if failure() == "provisioning" {
		s.enter("Error")
		fail("sandbox entered error phase while provisioning")
	}
	s.boot()
	unlock()
	warn()
	fmt.Println(paint(32, "Created sandbox:"), s.Name)
	if settings.Release < withMainProcess {
		runOverSSH(r, s.Name)
	}
}

func newSandbox(r request) *sandbox {
	s := &sandbox{
		Name: cmp.Or(r.value("--name"), fmt.Sprint("unnamed-", os.Getpid())), Workspace: r.workspace(),
		Created: time.Now().UTC().Format(time.DateTime), Labels: map[string]string{},
	}
	if policy := cmp.Or(r.value("--policy"), os.Getenv("OPENSHELL_SANDBOX_POLICY")); policy != "" {
		if _, err := os.ReadFile(policy); err != nil {
			fail("failed to read sandbox policy from "+policy, err.Error())
		}
	}
	if _, err := os.Stat(r.value("--from")); err == nil {
		fail("failed to build "+r.value("--from"), "Docker is not available")
	}
	if len(s.Name) > maxName || !validName.MatchString(s.Name) {
		refuse("InvalidArgument", "name must be at most %d lowercase letters, digits and single inner hyphens", maxName)
	}
	for _, label := range r.flags["--label"] {
		if !validLabel.MatchString(label) {
			refuse("InvalidArgument", "invalid label '%s'", label)
		}
		key, value, _ := strings.Cut(label, "=")
		s.Labels[key] = value
	}
	if settings.Release >= withMainProcess {
		if s.Main = r.trailing; len(s.Main) == 0 {
			s.Main = []string{"/bin/bash", "-l"}
		}
	}
	return s
}

func remove(r request) {
	r.connect()
	defer lock()()
	if r.has("--all") {
		for _, s := range loadAll(r.workspace()) {
			r.names = append(r.names, s.Name)
		}
	} else if r.names == nil {
		misuse("the following required arguments were not provided: <NAME>...")
	}
	for _, name := range r.names {
		r.find(name).erase()
		fmt.Println(paint(32, "✓"), "Deleted sandbox", name)
	}
}

func stop(r request) {
	s := r.lockIn("Ready")
	s.enter("Stopping")
	s.tell(orderHalt)
	s.enter("Stopped")
}

func start(r request) {
	s := r.lockIn("Stopped")
	s.enter("Starting")
	s.boot()
}

// lockIn returns the named sandbox, which must be in the phase, and stays so for this process.
func (r request) lockIn(phase string) *sandbox {
	r.connect() // which may hang, and must not do so with the lock
	lock()
	s := r.find(r.name())
	if s.Phase != phase {
		refuse("FailedPrecondition", "sandbox '%s' is not %s (phase: %s)", s.Name, strings.ToLower(phase), s.Phase)
	}
	return s
}
