package helmfile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/getdeck/deck/internal/helmargs"
)

// Converted is the parts of a Deckfile, as YAML.
type Converted struct {
	// Head has comments on the helmfile as a whole, and the vars block if there is one.
	Head string
	// Sources is a list that isn't indented.
	Sources  string
	Releases int
	Warnings []string
}

// source is an entry of a Deckfile.
type source struct {
	Name           string         `yaml:"name"`
	Type           string         `yaml:"type"`
	Namespace      string         `yaml:"namespace,omitempty"`
	ReleaseName    string         `yaml:"releaseName,omitempty"`
	Ref            string         `yaml:"ref"`
	Chart          string         `yaml:"chart,omitempty"`
	Version        string         `yaml:"version,omitempty"`
	Path           string         `yaml:"path,omitempty"`
	TargetRevision string         `yaml:"targetRevision,omitempty"`
	DependsOn      []string       `yaml:"dependsOn,omitempty,flow"`
	Timeout        int            `yaml:"timeout,omitempty"`
	HelmPlugins    []string       `yaml:"helmPlugins,omitempty,flow"`
	HelmArgs       []string       `yaml:"helmArgs,omitempty"`
	ValueFiles     []string       `yaml:"valueFiles,omitempty"`
	Values         map[string]any `yaml:"values,omitempty"`
	Parameters     []parameter    `yaml:"parameters,omitempty"`
	Patches        []any          `yaml:"patches,omitempty"`
}

type parameter struct{ Name, Value string }

// entry is a release on its way to becoming a source.
type entry struct {
	source
	ctx     context.Context
	dir     string
	state   *state
	release release
	// when is the text of that field, or "".
	when string
	// notes each say what isn't carried over, in a sentence.
	notes []string
}

func (e *entry) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(e.notes, text) {
		e.notes = append(e.notes, text)
	}
}

// Convert converts the helmfile of that name in a folder.
func Convert(ctx context.Context, dir, name string) (Converted, error) {
	states, err := read(ctx, dir, name)
	if err != nil {
		return Converted{}, err
	}
	embedTemplates(ctx, dir, name, states)
	var entries []*entry
	var notes []string
	for _, s := range states {
		notes = append(notes, s.notes()...)
		for _, r := range s.Releases {
			r.Namespace = cmp.Or(s.Namespace, r.Namespace)
			entries = append(entries, &entry{ctx: ctx, dir: dir, state: s, release: r})
		}
	}
	if len(entries) == 0 {
		return Converted{}, fmt.Errorf("%s has no release in the environment %s. HELMFILE_ENVIRONMENT picks another", filepath.Join(dir, name), environment())
	}
	nameEntries(entries)
	vars := map[string]bool{}
	for _, e := range entries {
		e.convert(entries, vars)
	}
	return write(slices.Compact(slices.Sorted(slices.Values(notes))), vars, entries)
}

func notCarried(keys []string, of string) (notes []string) {
	for _, key := range keys {
		notes = append(notes, fmt.Sprintf("The key %s%s isn't carried over.", key, of))
	}
	return notes
}

func (s *state) notes() []string {
	notes := slices.Concat(notCarried(s.Rest.lost(), ""), notCarried(s.Defaults.Rest.lost(), " of helmDefaults"))
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Environments)), func(name string) bool { return name == environment() })
	if len(others) > 0 {
		notes = append(notes, fmt.Sprintf("Only the environment %s is converted, and not %s. Give each other one a file for --var-file.", environment(), strings.Join(others, ", ")))
	}
	return notes
}

// nameEntries puts the namespace before a name that several releases have.
func nameEntries(entries []*entry) {
	count, taken := map[string]int{}, map[string]bool{}
	for _, e := range entries {
		count[e.release.Name]++
	}
	for _, e := range entries {
		base := e.release.Name
		if count[base] > 1 {
			base = cmp.Or(e.release.Namespace, "default") + "-" + base
		}
		e.Name = base
		for n := 2; taken[e.Name]; n++ {
			e.Name = fmt.Sprintf("%s-%d", base, n)
		}
		taken[e.Name] = true
	}
}

func (e *entry) convert(all []*entry, vars map[string]bool) {
	e.Namespace = e.release.Namespace
	e.Timeout = cmp.Or(e.release.Timeout, e.state.Defaults.Timeout)
	e.convertChart()
	e.convertNeeds(all)
	e.convertCondition(vars)
	e.convertPatches()
	if e.Type == "helm" {
		if e.Name != e.release.Name {
			e.ReleaseName = e.release.Name
		}
		e.convertFlags()
		e.convertValues()
		e.convertAssignments()
	} else if r := e.release; len(r.Values)+len(r.Secrets)+len(r.Set)+len(r.SetString) > 0 {
		e.note("Its values aren't carried over, since it is no chart. Use patches.")
	}
	e.notes = append(e.notes, notCarried(e.release.Rest.lost(), "")...)
	// helmfile build adds these three to each release.
	for label := range e.release.Labels {
		if !slices.Contains([]string{"chart", "name", "namespace"}, label) {
			e.note("The key labels isn't carried over. --only picks sources by their names.")
			break
		}
	}
}

func (r release) isUninstalled() bool { return r.Installed != nil && !*r.Installed }

// isOff reports whether helmfile leaves the release out in this environment.
func (e *entry) isOff() bool {
	return e.release.isUninstalled() || e.release.Condition != "" && e.stateValue(strings.Split(e.release.Condition, ".")) != true
}

// convertNeeds reads each as [[CONTEXT/]NAMESPACE/]NAME.
func (e *entry) convertNeeds(all []*entry) {
	for _, need := range e.release.Needs {
		parts := strings.Split(need, "/")
		name, namespace := parts[len(parts)-1], e.release.Namespace
		if len(parts) > 1 {
			namespace = parts[len(parts)-2]
		}
		at := slices.IndexFunc(all, func(other *entry) bool { return other.release.Name == name && other.release.Namespace == namespace })
		if at < 0 {
			at = slices.IndexFunc(all, func(other *entry) bool { return other.release.Name == name && other != e })
		}
		switch {
		case at < 0:
			e.note("It needs %s, which is no release of this helmfile.", need)
		case all[at].isOff() && !e.isOff():
			e.note("It needs %s, which isn't installed. dependsOn leaves that out, since it would switch this source off too.", need)
		default:
			e.DependsOn = append(e.DependsOn, all[at].Name)
		}
	}
}

// convertCondition makes a variable of a value such as monitoring.enabled.
func (e *entry) convertCondition(vars map[string]bool) {
	if e.release.isUninstalled() {
		e.when = "false"
		return
	}
	if e.release.Condition == "" {
		return
	}
	holds, found := e.stateValue(strings.Split(e.release.Condition, ".")).(bool)
	if !found {
		e.note("Its condition %s has no value in the environment %s, so its variable is false.", e.release.Condition, environment())
	}
	name := strings.Trim(notInVariable.ReplaceAllString(strings.TrimSuffix(e.release.Condition, ".enabled"), "-"), "-")
	if name == "" || name[0] <= '9' {
		name = "with-" + name
	}
	// Nested helmfiles may give one condition different values.
	for before, taken := vars[name]; taken && before != holds; before, taken = vars[name] {
		name += "-2"
	}
	vars[name] = holds
	e.when = "${{ vars." + name + " }}"
}

var notInVariable = regexp.MustCompile(`[^\w-]+`)

func (e *entry) convertFlags() {
	r, defaults := e.release, e.state.Defaults
	for _, option := range []struct {
		flag         string
		own, general *bool
	}{
		{"--wait", r.Wait, defaults.Wait}, {"--wait-for-jobs", r.WaitForJobs, defaults.WaitForJobs}, {"--devel", r.Devel, defaults.Devel},
		{"--take-ownership", r.TakeOwnership, defaults.TakeOwnership}, {"--skip-schema-validation", r.SkipSchemaValidation, defaults.SkipSchemaValidation},
	} {
		if *cmp.Or(option.own, option.general, new(false)) {
			e.HelmArgs = append(e.HelmArgs, option.flag)
		}
	}
	e.addFlag("--kube-version", cmp.Or(r.KubeVersion, e.state.KubeVersion))
	for _, version := range slices.Concat(e.state.APIVersions, r.APIVersions) {
		e.addFlag("--api-versions", version)
	}
}

func (e *entry) addFlag(flag, value string) {
	if value != "" {
		e.HelmArgs = append(e.HelmArgs, helmargs.Argument{Flag: flag, Value: value, HasValue: true}.String())
	}
}
