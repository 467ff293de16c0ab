//go:build !linux

package guard

import "errors"

// watcher exists only on Linux. Elsewhere the trees are scanned at each audit.
type watcher struct{}

func newWatcher() *watcher { return nil }

func (*watcher) watchFolder(int) (int, error)  { return 0, errors.ErrUnsupported }
func (*watcher) watchFile(string) (int, error) { return 0, errors.ErrUnsupported }
func (*watcher) unwatch(int)                   {}
func (*watcher) drain(func(event))             {}
func (*watcher) wait(func())                   {}
func (*watcher) close()                        {}
