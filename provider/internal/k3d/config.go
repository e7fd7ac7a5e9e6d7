package k3d

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	k3dconfig "github.com/k3d-io/k3d/v5/pkg/config"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	"github.com/k3d-io/k3d/v5/pkg/runtimes"
	"github.com/spf13/viper"

	"github.com/getdeck/deck/provider/internal/driver"
)

const k3sTag = "v1.34.3-k3s1"

var (
	apiVersions   = []string{"k3d.io/v1alpha2", "k3d.io/v1alpha3", "k3d.io/v1alpha4", "k3d.io/v1alpha5"}
	schemaProblem = regexp.MustCompile(`(?m)^- (\S+): (.*)$`)
	schemaKey     = regexp.MustCompile(`"(\w+)": *\{`)
)

// ReadConfig reads a nativeConfig as k3d's own CLI reads a config file.
func ReadConfig(c *driver.Checker, log driver.Log) driver.Config {
	leave := useLibrary(log)
	defer leave()
	var variables []string
	settings := c.Decode(func(name string) string {
		if !slices.Contains(variables, name) {
			variables = append(variables, name)
		}
		return os.Getenv(name)
	})
	encoded, _ := json.Marshal(settings) // as written, before readSimple adds to them
	simple := readSimple(c, settings)
	if len(c.Errors) > 0 {
		return driver.Config{}
	}
	checkLimits(c, simple)
	config := describe(c, simple)
	for _, name := range variables {
		config.Reaches = append(config.Reaches, "read the environment variable "+name)
	}
	if c.Root == nil {
		config.AddOns = addOns(nil, simple, nil)
		return config
	}
	config.Digest = driver.Digest(encoded)
	if len(c.Errors) > 0 {
		return config
	}
	cluster, err := checkOffline(simple)
	if err != nil {
		c.Errorf("", "k3d refuses this nativeConfig: %v.", err)
		return config
	}
	var written map[string]any
	_ = json.Unmarshal(encoded, &written) // it was encoded from this type
	config.AddOns = addOns(written, simple, cluster.Nodes)
	return config
}

// readSimple checks the settings against the schema of their own version, and returns them in the latest.
func readSimple(c *driver.Checker, settings map[string]any) v1alpha5.SimpleConfig {
	apiVersion, _ := settings["apiVersion"].(string)
	apiVersion = cmp.Or(strings.ToLower(apiVersion), k3dconfig.DefaultConfigApiVersion)
	if !slices.Contains(apiVersions, apiVersion) {
		c.Errorf("apiVersion", "k3d's apiVersion must be one of %s, but is %q.", strings.Join(apiVersions, ", "), apiVersion)
	}
	if len(c.Errors) > 0 {
		return v1alpha5.SimpleConfig{}
	}
	settings["apiVersion"] = apiVersion
	settings["kind"] = cmp.Or(settings["kind"], any("Simple"))
	if c.Root != nil {
		checkSchema(c, settings, apiVersion)
	}
	if len(c.Errors) > 0 {
		return v1alpha5.SimpleConfig{}
	}
	simple, err := migrate(settings, apiVersion)
	if err != nil {
		c.Errorf("", "k3d refuses this nativeConfig: %s.", strings.Join(strings.Fields(err.Error()), " "))
	}
	return simple
}

func checkSchema(c *driver.Checker, settings map[string]any, apiVersion string) {
	schema, err := k3dconfig.GetSchemaByVersion(apiVersion)
	if err == nil {
		err = k3dconfig.ValidateSchema(settings, schema)
	}
	if err == nil {
		return
	}
	problems := schemaProblem.FindAllStringSubmatch(err.Error(), -1)
	if len(problems) == 0 {
		c.Errorf("", "k3d refuses this nativeConfig: %v.", err)
	}
	for _, m := range problems {
		field := strings.TrimPrefix(m[1], "(root)")
		if rest, unknown := strings.CutPrefix(m[2], "Additional property "); unknown {
			key := strings.TrimSuffix(rest, " is not allowed")
			c.UnknownKey(field, key, apiVersion, schemaKeys(schema))
		} else {
			c.Errorf(field, "%s: %s.", strings.TrimSuffix("nativeConfig."+field, "."), m[2])
		}
	}
}

func schemaKeys(schema []byte) (keys []string) {
	for _, m := range schemaKey.FindAllSubmatch(schema, -1) {
		keys = append(keys, string(m[1]))
	}
	return keys
}

// migrate adds the defaults of k3d's CLI, and converts the settings to the latest version.
func migrate(settings map[string]any, apiVersion string) (v1alpha5.SimpleConfig, error) {
	// A migrated config is checked again, and fails that check if it has a token or lacks a name.
	token, _ := settings["token"].(string)
	delete(settings, "token")
	v := viper.New()
	if err := v.MergeConfigMap(settings); err != nil {
		return v1alpha5.SimpleConfig{}, err
	}
	nameKey := "metadata.name"
	if slices.Index(apiVersions, apiVersion) < 2 {
		nameKey = "name"
	}
	name := v.GetString(nameKey)
	for key, value := range map[string]any{
		nameKey: "deck", "servers": 1, "image": "rancher/k3s:" + k3sTag, "options.k3d.wait": true,
		"options.kubeconfig.updateDefaultKubeconfig": true, "options.kubeconfig.switchCurrentContext": true,
	} {
		v.SetDefault(key, value)
	}
	simple, err := k3dconfig.SimpleConfigFromViper(v)
	simple.Name = name
	simple.ClusterToken = token
	return simple, err
}

// checkOffline lets k3d find what its schema can't, such as a filter that names no node.
func checkOffline(simple v1alpha5.SimpleConfig) (*v1alpha5.ClusterConfig, error) {
	simple = namedCopy(simple, "deck")
	// A channel in place of an image, or a host name, would be looked up on the network.
	simple.Image = "rancher/k3s:" + k3sTag
	simple.ExposeAPI = v1alpha5.SimpleExposureOpts{HostPort: "6443"}
	if registry := simple.Registries.Create; registry != nil {
		registry.Host = ""
		registry.HostPort = "5000"
	}
	for _, field := range fileFields(&simple) {
		*field = "{}\n"
	}
	return transform(context.Background(), simple, "")
}

// transform returns the nodes that k3d would make. It looks for the config's files in dir.
func transform(ctx context.Context, simple v1alpha5.SimpleConfig, dir string) (*v1alpha5.ClusterConfig, error) {
	if err := k3dconfig.ProcessSimpleConfig(&simple); err != nil {
		return nil, err
	}
	config, err := k3dconfig.TransformSimpleToClusterConfig(ctx, runtimes.Docker, simple, filepath.Join(dir, "config.yaml"))
	if err != nil {
		return nil, err
	}
	restore := hideMountOptions(config.Nodes)
	defer restore()
	return k3dconfig.ProcessClusterConfig(*config)
}
