package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// commandLine is the arguments, sorted. The flag parser stops at the first that isn't a flag, and users don't.
type commandLine struct {
	command           string
	flags, positional []string
	wantsJSON         bool
}

func sortArguments(args []string, all []cli.Flag) (line commandLine) {
	takesValue := func(name string) bool {
		return slices.ContainsFunc(all, func(f cli.Flag) bool {
			_, isBool := f.(*cli.BoolFlag)
			return !isBool && slices.Contains(f.Names(), name)
		})
	}
	var plain []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			plain = append(plain, args[i+1:]...)
			break
		}
		if len(arg) < 2 || arg[0] != '-' {
			plain = append(plain, arg)
			continue
		}
		name, value, attached := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case attached:
		case takesValue(name) && i+1 < len(args):
			i++
			value = args[i]
			arg += "=" + value
		case arg[1] != '-' && len(name) > 1 && takesValue(name[:1]) && !takesValue(name):
			name, value = name[:1], name[1:]
			arg = "-" + name + "=" + value
		}
		line.flags = append(line.flags, arg)
		if name == "o" || name == "output" {
			line.wantsJSON = value == "json"
		}
	}
	if len(plain) > 0 {
		line.command, line.positional = plain[0], plain[1:]
	}
	return line
}
