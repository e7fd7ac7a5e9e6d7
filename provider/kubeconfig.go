package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth-providers that kubectl has, such as oidc
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/suggest"
)

// kubeconfigFiles returns the user's kubeconfig files. Where they disagree, the first wins.
func kubeconfigFiles() []string {
	files := slices.DeleteFunc(filepath.SplitList(os.Getenv("KUBECONFIG")), func(file string) bool { return file == "" })
	if len(files) == 0 {
		return []string{home.Expand(filepath.Join("~", ".kube", "config"))}
	}
	return files
}

var errNoCurrentContext = errors.New("your kubeconfig has no current context. Pass --context NAME, or --provider k3d to make a cluster")

// kubeContext is a context of the kubeconfig. Its namespace may be empty.
type kubeContext struct {
	name, namespace string
	config          *rest.Config
}

func loadContext(name string) (kubeContext, error) {
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: kubeconfigFiles()}
	kubeconfig, err := rules.Load()
	if err != nil {
		return kubeContext{}, fmt.Errorf("can't read your kubeconfig: %w", err)
	}
	name = cmp.Or(name, kubeconfig.CurrentContext)
	if name == "" {
		return kubeContext{}, errNoCurrentContext
	}
	if kubeconfig.Contexts[name] == nil {
		return kubeContext{}, fmt.Errorf("your kubeconfig has no context %q.%s", name, suggest.HintOrList(name, slices.Sorted(maps.Keys(kubeconfig.Contexts))))
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	return kubeContext{name, kubeconfig.Contexts[name].Namespace, config}, err
}

// editKubeconfig changes the user's kubeconfig files under a lock. edit gets them all, and changes them in place.
func editKubeconfig(ctx context.Context, edit func(configs []*clientcmdapi.Config)) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	unlock, err := home.Lock(ctx, "kubeconfig", nil)
	if err != nil {
		return err
	}
	defer unlock()
	files := kubeconfigFiles()
	configs := make([]*clientcmdapi.Config, len(files))
	before := make([]string, len(files))
	for i, file := range files {
		configs[i], err = clientcmd.LoadFromFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			configs[i] = clientcmdapi.NewConfig()
		} else if err != nil {
			return fmt.Errorf("%s can't be read, and is left as it is: %w", file, err)
		}
		text, err := clientcmd.Write(*configs[i])
		if err != nil {
			return err
		}
		before[i] = string(text)
	}
	edit(configs)
	for i, file := range files {
		text, err := clientcmd.Write(*configs[i])
		if err != nil {
			return err
		}
		if string(text) == before[i] || file == os.DevNull {
			continue
		}
		if err := home.WriteFile(file, text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// mergeKubeconfig puts a cluster's context into the file that has it already, or else into the first.
func mergeKubeconfig(ctx context.Context, cluster *clientcmdapi.Config, selectContext bool) error {
	name := cluster.CurrentContext
	return editKubeconfig(ctx, func(configs []*clientcmdapi.Config) {
		holder := slices.IndexFunc(configs, func(c *clientcmdapi.Config) bool { return c.Contexts[name] != nil })
		into := configs[max(0, holder)]
		entry := *cluster.Contexts[name]
		if old := into.Contexts[name]; old != nil {
			entry.Namespace = old.Namespace
		}
		into.Contexts[name] = &entry
		maps.Copy(into.Clusters, cluster.Clusters)
		maps.Copy(into.AuthInfos, cluster.AuthInfos)
		if selectContext {
			configs[0].CurrentContext = name
		}
	})
}

// dropContext removes a context. It selects no other in its place, since that might be production.
func dropContext(ctx context.Context, name string) error {
	return editKubeconfig(ctx, func(configs []*clientcmdapi.Config) {
		for _, config := range configs {
			if config.CurrentContext == name {
				config.CurrentContext = ""
			}
			entry := config.Contexts[name]
			if entry == nil {
				continue
			}
			delete(config.Contexts, name)
			others := slices.Collect(maps.Values(config.Contexts))
			if !slices.ContainsFunc(others, func(c *clientcmdapi.Context) bool { return c.Cluster == entry.Cluster }) {
				delete(config.Clusters, entry.Cluster)
			}
			if !slices.ContainsFunc(others, func(c *clientcmdapi.Context) bool { return c.AuthInfo == entry.AuthInfo }) {
				delete(config.AuthInfos, entry.AuthInfo)
			}
		}
	})
}
