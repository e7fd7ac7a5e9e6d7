package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/getdeck/deck/cmd/deck/internal/ui"
	"github.com/getdeck/deck/internal/workspace"
)

const bashCompletion = `_deck() {
  local word=${COMP_WORDS[COMP_CWORD]} flags= choices=
  if ((COMP_CWORD == 1)); then
    COMPREPLY=($(compgen -W "%s" -- "$word"))
    return
  fi
  case ${COMP_WORDS[1]} in
%s  esac
  if [[ $word == -* ]]; then
    COMPREPLY=($(compgen -W "$flags" -- "$word"))
  elif ((COMP_CWORD == 2)); then
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
  fi
}
complete -o default -F _deck deck`

const zshCompletion = `#compdef deck
_deck() {
  local flags= choices=
  if ((CURRENT == 2)); then
    compadd %s
    return
  fi
  case $words[2] in
%s  esac
  if [[ $PREFIX == -* ]]; then
    compadd -- ${=flags}
  elif ((CURRENT == 3)) && [[ -n $choices ]]; then
    compadd -- ${=choices}
  else
    _files
  fi
}
if [[ $funcstack[1] == _deck ]]; then _deck; else compdef _deck deck; fi`

func (c *invocation) completion(context.Context) error {
	c.JSON = false // a script has no other form
	var names, fish []string
	var cases strings.Builder
	quote := strings.NewReplacer(`'`, `\'`, "`", "")
	for _, cmd := range commands() {
		names = append(names, cmd.name)
		within := "complete -c deck -n '__fish_seen_subcommand_from " + cmd.name + "'"
		fish = append(fish, fmt.Sprintf("complete -c deck -f -n __fish_use_subcommand -a %s -d '%s'", cmd.name, quote.Replace(cmd.summary)))
		if len(cmd.words) > 0 {
			fish = append(fish, fmt.Sprintf("%s -a '%s'", within, strings.Join(cmd.words, " ")))
		}
		var flags []string
		for _, f := range cmd.flagsOf(new(invocation{Console: &ui.Console{}}).flags()) {
			flags = append(flags, "--"+f.Names()[0])
			fish = append(fish, fmt.Sprintf("%s -l %s -d '%s'", within, f.Names()[0], quote.Replace(f.(cli.DocGenerationFlag).GetUsage())))
		}
		fmt.Fprintf(&cases, "    %s) flags='%s' choices='%s' ;;\n", cmd.name, strings.Join(flags, " "), strings.Join(cmd.words, " "))
	}
	switch shell := cmp.Or(c.args...); shell {
	case "bash":
		c.Print(bashCompletion, strings.Join(names, " "), cases.String())
	case "zsh":
		c.Print(zshCompletion, strings.Join(names, " "), cases.String())
	case "fish":
		c.Print("%s", strings.Join(fish, "\n"))
	default:
		return workspace.Usagef("name a shell: deck completion bash, zsh or fish")
	}
	return nil
}
