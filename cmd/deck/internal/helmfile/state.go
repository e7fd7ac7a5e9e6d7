// Package helmfile converts a helmfile to the variables and sources of a Deckfile. Whatever it can't carry over becomes
// a comment and a warning.
package helmfile

import (
	"maps"
	"reflect"
	"slices"
)

// state is one helmfile. In each of these types, Rest holds the keys that have no counterpart in a Deckfile.
type state struct {
	File          string `yaml:"filepath"`
	Namespace     string
	Repositories  []repository
	Releases      []release
	Defaults      settings `yaml:"helmDefaults"`
	KubeVersion   string   `yaml:"kubeVersion"`
	APIVersions   []string `yaml:"apiVersions"`
	OnMissingFile string   `yaml:"missingFileHandler"`
	// Values and Environments give the conditions their values. helmfile build has merged those into Rendered.
	Values       []any
	Environments map[string]struct{ Values []any }
	Rendered     map[string]any `yaml:"renderedvalues"`
	Rest         rest           `yaml:",inline"`

	// folder is the helmfile's, as seen from the Deckfile, with slashes.
	folder string
}

type repository struct {
	Name, URL       string
	OCI             bool
	CAFile          string `yaml:"caFile"`
	CertFile        string `yaml:"certFile"`
	KeyFile         string `yaml:"keyFile"`
	SkipTLSVerify   bool   `yaml:"skipTLSVerify"`
	PassCredentials bool   `yaml:"passCredentials"`
	PlainHTTP       bool   `yaml:"plainHttp"`
	Rest            rest   `yaml:",inline"`
}

// settings is what helmDefaults gives to each release that doesn't say otherwise.
type settings struct {
	Wait, Devel          *bool
	WaitForJobs          *bool `yaml:"waitForJobs"`
	TakeOwnership        *bool `yaml:"takeOwnership"`
	SkipSchemaValidation *bool `yaml:"skipSchemaValidation"`
	Timeout              int
	Rest                 rest `yaml:",inline"`
}

type release struct {
	Name, Namespace, Chart, Version string
	Needs                           []string
	// Each of Values is a file's name or a mapping.
	Values, Secrets []any
	Set             []assignment
	SetString       []assignment `yaml:"setString"`
	Installed       *bool
	Condition       string
	KubeVersion     string   `yaml:"kubeVersion"`
	APIVersions     []string `yaml:"apiVersions"`
	OnMissingFile   string   `yaml:"missingFileHandler"`
	MergePatches    []any    `yaml:"strategicMergePatches"`
	JSONPatches     []any    `yaml:"jsonPatches"`
	Labels          map[string]any

	Wait, Devel          *bool
	WaitForJobs          *bool `yaml:"waitForJobs"`
	TakeOwnership        *bool `yaml:"takeOwnership"`
	SkipSchemaValidation *bool `yaml:"skipSchemaValidation"`
	Timeout              int
	Rest                 rest `yaml:",inline"`

	// embedded is Values with each file rendered, if helmfile has done that.
	embedded []any
}

type assignment struct {
	Name, Value, File string
	Values            []string
}

type rest map[string]any

// noLoss holds the keys that deck's own behaviour covers, that are used up by the time a file is read, or that only say
// how helmfile does its work.
var noLoss = []string{
	"templates", "helmBinary", "kustomizeBinary", "helmfiles", "bases", "chartPath", "inherit", "createNamespace",
	"skipDeps", "skipRefresh", "disableValidation", "disableValidationOnInstall", "disableOpenAPIValidation",
}

// lost returns the keys that say something.
func (r rest) lost() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(key string) bool {
		value := reflect.ValueOf(r[key])
		isEmpty := !value.IsValid() || value.IsZero() || (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Len() == 0
		return isEmpty || slices.Contains(noLoss, key)
	})
}
