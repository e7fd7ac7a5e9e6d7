package load

import (
	"fmt"
	"time"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/getdeck/deck/internal/worker"
)

const maxKustomizeOutput = 128 << 20

var errTooMuchOutput = worker.LimitError(fmt.Sprintf("gives more than the limit of %d MiB", maxKustomizeOutput>>20))

// kustomizeTask builds in a child process, since kustomize can't be stopped, and bases that repeat each other double
// its work at each level. It is slower than Helm, so its limits are higher.
var kustomizeTask = worker.Task[string, []byte]{Name: "kustomization", Time: 5 * time.Minute, Memory: 2 << 30, Do: buildKustomization}

func init() { kustomizeTask.Serve() }

// relayedFiles is the disk, but the parent reads each file, within the limits of trust.
type relayedFiles struct {
	filesys.FileSystem
	read worker.Ask
}

func (f relayedFiles) ReadFile(path string) ([]byte, error) {
	data, err := f.read(path)
	if err == nil && isRenderedChart(path) {
		return chartResources(data)
	}
	return data, err
}

func buildKustomization(dir string, read worker.Ask) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionNone
	// Remote bases are checked out elsewhere on disk. kustomizeFiles keeps reads within bounds instead.
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(relayedFiles{filesys.MakeFsOnDisk(), read}, dir)
	if err != nil {
		return nil, err
	}
	text, err := built.AsYaml()
	if len(text) > maxKustomizeOutput {
		return nil, errTooMuchOutput
	}
	return text, err
}
