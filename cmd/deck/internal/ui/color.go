package ui

import "os"

// color is the code of a terminal's colour or style. The empty one leaves text as it is.
type color string

const (
	dim    color = "2"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
	cyan   color = "36"
)

func wantsColor() bool { return os.Getenv("NO_COLOR") == "" }

func paint(c color, text string) string {
	if c == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}
