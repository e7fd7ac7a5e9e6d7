package provider

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-connections/nat"
	k3dconfig "github.com/k3d-io/k3d/v5/pkg/config"
	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	"github.com/spf13/viper"
	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/deckfile"
)

const (
	k3dVersion = "5.8.3"
	k3sTag     = "v1.34.3-k3s1"
	// maxNodes is far more than one Docker engine can run.
	maxNodes = 100
)

var (
	k3dAPIVersions = []string{"k3d.io/v1alpha2", "k3d.io/v1alpha3", "k3d.io/v1alpha4", "k3d.io/v1alpha5"}
	// k3d exits the process on a ulimit that isn't among these.
	ulimits       = strings.Fields("core cpu data fsize locks memlock msgqueue nice nofile nproc rss rtprio rttime sigpending stack")
	schemaProblem = regexp.MustCompile(`(?m)^- (\S+): (.*)$`)
)

// configure reads a nativeConfig, which may be nil, as k3d's own CLI reads a config file.
func (d *k3dDriver) configure(root *yaml.Node) (nativeConfig, deckfile.Errors) {
	setUpK3d(d.options)
	c := &nativeChecker{root: root, pos: d.definition.Pos}
	settings, variables := c.decode(true)
	apiVersion, _ := settings["apiVersion"].(string)
	apiVersion = cmp.Or(strings.ToLower(apiVersion), k3dconfig.DefaultConfigApiVersion)
	if !slices.Contains(k3dAPIVersions, apiVersion) {
		c.errorf("apiVersion", "k3d's apiVersion must be one of %s, but is %q.", strings.Join(k3dAPIVersions, ", "), apiVersion)
	}
	if len(c.errors) > 0 {
		return nativeConfig{}, c.errors
	}
	encoded, _ := json.Marshal(settings)
	settings["apiVersion"], settings["kind"] = apiVersion, cmp.Or(settings["kind"], any("Simple"))
	if root != nil {
		checkK3dSchema(c, settings, apiVersion)
	}
	if len(c.errors) == 0 {
		d.readSimple(c, settings, apiVersion)
	}
	if len(c.errors) > 0 {
		return nativeConfig{}, c.errors
	}
	native := d.describe(c)
	if root != nil {
		native.digest = digest(encoded)
	}
	for _, name := range variables {
		native.reaches = append(native.reaches, "read the environment variable "+name)
	}
	if len(c.errors) == 0 && root != nil {
		if err := d.checkOffline(); err != nil {
			c.errorf("", "k3d refuses this nativeConfig: %v.", err)
		}
	}
	return native, c.errors
}

func checkK3dSchema(c *nativeChecker, settings map[string]any, apiVersion string) {
	schema, err := k3dconfig.GetSchemaByVersion(apiVersion)
	if err == nil {
		err = k3dconfig.ValidateSchema(settings, schema)
	}
	if err == nil {
		return
	}
	problems := schemaProblem.FindAllStringSubmatch(err.Error(), -1)
	if len(problems) == 0 {
		c.errorf("", "k3d refuses this nativeConfig: %v.", err)
	}
	for _, m := range problems {
		field := strings.TrimPrefix(m[1], "(root)")
		if rest, unknown := strings.CutPrefix(m[2], "Additional property "); unknown {
			key := strings.TrimSuffix(rest, " is not allowed")
			c.unknownKey(field, key, apiVersion, schemaKeys(schema))
		} else {
			c.errorf(field, "%s: %s.", strings.TrimSuffix("nativeConfig."+field, "."), m[2])
		}
	}
}

var schemaKey = regexp.MustCompile(`"(\w+)": *\{`)

func schemaKeys(schema []byte) (keys []string) {
	for _, m := range schemaKey.FindAllSubmatch(schema, -1) {
		keys = append(keys, string(m[1]))
	}
	return keys
}

func (d *k3dDriver) readSimple(c *nativeChecker, settings map[string]any, apiVersion string) {
	// A migrated config is checked again, and fails that check if it has a token or lacks a name.
	token, _ := settings["token"].(string)
	delete(settings, "token")
	v := viper.New()
	err := v.MergeConfigMap(settings)
	nameKey := "metadata.name"
	if slices.Index(k3dAPIVersions, apiVersion) < 2 {
		nameKey = "name"
	}
	name := v.GetString(nameKey)
	for key, value := range map[string]any{
		nameKey: "deck", "servers": 1, "image": "rancher/k3s:" + k3sTag, "options.k3d.wait": true,
		"options.kubeconfig.updateDefaultKubeconfig": true, "options.kubeconfig.switchCurrentContext": true,
	} {
		v.SetDefault(key, value)
	}
	if err == nil {
		d.simple, err = k3dconfig.SimpleConfigFromViper(v)
	}
	if err != nil {
		c.errorf("", "k3d refuses this nativeConfig: %s.", strings.Join(strings.Fields(err.Error()), " "))
	}
	d.simple.Name, d.simple.ClusterToken = name, token
}

// describe checks what would make k3d exit, and sums up the rest.
func (d *k3dDriver) describe(c *nativeChecker) nativeConfig {
	simple := &d.simple
	native := nativeConfig{
		name:           simple.Name,
		keepKubeconfig: !simple.Options.KubeconfigOptions.UpdateDefaultKubeconfig,
		keepContext:    !simple.Options.KubeconfigOptions.SwitchCurrentContext,
	}
	if simple.Servers > maxNodes || simple.Agents > maxNodes {
		c.errorf("agents", "a cluster may have up to %d servers and %[1]d agents.", maxNodes)
	}
	for i, label := range simple.Options.Runtime.Labels {
		if key, _, _ := strings.Cut(label.Label, "="); key == "app" || strings.HasPrefix(key, "k3d.") || strings.HasPrefix(key, "k3s.") {
			c.errorf(fmt.Sprint("options.runtime.labels.", i), "k3d keeps the label %q for itself. Choose another.", key)
		}
	}
	for i, limit := range simple.Options.Runtime.Ulimits {
		if !slices.Contains(ulimits, limit.Name) {
			c.errorf(fmt.Sprint("options.runtime.ulimits.", i), "%q isn't a ulimit. Use one of: %s.", limit.Name, strings.Join(ulimits, ", "))
		}
	}
	for i, port := range simple.Ports {
		mappings, err := nat.ParsePortSpec(port.Port)
		if err != nil {
			c.errorf(fmt.Sprint("ports.", i), "%q isn't a port mapping, such as 8080:80: %v.", port.Port, err)
		}
		for _, m := range mappings {
			if number, _ := strconv.Atoi(m.Binding.HostPort); number != 0 {
				native.ports = append(native.ports, hostPort{m.Binding.HostIP, number, m.Port.Proto()})
			}
		}
	}
	if number, _ := strconv.Atoi(simple.ExposeAPI.HostPort); number != 0 {
		native.ports = append(native.ports, hostPort{cmp.Or(simple.ExposeAPI.HostIP, loopback), number, "tcp"})
	}
	mounts := []string{}
	for _, volume := range simple.Volumes {
		mounts = append(mounts, volume.Volume)
	}
	if registry := simple.Registries.Create; registry != nil {
		mounts = append(mounts, registry.Volumes...)
		if number, _ := strconv.Atoi(registry.HostPort); number != 0 {
			native.ports = append(native.ports, hostPort{registry.Host, number, "tcp"})
		}
	}
	for _, mount := range mounts {
		native.reaches = append(native.reaches, "mount "+mount)
	}
	if simple.Options.Runtime.HostPidMode {
		native.reaches = append(native.reaches, "see this machine's processes (hostPidMode)")
	}
	if simple.Network != "" {
		native.reaches = append(native.reaches, "join the Docker network "+simple.Network)
	}
	for _, name := range fileFields(simple) {
		native.files = append(native.files, *name)
	}
	return native
}

// fileFields returns the fields that name a file. To k3d, text of several lines is the content itself.
func fileFields(simple *v1alpha5.SimpleConfig) []*string {
	fields := []*string{&simple.Registries.Config}
	for i := range simple.Files {
		fields = append(fields, &simple.Files[i].Source)
	}
	return slices.DeleteFunc(fields, func(field *string) bool { return *field == "" || strings.Contains(*field, "\n") })
}

// expandEnvironment applies k3d's $VAR rule to a value, and adds the variables that it read to names.
func expandEnvironment(value string, names *[]string) string {
	return os.Expand(value, func(name string) string {
		if !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
		return os.Getenv(name)
	})
}
