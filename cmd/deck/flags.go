package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/urfave/cli/v2"

	"github.com/getdeck/deck/cmd/deck/internal/images"
	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/workspace"
)

// never is the value of --ttl that takes an earlier one back.
const never = "never"

// settings holds the flags of every command.
type settings struct {
	instance, provider, context, output, file, registry string

	noCluster, yes, trust, offline, wait, recreate, cluster, update, dryRun, noHooks, follow, exitCode, showSecrets, withImages bool

	nameFlags, varFlags, varFiles, onlyFlags, platformFlags, namespaces cli.StringSlice
	timeoutFlag, ttlFlag, sinceFlag                                     string

	// parse fills these in.
	name                string
	vars                map[string]string
	only                []string
	timeout, ttl, since time.Duration
	// platforms is empty without --images.
	platforms []oci.Platform
}

func (c *invocation) flags() []cli.Flag {
	text := func(into *string, name, usage string, aliases ...string) cli.Flag {
		return &cli.StringFlag{Name: name, Aliases: aliases, Usage: usage, Destination: into}
	}
	flag := func(into *bool, name, usage string, aliases ...string) cli.Flag {
		return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, Destination: into, DisableDefaultText: true}
	}
	var ignored bool
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "name", Usage: "use the deck called `NAME`", Destination: &c.nameFlags, KeepSpace: true},
		flag(&c.wait, "wait", "wait until every source is ready", "W"),
		text(&c.timeoutFlag, "timeout", "give each source this `DURATION`, or this many seconds (default 5m)", "T"),
		flag(&c.cluster, "cluster", "delete the cluster, with all that it holds"),
		flag(&c.noCluster, "no-cluster", "use the current context, not the Deckfile's cluster", "I"),
		text(&c.context, "context", "use this kubeconfig `CONTEXT`, not the Deckfile's cluster"),
		text(&c.provider, "provider", "use this `PROVIDER`, such as k3d, kind, bare or kubectlctx"),
		&cli.StringSliceFlag{Name: "var", Usage: "set a variable, as `NAME=VALUE`", Destination: &c.varFlags, KeepSpace: true},
		&cli.StringSliceFlag{Name: "var-file", Usage: "set variables from this YAML `FILE`; a later one wins", Destination: &c.varFiles, KeepSpace: true, TakesFile: true},
		&cli.StringSliceFlag{Name: "only", Usage: "work only on this `SOURCE`; an install adds all that it needs", Destination: &c.onlyFlags},
		text(&c.registry, "registry", "push the deck's builds, and by context cluster.images, to `HOST/PREFIX`, and run them from there"),
		flag(&c.follow, "follow", "go on, through new pods and restarts", "f"),
		text(&c.sinceFlag, "since", "leave out the lines that are older than this `DURATION`"),
		text(&c.instance, "instance", "use a separate environment called `NAME`, with ports of its own"),
		text(&c.ttlFlag, "ttl", "let deck gc remove the environment after this `DURATION`, or never"),
		&cli.StringSliceFlag{Name: "namespace", Aliases: []string{"n"}, Usage: "look for decks only in this `NAMESPACE`", Destination: &c.namespaces},
		flag(&c.recreate, "recreate", "delete the cluster and make it anew"),
		flag(&c.noHooks, "no-hooks", "skip the delete hooks of the charts that are uninstalled"),
		flag(&c.exitCode, "exit-code", "exit with 3 if there are changes"),
		flag(&c.showSecrets, "show-secrets", "print the values of secrets"),
		flag(&c.update, "update", "move the pins to what is current"),
		flag(&c.withImages, "images", "take in the deck's container images too"),
		&cli.StringSliceFlag{Name: "platform", Usage: "carry the images for this `PLATFORM`, such as linux/arm64 (default: this machine's)", Destination: &c.platformFlags},
		flag(&c.dryRun, "dry-run", "only list what would be removed"),
		text(&c.file, "file", "write to this `PATH`"),
		flag(&c.offline, "offline", "take remote sources from the cache alone"),
		flag(&c.trust, "trust", "let a Deckfile from elsewhere read files and the environment, and mount paths"),
		flag(&c.yes, "no-input", "answer yes to every question but that of trust", "y"),
		flag(&ignored, "on", "accepted for Getdeck's sake"),
		flag(&ignored, "off", "accepted for Getdeck's sake"),
		text(&c.output, "output", "print the result in this `FORMAT`: text or json, and for plan also mermaid", "o"),
		flag(&c.Debugging, "debug", "show what k3d logs, and how long each step takes", "d"),
	}
}

// parse checks the flags and converts their values.
func (s *settings) parse(command string) (err error) {
	if s.output != "" && s.output != "text" && s.output != "json" && (s.output != "mermaid" || command != "plan") {
		return fmt.Errorf("deck %s can't print %q. Use -o text or -o json", command, s.output)
	}
	if s.output == "json" && (command == "dev" || command == "forward" || s.follow) {
		return fmt.Errorf("deck %s goes on until you end it, so it has no result to print as JSON. Drop -o json", command)
	}
	s.provider = strings.ToLower(s.provider)
	if s.noCluster || s.context != "" {
		if s.provider != "" && s.provider != workspace.ContextProvider {
			return errors.New("--provider makes a cluster, and --no-cluster and --context use one that exists. Drop one")
		}
		s.provider = workspace.ContextProvider
	}
	s.vars = map[string]string{}
	for _, pair := range s.varFlags.Value() {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return errors.New("--var takes NAME=VALUE")
		}
		s.vars[name] = value
	}
	for _, list := range s.onlyFlags.Value() {
		s.only = append(s.only, strings.Split(list, ",")...)
	}
	if err := s.parsePlatforms(); err != nil {
		return err
	}
	if s.timeout, err = positiveDuration("--timeout", s.timeoutFlag); err != nil {
		return err
	}
	s.since, err = positiveDuration("--since", s.sinceFlag)
	if err != nil {
		return err
	}
	if s.ttlFlag == never {
		return nil
	}
	s.ttl, err = positiveDuration("--ttl", s.ttlFlag)
	if err != nil {
		return fmt.Errorf("%w. It also takes days, as in 7d, and never", err)
	}
	return nil
}

// warnOfBareTTL catches a number that was most likely meant as hours or days.
func (c *invocation) warnOfBareTTL() {
	if _, err := strconv.Atoi(c.ttlFlag); err == nil && c.ttl < 2*time.Minute {
		c.Warn(fmt.Sprintf("--ttl %s counts in seconds, so the next deck gc may remove this. For hours, write %[1]sh.", c.ttlFlag))
	}
}

func (s *settings) parsePlatforms() (err error) {
	if s.withImages {
		s.platforms, err = images.ParsePlatforms(s.platformFlags.Value())
	} else if len(s.platformFlags.Value()) > 0 {
		err = errors.New("--platform says which images to carry, so it needs --images")
	}
	return err
}

// pickName takes the last --name, as Getdeck does.
func (c *invocation) pickName() {
	names := c.nameFlags.Value()
	if len(names) == 0 {
		return
	}
	c.name = names[len(names)-1]
	if slices.ContainsFunc(names, func(name string) bool { return !strings.EqualFold(name, c.name) }) {
		c.Warn(fmt.Sprintf("--name is given more than once, and only %q is used. To install one deck on top of another, give it a source such as {type: deck, deck: %s}.", c.name, names[0]))
	}
}

func positiveDuration(flag, text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		text = fmt.Sprintf("%dh", days*24)
	}
	duration, err := deckfile.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", flag, err)
	} else if duration == 0 {
		return 0, fmt.Errorf("%s must be above zero", flag)
	}
	return duration, nil
}
