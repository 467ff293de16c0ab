//go:build !linux

package watcher

import "errors"

// Watcher exists only on Linux. Elsewhere its users scan.
type Watcher struct{}

// New returns nil.
func New() *Watcher { return nil }

// Sees reports false.
func Sees(int) bool { return false }

// Folder fails.
func (*Watcher) Folder(int, Detail) (int, error) { return 0, errors.ErrUnsupported }

// File fails.
func (*Watcher) File(string) (int, error) { return 0, errors.ErrUnsupported }

// Remove does nothing.
func (*Watcher) Remove(int) {}

// Drain does nothing.
func (*Watcher) Drain(func(Event)) {}

// Wait does nothing.
func (*Watcher) Wait(func()) {}

// Close does nothing.
func (*Watcher) Close() {}
