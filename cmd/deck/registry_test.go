package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/getdeck/deck/internal/testregistry"
)

var registries sync.Map

// registry start serves images at $REGISTRY, and registry stop ends that. registry login gives Docker's config its login.
// registry push NAME VARIABLE stores a new image for amd64 and arm64, and sets the variable to its index's digest.
func registryCommand(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "start" {
		started, err := testregistry.Start("127.0.0.1", tb(ts).TempDir())
		ts.Check(err)
		ts.Defer(started.Close)
		registries.Store(ts, started)
		ts.Setenv("REGISTRY", started.Host)
		return
	}
	stored, _ := registries.Load(ts)
	registry := stored.(*testregistry.Registry)
	switch args[0] {
	case "stop":
		registry.Close()
	case "login":
		dir := filepath.Join(ts.Getenv("HOME"), ".docker")
		login := base64.StdEncoding.EncodeToString([]byte(testregistry.User + ":" + testregistry.Password))
		ts.Check(os.MkdirAll(dir, 0o700))
		ts.Check(os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, registry.Host, login), 0o600))
	case "push":
		index, err := testregistry.ForBoth(empty.Image, args[2], 100_000)
		ts.Check(err)
		digest, err := registry.Push(args[1], index)
		ts.Check(err)
		ts.Setenv(args[2], digest)
	}
}

// damage cut|flip|wipe FROM TO copies a file without its last tenth, or with a byte or a sector changed there.
func damageCommand(ts *testscript.TestScript, _ bool, args []string) {
	data := []byte(ts.ReadFile(args[1]))
	at := len(data) * 9 / 10
	switch args[0] {
	case "flip":
		data[at]++
	case "wipe": // one byte may be among those of a zip archive that nothing reads
		clear(data[at : at+512])
	case "cut":
		data = data[:at]
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), data, 0o600))
}

// expand FILE... replaces each $VARIABLE in some files.
func expandCommand(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		text := regexp.MustCompile(`\$[A-Z]+`).ReplaceAllStringFunc(ts.ReadFile(name), func(variable string) string { return ts.Getenv(variable[1:]) })
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o600))
	}
}
