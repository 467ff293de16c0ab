//go:build !linux

package hostpath

func isLinkFreeDir(string) bool { return false }
