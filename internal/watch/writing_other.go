//go:build !linux

package watch

// IsBeingWritten reports whether some program is known to have a file open for writing. Only Linux tells.
func IsBeingWritten(string) bool { return false }
