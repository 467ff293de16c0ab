//go:build !linux

package guard

func identify(path string) identity { return deviceIdentity(path) }
