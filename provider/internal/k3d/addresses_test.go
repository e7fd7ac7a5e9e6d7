package k3d

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/network"
)

// at reads "a=2 b=3" as addresses in 10.0.0.0/28.
func at(text string) addresses {
	found := addresses{}
	for pair := range strings.FieldsSeq(text) {
		name, last, _ := strings.Cut(pair, "=")
		found.add(name, "10.0.0."+last)
	}
	return found
}

func TestWhichAddressesNodesGet(t *testing.T) {
	p, _ := poolOf(network.Inspect{Driver: "bridge", IPAM: network.IPAM{Config: []network.IPAMConfig{
		{Subnet: "fd00::/64"}, {Subnet: "10.0.0.0/28", AuxAddress: map[string]string{"router": "10.0.0.9"}},
	}}})
	for _, c := range []struct {
		name, held string
		former     []string
		part       netip.Prefix
		want       string
	}{
		{"new", "", nil, p.subnet, "a=2 b=3"},
		{"away from Docker's own choice", "", nil, upperHalf(p.subnet), "a=8 b=10"},
		{"as before", "", []string{"a=5 b=2"}, p.subnet, "a=5 b=2"},
		{"by the surest evidence", "", []string{"b=4", "a=3 b=2"}, p.subnet, "a=3 b=4"},
		{"the surer of two claims", "", []string{"b=2", "a=2"}, p.subnet, "a=3 b=2"},
		{"not a stopped cluster's", "db=4", []string{"x=2", "x=5 y=3"}, p.subnet, "a=5 b=6"},
		{"taken meanwhile", "db=2", []string{"a=2 b=3"}, p.subnet, "a=4 b=3"},
		{"from another subnet", "", []string{"a=200 b=15"}, p.subnet, "a=2 b=3"},
		{"too few", "", nil, netip.MustParsePrefix("10.0.0.14/31"), ""},
	} {
		known := claims{held: at(c.held)}
		for _, evidence := range c.former {
			known.former = append(known.former, at(evidence))
		}
		got, err := known.assign([]string{"a", "b"}, p, c.part)
		if got.hosts() != at(c.want).hosts() || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %v, %v", c.name, got, err)
		}
	}
}

func TestANodeGetsBackTheAddressThatKubernetesKnows(t *testing.T) {
	for _, c := range []struct{ name, present, registered, want string }{
		{"healthy", "a=3 b=2 lb=4", "a=3 b=2", "a=3 b=2 lb=4"},
		{"both stuck", "a=3 b=2 lb=4", "a=2 b=3", "a=2 b=3 lb=4"},
		{"one has moved on", "a=3 b=2 lb=4", "a=2 b=2", "a=2 lb=4"},
		{"the load balancer has it", "a=4 b=3 lb=2", "a=2 b=3", "a=2 b=3"},
		{"between two runs", "b=3", "a=2 b=3", "a=2 b=3"},
	} {
		if got := toKeep(at(c.present), at(c.registered)); got.hosts() != at(c.want).hosts() {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestCoreDNSGetsHostsAndKeepsTheRest(t *testing.T) {
	const manifest = "kind: ServiceAccount\nmetadata: {name: coredns}\n---\nkind: ConfigMap\nmetadata: {name: coredns}\ndata: {Corefile: mine}\n"
	hosts := withHosts("10.0.0.9 server\n10.0.0.7 theirs alias\n", "10.0.0.1 host\n10.0.0.2 server\n")
	edited, err := withNodeHosts([]byte(manifest), hosts)
	got := fmt.Sprint(nodeHostsOf(edited), strings.Contains(string(edited), "ServiceAccount"), strings.Contains(string(edited), "Corefile: mine"), err)
	if got != "10.0.0.1 host\n10.0.0.2 server\n10.0.0.7 theirs alias\ntrue true <nil>" {
		t.Errorf("got %s", got)
	}
}
