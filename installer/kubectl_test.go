package installer

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	kubectlapply "k8s.io/kubectl/pkg/cmd/apply"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"
)

// kubectl returns a function that runs the code of kubectl apply on a manifest, in one namespace.
func (w *world) kubectl(namespace string, more ...string) func(manifest string) error {
	dir := w.t.TempDir()
	connection := genericclioptions.NewConfigFlags(true).WithWrapConfigFn(func(*rest.Config) *rest.Config {
		config := rest.CopyConfig(w.cluster.Config)
		config.QPS = -1
		config.WarningHandler = rest.NoWarnings{}
		return config
	})
	connection.Namespace = &namespace
	connection.CacheDir = &dir
	factory := kubectlutil.NewFactory(connection)
	file := filepath.Join(dir, "manifest.yaml")

	return func(manifest string) error {
		flags, command := kubectlapply.NewApplyFlags(genericiooptions.NewTestIOStreamsDiscard()), &cobra.Command{}
		flags.AddFlags(command)
		// Without the server's OpenAPI document it is many times quicker. The dashes keep it from taking the YAML for JSON.
		arguments := append([]string{"--filename", file, "--validate=false", "--openapi-patch=false"}, more...)
		must(w.t, errors.Join(command.ParseFlags(arguments), os.WriteFile(file, []byte("---\n"+w.expand(manifest)), 0o600)))
		options, err := flags.ToOptions(factory, command, "kubectl", nil)
		must(w.t, err)
		return options.Run()
	}
}
