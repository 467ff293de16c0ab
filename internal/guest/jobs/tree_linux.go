package jobs

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/creel/creel/internal/confine"
)

// A job's processes are known by a number kept in their soft limit on file
// locks. Linux has ignored that limit since 2.4.25, and it is inherited through
// fork, exec, setsid and a cleared environment, so a daemon keeps it. Unlike a
// cgroup or a subreaper for each job, it needs no privilege and no extra process.
const tagResource = unix.RLIMIT_LOCKS

const (
	// termGrace lets programs remove their lock files before they are killed.
	termGrace = 500 * time.Millisecond
	// killPatience bounds the wait for a process that is stuck in the kernel.
	killPatience = 5 * time.Second
)

// tagger hands out the tags.
type tagger struct{ first, last, max uint64 }

func newTagger() (tagger, error) {
	var limit unix.Rlimit
	err := unix.Getrlimit(tagResource, &limit)
	// On a host, /proc shows the jobs of other guests too, whose tags must differ.
	span := min(limit.Max, 1<<62) / 4
	first := span + rand.Uint64N(span+1)
	if err = cmp.Or(err, unix.Setrlimit(tagResource, &unix.Rlimit{Cur: first, Max: limit.Max})); err != nil {
		err = fmt.Errorf("this kernel, as gVisor's, cannot set RLIMIT_LOCKS, by which a command's processes are told apart: %w", err)
	}
	return tagger{first: first, last: first, max: limit.Max}, err
}

// next tags this process, and so the child that it starts next.
func (t *tagger) next() (uint64, error) {
	t.last++
	return t.last, unix.Setrlimit(tagResource, &unix.Rlimit{Cur: t.last, Max: t.max})
}

// members lists the processes with the given tag. With strays it adds those that shed theirs.
func (t *Table) members(tag uint64, strays bool) []int {
	// Asked for each process, since a job may start meanwhile.
	isGiven := func(has uint64) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.tags.first < has && has <= t.tags.last
	}
	return t.tagged(func(pid int, has uint64) bool { return has == tag || strays && !isGiven(has) && t.isDescendant(pid) })
}

// tagged lists the processes, other than this one, that wanted takes by their tag.
func (t *Table) tagged(wanted func(pid int, tag uint64) bool) []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if name[0] > '9' {
			continue
		}
		var limit unix.Rlimit
		pid, err := strconv.Atoi(name)
		if err != nil || pid == t.self || unix.Prlimit(pid, tagResource, nil, &limit) != nil {
			continue
		}
		if wanted(pid, limit.Cur) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// isDescendant is false of a process that came from outside, as by `docker exec`, and of a machine's others.
func (t *Table) isDescendant(pid int) bool {
	const deepest = 1 << 16
	for depth := 0; pid > 0 && pid != t.self && depth < deepest; depth++ {
		pid = confine.Parent(pid)
	}
	return pid == t.self
}

// killTree ends every process of a job, and returns once they are gone or
// killPatience has passed.
func (t *Table) killTree(tag uint64) {
	signalAll := func(signal unix.Signal) int {
		pids := t.members(tag, t.ownsAll)
		for _, pid := range pids {
			_ = unix.Kill(pid, signal) // it may have just ended
		}
		return len(pids)
	}
	signalAll(unix.SIGTERM)
	signalAll(unix.SIGCONT)
	began := time.Now()
	// A process that forks and exits can slip past one look at /proc.
	for clean, pause := 0, 100*time.Microsecond; clean < 2 && time.Since(began) < termGrace+killPatience; {
		signal := unix.Signal(0)
		if time.Since(began) >= termGrace {
			// Stopped first, a fork bomb cannot refill the places that the kills free.
			signalAll(unix.SIGSTOP)
			signal = unix.SIGKILL
		}
		if signalAll(signal) == 0 {
			clean++
			continue
		}
		time.Sleep(pause)
		clean, pause = 0, min(2*pause, 20*time.Millisecond)
	}
}
