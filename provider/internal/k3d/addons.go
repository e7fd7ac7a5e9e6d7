package k3d

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k3d-io/k3d/v5/pkg/config/v1alpha5"
	k3dtypes "github.com/k3d-io/k3d/v5/pkg/types"

	"github.com/getdeck/deck/provider/internal/driver"
)

// The minor versions of k3s from which Traefik's chart brings the Gateway API's CRDs, and from which they come apart from it.
const (
	gatewayInTraefik = 32
	gatewayApart     = 37
)

var (
	// minorVersion reads an image's tag or a channel.
	minorVersion = regexp.MustCompile(`[:+]v?1\.(\d+)[^/]*$`)
	disableFlag  = regexp.MustCompile(`--(?:disable|no-deploy)[= ]["']?([\w,-]+)`)
	// settingsPath matches the places from which a server could learn of more to disable.
	settingsPath = regexp.MustCompile(`/etc/rancher(/k3s(/config\.yaml.*)?)?/?(:|$)|\.yaml\.skip(:|$)`)
)

// addOns returns what k3s installs that a deck's own objects can collide with. settings is the config as it was written.
func addOns(settings map[string]any, simple v1alpha5.SimpleConfig, nodes []*k3dtypes.Node) (list []driver.AddOn) {
	minor := gatewayInTraefik // an image that names no version is taken for a recent one
	if match := minorVersion.FindStringSubmatch(simple.Image); match != nil {
		minor, _ = strconv.Atoi(match[1])
	}
	if !mayDisable(simple, nodes, "traefik") {
		list = append(list, driver.AddOn{
			Name: "k3s's Traefik", Advice: howToDisable(settings, "traefik"),
			// It is k3s's own load balancer that gives Traefik's Service the ports of every node.
			HasWebPorts:   !mayDisable(simple, nodes, "servicelb"),
			HasGatewayAPI: gatewayInTraefik <= minor && minor < gatewayApart,
		})
	}
	if minor >= gatewayApart && !mayDisable(simple, nodes, "gateway-api-crd") {
		list = append(list, driver.AddOn{Name: "k3s's gateway-api-crd", Advice: howToDisable(settings, "gateway-api-crd"), HasGatewayAPI: true})
	}
	return list
}

// mayDisable reports whether a config turns off one of k3s's components, or names a file that could.
func mayDisable(simple v1alpha5.SimpleConfig, nodes []*k3dtypes.Node, component string) bool {
	for _, file := range simple.Files {
		inline := strings.Contains(file.Source, "\n")
		if settingsPath.MatchString(file.Destination) && (!inline || strings.Contains(file.Source+file.Destination, component)) {
			return true
		}
	}
	return slices.ContainsFunc(nodes, func(node *k3dtypes.Node) bool {
		if !isServer(node) {
			return false
		}
		for _, flag := range disableFlag.FindAllStringSubmatch(strings.Join(node.Args, " "), -1) {
			if slices.Contains(strings.Split(flag[1], ","), component) {
				return true
			}
		}
		return slices.ContainsFunc(node.Volumes, settingsPath.MatchString)
	})
}

// howToDisable gives the line to add, in the config's own version, and under the deepest key that it has already.
func howToDisable(settings map[string]any, component string) string {
	keys := []string{"nativeConfig", "options", "k3s", "extraArgs"}
	entry := fmt.Sprintf(`{arg: --disable=%s, nodeFilters: ["server:*"]}`, component)
	if version, _ := settings["apiVersion"].(string); strings.EqualFold(version, apiVersions[0]) {
		keys[3] = "extraServerArgs"
		entry = "--disable=" + component
	}
	parent := map[string]any{}
	if settings != nil {
		parent[keys[0]] = settings
	}
	depth := 0
	for depth < len(keys) && parent[keys[depth]] != nil {
		parent, _ = parent[keys[depth]].(map[string]any)
		depth++
	}
	line := "- " + entry
	if depth < len(keys) {
		missing := keys[depth:]
		line = strings.Join(missing, ": {") + ": [" + entry + "]" + strings.Repeat("}", len(missing)-1)
	}
	place := "cluster"
	if depth > 0 {
		place = strings.Join(keys[:depth], ".")
	}
	return fmt.Sprintf("add this line under %s:\n  %s", place, line)
}
