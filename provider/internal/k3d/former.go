package k3d

import (
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/client"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/getdeck/deck/provider/internal/docker"
)

// Docker forgets the address of a container when it stops, unless that is fixed. This file finds out what it was.

const (
	noteFile = "/etc/deck-addresses.json"
	// glimpseTimeout is for a server that keeps restarting to answer once.
	glimpseTimeout = 20 * time.Second
	answerTimeout  = 5 * time.Second
)

// note is what Stop leaves in the server.
type note struct {
	// Run is when the server's container had last been started. After another start, the note may be outdated.
	Run       string    `json:"run"`
	Addresses addresses `json:"addresses"`
}

// observeAddresses returns those that a cluster should come back with, or nil if its server doesn't answer.
func observeAddresses(ctx context.Context, n docker.Nodes) addresses {
	if n.Servers() == 0 || isStopped(n.Kubelets[0]) {
		return nil
	}
	server := n.Kubelets[0]
	details, err := n.Engine.ContainerInspect(ctx, server.ID)
	if err != nil {
		return nil
	}
	const asHosts = `jsonpath={range .items[*]}{.status.addresses[?(@.type=="InternalIP")].address} {.metadata.name}{"\n"}{end}`
	var answer string
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, glimpseTimeout, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		var err error
		answer, err = docker.Execute(ctx, n.Engine, server.ID, nil, "kubectl", "get", "nodes", "--output", asHosts)
		if details.RestartCount > 0 {
			return err == nil, nil
		}
		return true, err
	})
	if err != nil {
		return nil
	}
	labels := server.Labels
	present := heldBy(n.All, labels[k3dtypes.LabelNetwork])
	subnet, _ := netip.ParsePrefix(labels[k3dtypes.LabelNetworkIPRange])
	registered, nodes := addresses{}, parseHosts(answer)
	for _, c := range n.Kubelets {
		// With --node-ip, Kubernetes may know a node by an address in another network.
		if address := nodes[docker.Name(c)]; subnet.Contains(address) {
			registered[docker.Name(c)] = address
		}
	}
	return toKeep(present, registered)
}

func leaveNote(ctx context.Context, engine client.APIClient, server types.Container, keep addresses) error {
	details, err := engine.ContainerInspect(ctx, server.ID)
	if err != nil {
		return err
	}
	data, _ := json.Marshal(note{Run: details.State.StartedAt, Addresses: keep}) // every field is of a type that encodes
	return docker.WriteFile(ctx, engine, server.ID, noteFile, data)
}

// heldBy returns the addresses that those of some containers which are running have in a network.
func heldBy(containers []types.Container, network string) addresses {
	held := addresses{}
	for _, c := range containers {
		if endpoint := c.NetworkSettings.Networks[network]; endpoint != nil && !isStopped(c) {
			held.add(docker.Name(c), endpoint.IPAddress)
		}
	}
	return held
}

// fixedAddress returns the address that Docker gives a container whenever it starts, or "".
func fixedAddress(c types.Container, network string) string {
	if endpoint := c.NetworkSettings.Networks[network]; endpoint != nil && endpoint.IPAMConfig != nil {
		return endpoint.IPAMConfig.IPv4Address
	}
	return ""
}

// gatherClaims reads what the containers of a network have and had. A file that can't be read is just no evidence.
func gatherClaims(ctx context.Context, engine client.APIClient, containers []types.Container, network string) claims {
	noted, fixed, announced, outdated, own := addresses{}, addresses{}, addresses{}, addresses{}, addresses{}
	stopped := slices.DeleteFunc(slices.Clone(containers), func(c types.Container) bool { return !isStopped(c) })
	for _, c := range stopped {
		fixed.add(docker.Name(c), fixedAddress(c, network))
		if c.Labels[k3dtypes.LabelClusterName] == "" || c.State == "created" && !isRestored(c) {
			continue
		}
		if role(c) == k3dtypes.ServerRole {
			left, current := readNote(ctx, engine, c)
			maps.Copy(outdated, left)
			if current {
				maps.Copy(noted, left)
			}
		}
		if fixed[docker.Name(c)].IsValid() {
			continue
		}
		if role(c) == k3dtypes.ServerRole {
			// k3d lists the network's members there at the end of each start.
			manifest, _ := docker.ReadFile(ctx, engine, c.ID, dnsManifest)
			members := parseHosts(nodeHostsOf(manifest))
			for _, other := range stopped {
				sameCluster := other.Labels[k3dtypes.LabelClusterName] == c.Labels[k3dtypes.LabelClusterName]
				if address, found := members[docker.Name(other)]; found && sameCluster {
					announced[docker.Name(other)] = address
				}
			}
		}
		hosts, _ := docker.ReadFile(ctx, engine, c.ID, "/etc/hosts")
		if address, found := parseHosts(string(hosts))[docker.Name(c)]; found {
			own[docker.Name(c)] = address
		}
	}
	return claims{held: heldBy(containers, network), former: []addresses{noted, fixed, announced, outdated, own}}
}

// readNote returns what Stop last noted, and whether the server has not been started since.
func readNote(ctx context.Context, engine client.APIClient, server types.Container) (_ addresses, current bool) {
	data, _ := docker.ReadFile(ctx, engine, server.ID, noteFile)
	var left note
	if json.Unmarshal(data, &left) != nil {
		return nil, false
	}
	details, err := engine.ContainerInspect(ctx, server.ID)
	return left.Addresses, err == nil && details.State.StartedAt == left.Run
}
