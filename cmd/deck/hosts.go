package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/getdeck/deck/cmd/deck/internal/hosts"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
)

func (c *invocation) hosts(ctx context.Context) error {
	if len(c.args) == 0 || !slices.Contains([]string{"list", "write", "remove"}, c.args[0]) {
		return workspace.Usagef("say what to do: deck hosts list, write or remove")
	}
	action := c.args[0]
	c.args = c.args[1:]
	return c.withDeckfile(ctx, func(w *workspace.Workspace) error {
		c.result = struct {
			Hosts []string `json:"hosts"`
		}{append([]string{}, w.Deck.Hosts...)}
		wanted := w.Deck.Hosts
		switch action {
		case "list":
			for _, host := range wanted {
				c.Print("%s", host)
			}
			return nil
		case "remove":
			wanted = nil
		}
		path, owner := hosts.Path(), strconv.QuoteToASCII(strings.TrimPrefix(w.Provider.Name+"/"+w.Deck.Name, "/"))
		if err := hosts.Set(ctx, path, owner, wanted); errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("you may not change %s. Run this as an administrator, as with sudo deck hosts %s", path, action)
		} else if err != nil {
			return err
		}
		c.Print("%s now has %s of deck %q.", path, words.Count(len(wanted), "host"), w.Deck.Name)
		return nil
	})
}
