//go:build !windows

package main

// enableEscapes has nothing to do where every terminal obeys escape sequences.
func enableEscapes(int) bool { return true }
