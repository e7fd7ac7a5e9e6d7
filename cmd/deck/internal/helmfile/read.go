package helmfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/textfile"
)

// buildTimeout leaves helmfile the time to fetch remote bases.
const buildTimeout = 2 * time.Minute

// Find returns the name of the helmfile in a folder, or "".
func Find(dir string) string {
	for _, name := range []string{"helmfile.yaml", "helmfile.yml", "helmfile.yaml.gotmpl", "helmfile.d"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return name
		}
	}
	return ""
}

var (
	comment = regexp.MustCompile(`(?m)^\s*#.*$`)
	// needsHelmfile matches a template's action, and the keys by which a file takes in others.
	needsHelmfile = regexp.MustCompile(`(?m)\{\{|^(?:bases|helmfiles):|^[\s-]*inherit:`)
	sourceLine    = regexp.MustCompile(`(?m)^#  Source: (.*)$`)
)

// environment names the one that is converted, which helmfile build picks in the same way.
func environment() string { return cmp.Or(os.Getenv("HELMFILE_ENVIRONMENT"), "default") }

// read returns the states of a helmfile, in the order in which helmfile installs them.
func read(ctx context.Context, dir, name string) ([]*state, error) {
	path := filepath.Join(dir, name)
	if name == "helmfile.d" {
		return build(ctx, dir, name)
	}
	text, err := readText(ctx, path)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(name, ".gotmpl") || needsHelmfile.Match(comment.ReplaceAll(text, nil)) {
		return build(ctx, dir, name)
	}
	states, err := decode(path, text)
	if err != nil {
		return nil, err
	}
	// The documents of one file are layers of one state.
	merged := &state{}
	for _, layer := range states {
		merged.lay(layer)
	}
	merged.folder = "."
	return []*state{merged}, nil
}

func readText(ctx context.Context, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	redact.From(ctx).File(path, data, redact.Values)
	text, fault := textfile.Decode(data)
	if fault != nil {
		return nil, fault.In(path)
	}
	return text, nil
}

func decode(name string, text []byte) (states []*state, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		s := &state{}
		err := decoder.Decode(s)
		mismatch, isMismatch := errors.AsType[*yaml.TypeError](err)
		switch {
		case errors.Is(err, io.EOF):
			return states, nil
		case isMismatch:
			place, _, _ := strings.Cut(mismatch.Errors[0], ":")
			return nil, fmt.Errorf("%s, %s: a helmfile has no such value there. Check the file with helmfile build", name, place)
		case err != nil:
			return nil, textfile.Syntax(text, err).In(name)
		}
		states = append(states, s)
	}
}

// lay puts a later document over a state.
func (s *state) lay(later *state) {
	s.Repositories = append(s.Repositories, later.Repositories...)
	s.Releases = append(s.Releases, later.Releases...)
	s.Values = append(s.Values, later.Values...)
	s.APIVersions = append(s.APIVersions, later.APIVersions...)
	s.Namespace = cmp.Or(later.Namespace, s.Namespace)
	s.OnMissingFile = cmp.Or(later.OnMissingFile, s.OnMissingFile)
	s.KubeVersion = cmp.Or(later.KubeVersion, s.KubeVersion)
	if !reflect.ValueOf(later.Defaults).IsZero() {
		s.Defaults = later.Defaults
	}
	if later.Environments != nil {
		s.Environments = later.Environments
	}
	if s.Rest == nil {
		s.Rest = rest{}
	}
	maps.Copy(s.Rest, later.Rest)
}

// build has helmfile render a file.
func build(ctx context.Context, dir, name string) ([]*state, error) {
	if _, err := exec.LookPath("helmfile"); err != nil {
		return nil, fmt.Errorf("%s is a template, or takes in other files, so only helmfile can read it, and that isn't on PATH. Install helmfile, and run deck init again", filepath.Join(dir, name))
	}
	return runBuild(ctx, dir, name)
}

func runBuild(ctx context.Context, dir, name string, flags ...string) ([]*state, error) {
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "helmfile", append([]string{"--file", name, "build"}, flags...)...)
	command.Dir = dir
	command.Env = append(os.Environ(), "HELMFILE_UPGRADE_NOTICE_DISABLED=1")
	command.WaitDelay = time.Second
	var complaint strings.Builder
	command.Stderr = &complaint
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("helmfile build has failed for %s (%w). Mend that first:\n%s", filepath.Join(dir, name), err, strings.TrimSpace(complaint.String()))
	}
	redact.From(ctx).File(name, out, redact.Values)
	states, err := decode("the output of helmfile build", out)
	files := sourceLine.FindAllSubmatch(out, -1)
	top, _ := filepath.Abs(dir) // helmfile has just run there
	for i, s := range states {
		// For a nested file, only a comment has the whole path. For one of helmfile.d, only this field has it right.
		if !filepath.IsAbs(s.File) && len(files) == len(states) {
			s.File = string(files[i][1])
		}
		folder, _ := filepath.Rel(home.Resolve(top), home.Resolve(filepath.Dir(s.File))) // failing that, it is the Deckfile's
		s.folder = filepath.ToSlash(folder)
	}
	if name == "helmfile.d" {
		// helmfile prints them as they get ready.
		slices.SortStableFunc(states, func(a, b *state) int { return strings.Compare(a.File, b.File) })
	}
	return states, err
}

func isTemplate(entry any) bool {
	name, _ := entry.(string)
	return strings.HasSuffix(name, ".gotmpl")
}

// embedTemplates has helmfile render the values files that are templates, if there are any. What it can't is left as it is.
func embedTemplates(ctx context.Context, dir, name string, states []*state) {
	hasTemplates := func(r release) bool { return slices.ContainsFunc(r.Values, isTemplate) }
	if !slices.ContainsFunc(states, func(s *state) bool { return slices.ContainsFunc(s.Releases, hasTemplates) }) {
		return
	}
	rendered, err := runBuild(ctx, dir, name, "--embed-values")
	if err != nil || len(rendered) != len(states) {
		return
	}
	for i, s := range states {
		for j := range min(len(s.Releases), len(rendered[i].Releases)) {
			s.Releases[j].embedded = rendered[i].Releases[j].Values
		}
	}
}
