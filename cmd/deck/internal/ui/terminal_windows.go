package ui

import "golang.org/x/sys/windows"

// enableEscapes makes a console obey escape sequences, and reports whether it does.
func enableEscapes(descriptor int) bool {
	var mode uint32
	handle := windows.Handle(descriptor)
	return windows.GetConsoleMode(handle, &mode) == nil && windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
