package kind

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/getdeck/deck/provider/internal/driver"
)

const apiVersion = "kind.x-k8s.io/v1alpha4"

var (
	unknownField = regexp.MustCompile(`field (\S+) not found`)
	knownKeys    = strings.Fields(`name nodes networking featureGates runtimeConfig kubeadmConfigPatches containerdConfigPatches role image labels
		extraMounts extraPortMappings containerPath hostPath readOnly containerPort hostPort listenAddress protocol apiServerPort apiServerAddress`)
)

// ReadConfig reads a nativeConfig as strictly as kind's own CLI does.
func ReadConfig(c *driver.Checker, _ driver.Log) driver.Config {
	encoded, _ := json.Marshal(c.Decode(nil))
	native := decodeStrictly(c, encoded)
	config := driver.Config{Name: native.Name, Native: native}
	if c.Root != nil {
		config.Digest = driver.Digest(encoded)
	}
	if port := native.Networking.APIServerPort; port > 0 {
		address := cmp.Or(native.Networking.APIServerAddress, driver.Loopback)
		config.Ports = append(config.Ports, driver.HostPort{Address: address, Number: int(port), Protocol: "tcp"})
	}
	for i, node := range native.Nodes {
		if !slices.Contains([]v1alpha4.NodeRole{"", v1alpha4.ControlPlaneRole, v1alpha4.WorkerRole}, node.Role) {
			c.Errorf(fmt.Sprintf("nodes.%d.role", i), "a node's role must be control-plane or worker, but is %q.", node.Role)
		}
		for _, m := range node.ExtraPortMappings {
			if m.HostPort > 0 {
				protocol := cmp.Or(strings.ToLower(string(m.Protocol)), "tcp")
				config.Ports = append(config.Ports, driver.HostPort{Address: m.ListenAddress, Number: int(m.HostPort), Protocol: protocol})
			}
		}
		for _, mount := range node.ExtraMounts {
			config.Reaches = append(config.Reaches, "mount "+mount.HostPath+":"+mount.ContainerPath)
		}
	}
	return config
}

func decodeStrictly(c *driver.Checker, encoded []byte) *v1alpha4.Cluster {
	native := &v1alpha4.Cluster{}
	decoder := yaml.NewDecoder(bytes.NewReader(encoded))
	decoder.KnownFields(true)
	if err := decoder.Decode(native); err != nil {
		if m := unknownField.FindStringSubmatch(err.Error()); m != nil {
			path, _ := pathTo(c.Root, m[1])
			c.UnknownKey(strings.Join(path, "."), m[1], apiVersion, knownKeys)
		} else {
			reason := strings.ReplaceAll(err.Error(), "line 1:", "")
			c.Errorf("", "kind refuses this nativeConfig: %s.", strings.Join(strings.Fields(reason), " "))
		}
	}
	native.APIVersion = cmp.Or(native.APIVersion, apiVersion)
	if native.APIVersion != apiVersion {
		c.Errorf("apiVersion", "kind's apiVersion must be %s, but is %q.", apiVersion, native.APIVersion)
	}
	return native
}

// pathTo returns the path of the first mapping under n that has the key.
func pathTo(n *yaml.Node, key string) (path []string, found bool) {
	for i, inner := range n.Content {
		step := strconv.Itoa(i)
		if n.Kind == yaml.MappingNode {
			step = n.Content[i-i%2].Value
			if step == key {
				return nil, true
			}
		}
		if below, found := pathTo(inner, key); found {
			return append([]string{step}, below...), true
		}
	}
	return nil, false
}
