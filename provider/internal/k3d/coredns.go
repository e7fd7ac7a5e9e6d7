package k3d

import (
	"bytes"
	"slices"
	"strings"

	k3dutil "github.com/k3d-io/k3d/v5/pkg/util"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const (
	// dnsManifest is where a server keeps CoreDNS's objects. k3s writes it at each start, and applies it when it changes.
	dnsManifest  = "/var/lib/rancher/k3s/server/manifests/coredns.yaml"
	dnsConfigMap = "coredns"
	nodeHostsKey = "NodeHosts"
)

// asDNSConfigMap returns nil for a document that is anything else.
func asDNSConfigMap(document []byte) *corev1.ConfigMap {
	var settings corev1.ConfigMap
	if yaml.Unmarshal(document, &settings) != nil || settings.Kind != "ConfigMap" || settings.Name != dnsConfigMap {
		return nil
	}
	return &settings
}

// nodeHostsOf returns the hosts that CoreDNS's manifest lists, if any.
func nodeHostsOf(manifest []byte) string {
	documents, _ := k3dutil.SplitYAML(manifest)
	for _, document := range documents {
		if settings := asDNSConfigMap(document); settings != nil {
			return settings.Data[nodeHostsKey]
		}
	}
	return ""
}

// withNodeHosts returns CoreDNS's manifest with another list of hosts.
func withNodeHosts(manifest []byte, hosts string) ([]byte, error) {
	documents, err := k3dutil.SplitYAML(manifest)
	if err != nil {
		return nil, err
	}
	for i, document := range documents {
		settings := asDNSConfigMap(document)
		if settings == nil {
			continue
		}
		setNodeHosts(settings, hosts)
		documents[i], err = yaml.Marshal(settings)
		if err != nil {
			return nil, err
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

func setNodeHosts(settings *corev1.ConfigMap, hosts string) {
	if settings.Data == nil {
		settings.Data = map[string]string{}
	}
	settings.Data[nodeHostsKey] = hosts
}

// withHosts adds lines of an address and a name to a list of hosts, in place of those that it has for the same names.
func withHosts(list, lines string) string {
	words := strings.Fields(lines)
	for line := range strings.Lines(list) {
		fields := strings.Fields(line)
		if len(fields) > 1 && !slices.Contains(words, fields[1]) {
			lines += strings.Join(fields, " ") + "\n"
		}
	}
	return lines
}
