//go:build !windows

package ui

// enableEscapes has nothing to do where every terminal obeys escape sequences.
func enableEscapes(int) bool { return true }
