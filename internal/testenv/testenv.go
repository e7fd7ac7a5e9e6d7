// Package testenv gives tests real parts: an API server, a plain client for it, and git and chart servers.
package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/provider"
)

// Isolate gives this process a home, a kubeconfig and a git config of its own, runs the tests, and cleans up.
func Isolate(run func() int) int {
	dir, err := os.MkdirTemp("", "deck-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	for name, value := range map[string]string{
		"DECK_HOME": filepath.Join(dir, "home"), "KUBECONFIG": filepath.Join(dir, "kubeconfig"), "HELM_CONFIG_HOME": filepath.Join(dir, "helm"),
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return run()
}

// Bare starts a bare cluster. The caller deletes it through the provider.
func Bare(name string) (*provider.Provider, *provider.Cluster, error) {
	p, err := provider.New(&deckfile.Cluster{Provider: "bare", Name: name}, provider.Options{})
	if err != nil {
		return nil, nil, err
	}
	cluster, err := p.Up(context.Background())
	if err != nil {
		return nil, nil, fmt.Errorf("%w (make test gets the programs)", err)
	}
	return p, cluster, nil
}

// Write writes the files of a txtar archive into dir. Text before the first file becomes deck.yaml.
func Write(t testing.TB, dir, archive string) string {
	t.Helper()
	parsed := txtar.Parse([]byte(archive))
	if strings.TrimSpace(string(parsed.Comment)) != "" {
		parsed.Files = append(parsed.Files, txtar.File{Name: "deck.yaml", Data: parsed.Comment})
	}
	for _, file := range parsed.Files {
		path := filepath.Join(dir, file.Name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, file.Data, 0o644))
	}
	return dir
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains fails the test unless the text of got, which may be an error, has each of the parts.
func Contains(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

// Lacks fails the test if the text of got has any of the parts.
func Lacks(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); strings.Contains(text, part) {
			t.Errorf("unwanted %q in:\n%s", part, text)
		}
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// Corpus returns the files of other people's that match a pattern, and skips the test if there are none.
func Corpus(t testing.TB, pattern string) []string {
	t.Helper()
	dir := os.Getenv("DECK_TEST_CORPUS")
	files, _ := filepath.Glob(filepath.Join(dir, pattern))
	if dir == "" || len(files) == 0 {
		t.Skip("DECK_TEST_CORPUS has no " + pattern)
	}
	return files
}
