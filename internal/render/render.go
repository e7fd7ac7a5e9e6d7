// Package render runs a chart's templates as Helm does, within limits of time, memory and size. All that a chart can
// make endless happens in a child process: its dependencies, its schema, its templates, and the sorting of their output.
package render

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	helm "helm.sh/helm/v3/pkg/release"

	"github.com/getdeck/deck/internal/worker"
)

// The limits of one rendering. docs/helm.md states them.
const (
	maxTime   = time.Minute
	maxMemory = 1 << 30
	maxOutput = 64 << 20
)

var task = worker.Task[input, output]{Name: "chart", Time: maxTime, Memory: maxMemory, Do: do}

func init() { task.Serve() }

// Request is a chart, and all that its templates see.
type Request struct {
	// Chart is as it was loaded. The result may take it over.
	Chart  *chart.Chart
	Values map[string]any
	Options
	// Cluster answers lookup. If it is nil, lookup finds nothing.
	Cluster *Cluster
	// Timeout is the source's, or zero.
	Timeout time.Duration
}

// Options says how to render.
type Options struct {
	Purpose              Purpose
	Release              chartutil.ReleaseOptions
	Capabilities         *chartutil.Capabilities
	SkipSchemaValidation bool
	// Later makes now give a time in the future, which shows what depends on it.
	Later bool
	// Integers gives the templates each json.Number of the values as an int64, as deck once did. Helm gives a float64.
	Integers bool
}

// DefaultCapabilities returns what a chart sees when there is no cluster to ask.
func DefaultCapabilities() *chartutil.Capabilities {
	capabilities := chartutil.DefaultCapabilities.Copy()
	// Helm's default is set by its own build, and is 1.20 in any other.
	capabilities.KubeVersion = chartutil.KubeVersion{Version: "v1.34.3", Major: "1", Minor: "34"}
	return capabilities
}

// Purpose says what is wanted besides the objects.
type Purpose int

// The purposes of a rendering.
const (
	// Look wants nothing more.
	Look Purpose = iota
	// WithCRDs wants the files of the crds/ folders, even if the templates fail.
	WithCRDs
	// Store wants what a revision holds, and refuses a Kubernetes version that the chart rules out.
	Store
)

// Result is what a chart renders.
type Result struct {
	Rendering
	// Metadata is that of the request's chart.
	Metadata *chart.Metadata
	// Chart is set for Store, and is as a revision holds it.
	Chart *chart.Chart
}

// Rendering is the part of a result that the child sends.
type Rendering struct {
	Manifest, Notes string
	Hooks           []*helm.Hook
	// HasCRDs says that the work got as far as CRDs, which may be empty.
	HasCRDs bool
	CRDs    []CRDFile
	// Garbled names the large numbers of the values whose digits a template has lost, by working on how a float prints.
	Garbled []string
}

// CRDFile is a file of a crds/ folder.
type CRDFile struct {
	Name string
	Data []byte
	// SubchartVersion is empty for a file of the chart itself.
	SubchartVersion string
}

type input struct {
	Files      []*loader.BufferedFile
	Values     value
	HasCluster bool
	Options
}

type output struct {
	Rendering
	// Processed is the JSON of a chart with only the fields that its dependencies change.
	Processed []byte
}

// OverLimit reports whether a rendering was stopped, rather than having failed by itself.
func OverLimit(err error) bool {
	_, is := errors.AsType[worker.LimitError](err)
	return is
}

// Render renders a chart. When it returns, the work has stopped.
func Render(ctx context.Context, r Request) (Result, error) {
	values, err := pack(r.Values)
	if err != nil {
		return Result{}, fmt.Errorf("the chart's values can't be used: %w", err)
	}
	in := input{Values: values, HasCluster: r.Cluster != nil, Options: r.Options}
	for _, file := range r.Chart.Raw {
		in.Files = append(in.Files, &loader.BufferedFile{Name: file.Name, Data: file.Data})
	}
	out, err := task.Call(ctx, in, r.Timeout, func(path string) ([]byte, error) { return r.Cluster.get(ctx, path) })
	if OverLimit(err) {
		err = fmt.Errorf("rendering the chart %s %w. Look in its templates for a loop or a recursion that doesn't end, and in its values for a huge number", r.Chart.Name(), err)
	}
	result := Result{Rendering: out.Rendering, Metadata: r.Chart.Metadata}
	if err != nil || r.Purpose != Store {
		return result, err
	}
	result.Chart = r.Chart
	return result, adopt(r.Chart, out.Processed)
}

// adopt gives a chart the metadata and values that it had in the child, to the digit.
func adopt(loaded *chart.Chart, encoded []byte) error {
	var processed chart.Chart
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if err := decoder.Decode(&processed); err != nil {
		return err
	}
	loaded.Metadata = processed.Metadata
	loaded.Values = processed.Values
	return nil
}
