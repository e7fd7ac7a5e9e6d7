package main

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/internal/workspace"
)

// command is one row of deck --help.
type command struct {
	name, args, summary string
	examples            []string
	// flags names its flags, apart from debug and output.
	flags string
	// words are the values of its first argument, for completion.
	words []string
	run   func(*invocation, context.Context) error
}

const (
	deckFlags    = "name var var-file instance offline trust no-input "
	clusterFlags = deckFlags + "provider context no-cluster "
)

func commands() []command {
	return []command{
		{"get", "[LOCATION]", "Make or start the cluster, and install a deck",
			[]string{"deck get", "deck get deckfile.yaml --wait", "deck get git@example.com:shop/env.git#main --instance pr-123 --ttl 8h"},
			clusterFlags + "wait timeout only ttl recreate no-hooks registry", nil, (*invocation).get},
		{"dev", "[LOCATION]", "Get, then rebuild and install on each change, with logs and forwards",
			[]string{"deck dev", "deck dev --context staging --registry registry.example.com/team"},
			clusterFlags + "timeout only ttl recreate no-hooks registry", nil, (*invocation).dev},
		{"logs", "[LOCATION]", "Show the logs of the deck's pods",
			[]string{"deck logs --since 10m", "deck logs --follow --only web"}, clusterFlags + "follow only since", nil, (*invocation).logs},
		{"forward", "[LOCATION]", "Hold the deck's forwarded ports", []string{"deck forward"}, clusterFlags, nil, (*invocation).forward},
		{"status", "[LOCATION]", "Show each source's state now, and why it isn't ready",
			[]string{"deck status", "deck status -o json"}, clusterFlags, nil, (*invocation).status},
		{"test", "[LOCATION]", "Run the deck's checks and its charts' tests, or see whether a report is reproduced",
			[]string{"deck test", "deck get bug.tgz && deck test bug.tgz"}, clusterFlags + "timeout", nil, (*invocation).test},
		{"plan", "[LOCATION]", "Show what waits for what and why, with no cluster",
			[]string{"deck plan", "deck plan -o mermaid"}, clusterFlags + "only", nil, (*invocation).plan},
		{"diff", "[LOCATION]", "Show what get would change, without changing anything",
			[]string{"deck diff", "deck diff --context staging --exit-code"}, clusterFlags + "only timeout no-hooks registry exit-code", nil, (*invocation).diff},
		{"render", "[LOCATION]", "Print the deck's objects as YAML, in an order that works, with no cluster",
			[]string{"deck render | kubeconform", "deck render --var-file ci.yaml --show-secrets"}, clusterFlags + "only show-secrets", nil, (*invocation).render},
		{"images", "[LOCATION]", "List the deck's images, with their sources",
			[]string{"deck images", "deck images -o json"}, clusterFlags, nil, (*invocation).images},
		{"remove", "[LOCATION|NAME]", "Remove a deck, one of its sources, or the whole cluster",
			[]string{"deck remove --name shop", "deck remove --only db", "deck remove --cluster", "deck remove --context staging --name shop --instance pr-123"},
			clusterFlags + "cluster only timeout no-hooks namespace", nil, (*invocation).remove},
		{"stop", "[LOCATION]", "Stop the cluster, keeping its data", []string{"deck stop"}, clusterFlags, nil, (*invocation).stop},
		{"snapshot", "save|restore|delete|list [NAME] [LOCATION]", "Copy the cluster with its data, or go back to a copy",
			[]string{"deck snapshot save seeded", "deck snapshot restore seeded", "deck snapshot list", "deck snapshot delete seeded"},
			clusterFlags + "timeout", []string{"save", "restore", "list", "delete"}, (*invocation).snapshot},
		{"list", "[LOCATION]", "List the decks of a Deckfile", []string{"deck list deckfile.yaml"}, deckFlags, nil, (*invocation).list},
		{"validate", "[LOCATION]", "Check a Deckfile, with no Docker and no network",
			[]string{"deck validate deckfile.yaml"}, clusterFlags, nil, (*invocation).validate},
		{"init", "[FOLDER]", "Write a first Deckfile from what a folder holds", []string{"deck init && deck get"}, "", nil, (*invocation).init},
		{"hosts", "list|write|remove [LOCATION]", "Show a deck's hosts, or point them at this machine in the hosts file",
			[]string{"sudo deck hosts write"}, deckFlags, []string{"list", "write", "remove"}, (*invocation).hosts},
		{"ps", "", "List the environments on this machine, or the decks in a cluster", []string{"deck ps", "deck ps --context staging"}, "context namespace", nil, (*invocation).ps},
		{"gc", "", "Remove the environments that are past their --ttl",
			[]string{"deck gc", "deck gc --context staging --dry-run"}, "context namespace dry-run no-input no-hooks timeout", nil, (*invocation).gc},
		{"lock", "[LOCATION]", "Pin every remote source in deck.lock, and cache it",
			[]string{"deck lock", "deck lock --images", "deck lock --update"}, clusterFlags + "update images", nil, (*invocation).lock},
		{"bundle", "[LOCATION]", "Write one file that replays a deck, with its sources and perhaps its images",
			[]string{"deck bundle --file shop.tgz", "deck bundle --images --platform linux/amd64,linux/arm64", "deck get shop.tgz"}, clusterFlags + "file images platform", nil, (*invocation).bundle},
		{"report", "[LOCATION]", "Write a bundle to share, with what went wrong and without secrets",
			[]string{"deck report --file bug.tgz", "deck report --images"}, clusterFlags + "file images platform timeout", nil, (*invocation).report},
		{"cache", "[clear]", "Show the size of the source and image caches, or empty them",
			[]string{"deck cache", "deck cache clear"}, "no-input", []string{"clear"}, (*invocation).cache},
		{"schema", "", "Print the JSON Schema of a Deckfile", []string{"deck schema > deckfile.schema.json"}, "", nil, (*invocation).schema},
		{"completion", "bash|zsh|fish", "Print a script for shell completion",
			[]string{"source <(deck completion bash)"}, "", []string{"bash", "zsh", "fish"}, (*invocation).completion},
		{"version", "", "Print the versions of deck and of what is built into it", []string{"deck version"}, "", nil, (*invocation).version},
		{"telemetry", "", "Say that deck has none", []string{"deck telemetry"}, "on off", nil, (*invocation).telemetry},
	}
}

func (cmd command) flagsOf(all []cli.Flag) []cli.Flag {
	own := strings.Fields(cmd.flags + " output debug")
	return slices.DeleteFunc(slices.Clone(all), func(f cli.Flag) bool { return !slices.Contains(own, f.Names()[0]) })
}

// dispatch parses the command line and runs the command that it names.
func (c *invocation) dispatch(ctx context.Context, args []string) error {
	all := c.flags()
	line := sortArguments(args, all)
	c.JSON = line.wantsJSON
	app := &cli.App{
		Name: "deck", Usage: "a running Kubernetes environment from one file", HideVersion: true, Writer: c.Out, ErrWriter: c.Err,
		UsageText:   "deck COMMAND [LOCATION] [FLAGS]",
		Description: "A LOCATION is a Deckfile, its folder, an http(s) URL, a git repository, or a bundle, packed or not. It defaults to the current folder.\n\nExample:\n  deck init && deck get",

		DisableSliceFlagSeparator: true, UseShortOptionHandling: true, HideHelpCommand: true,
		ExitErrHandler: func(*cli.Context, error) {},
	}
	var names []string
	for _, cmd := range commands() {
		names = append(names, cmd.name)
		app.Commands = append(app.Commands, &cli.Command{
			Name: cmd.name, Usage: cmd.summary, Flags: cmd.flagsOf(all), HideHelpCommand: true, UseShortOptionHandling: true,
			UsageText:    strings.Join(strings.Fields("deck "+cmd.name+" "+cmd.args+" [FLAGS]"), " "),
			Description:  "Examples:\n  " + strings.Join(cmd.examples, "\n  "),
			OnUsageError: func(_ *cli.Context, err error, _ bool) error { return cmd.flagError(err, all) },
			Action: func(*cli.Context) error {
				c.args = line.positional
				if len(c.args) > len(strings.Fields(cmd.args)) {
					return workspace.Usagef("deck %s doesn't expect %q. Run deck %[1]s --help", cmd.name, c.args[len(c.args)-1])
				}
				if err := c.parse(cmd.name); err != nil {
					return workspace.Usage(err)
				}
				c.pickName()
				c.warnOfBareTTL()
				return cmd.run(c, ctx)
			},
		})
	}
	if line.command == "help" && len(line.positional) > 0 {
		line.command = line.positional[0]
		line.flags = []string{"--help"}
	}
	switch {
	case line.command == "" && slices.Contains(line.flags, "--version"):
		return c.version(ctx)
	case line.command == "" || line.command == "help":
		askedForHelp := line.command == "help" || slices.Contains(line.flags, "--help") || slices.Contains(line.flags, "-h")
		if err := app.RunContext(ctx, []string{"deck", "--help"}); err != nil || askedForHelp {
			return err
		}
		return workspace.Usagef("name a command, such as deck get")
	case !slices.Contains(names, line.command):
		return workspace.Usagef("deck has no command %q.%s", line.command, suggest.HintOrList(line.command, names))
	}
	return app.RunContext(ctx, append([]string{"deck", line.command}, line.flags...))
}

func (cmd command) flagError(err error, all []cli.Flag) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return workspace.Usagef("%w. Run deck %s --help", err, cmd.name)
	}
	var known []string
	for _, f := range cmd.flagsOf(all) {
		known = append(known, "--"+f.Names()[0])
	}
	if len(name) > 1 {
		name = "-" + name
	}
	return workspace.Usagef("deck %s has no flag -%s.%s", cmd.name, name, suggest.HintOrList("-"+name, known))
}
