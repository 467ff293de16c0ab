package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"text/tabwriter"
	"time"
)

// subject is one thing to time. The first of a group is the peer that the others
// are compared with.
type subject struct {
	name string
	// prepare and finish run before and after each sample, outside its time.
	prepare, run, finish func()
	// timeItself stands for run, where only the subject can tell its own time.
	timeItself func() time.Duration
	// target is the highest ratio to the peer that is wanted; 0 if there is none.
	target float64
	// missing says why it cannot be timed.
	missing string

	samples []time.Duration
}

// measure takes the subjects in a new order each round, so that a change in the
// machine's load, or what ran just before, falls on all alike.
func measure(subjects []*subject, rounds int) []*subject {
	random := rand.New(rand.NewPCG(1, 2))
	warmUp := max(1, rounds/10)
	for round := range warmUp + rounds {
		for _, i := range random.Perm(len(subjects)) {
			if s := subjects[i]; s.missing == "" {
				if elapsed := s.once(); round >= warmUp {
					s.samples = append(s.samples, elapsed)
				}
			}
		}
	}
	return subjects
}

func (s *subject) once() time.Duration {
	if s.prepare != nil {
		s.prepare()
	}
	if s.finish != nil {
		defer s.finish()
	}
	if s.timeItself != nil {
		return s.timeItself()
	}
	began := time.Now()
	s.run()
	return time.Since(began)
}

func (s *subject) milliseconds(quantile float64) float64 {
	slices.Sort(s.samples)
	return s.samples[int(quantile*float64(len(s.samples)-1))].Seconds() * 1000
}

func report(subjects []*subject) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "  \tsamples\tmedian ms\tp99 ms\tratio\ttarget")
	peer := subjects[0]
	for _, s := range subjects {
		if s.missing != "" {
			fmt.Fprintf(table, "  %s\t0\t\t\t\tnot timed: %s\n", s.name, s.missing)
			continue
		}
		ratio, verdict := "", ""
		if peer.missing == "" {
			times := s.milliseconds(0.5) / peer.milliseconds(0.5)
			ratio = fmt.Sprintf("%.3gx", times)
			if s.target > 0 {
				verdict = fmt.Sprintf("%gx: %s", s.target, map[bool]string{true: "met", false: "MISSED"}[times <= s.target])
			}
		}
		fmt.Fprintf(table, "  %s\t%d\t%.3f\t%.3f\t%s\t%s\n", s.name, len(s.samples), s.milliseconds(0.5), s.milliseconds(0.99), ratio, verdict)
	}
}
