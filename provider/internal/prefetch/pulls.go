package prefetch

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/getdeck/deck/internal/imagename"
	"github.com/getdeck/deck/internal/words"
)

// worthTelling is how long a kubelet's pull must take to get a line. A shorter one has only checked a tag.
const worthTelling = time.Second

// pull is one that is under way.
type pull struct {
	// ref is as its pod or the deck spells it.
	ref, node string
	began     time.Time
	// pod is empty for a pull of the prefetch.
	pod types.NamespacedName
}

func (p pull) name() string { return imagename.Full(p.ref) }

func (p pull) String() string { return imagename.Short(p.ref) + " into " + p.node }

// key is the same for all who wait for one download.
func (p pull) key() string { return p.name() + " " + p.node }

func (p pull) goesOn(at time.Time) string {
	return fmt.Sprintf("still pulling %s, after %s", p, words.Duration(at.Sub(p.began).Round(time.Second)))
}

// kubelets is what the events of pods say of their images.
type kubelets struct {
	// active holds the pulls by their pod and container.
	active map[string]pull
	// tried holds the names of the images whose pull has ended in any way, and ran the nodes on which each was used.
	tried map[string]bool
	ran   map[string][]string
	// told holds the pulls whose end has had its line, since several pods and the prefetch may wait for one.
	told map[string]bool
}

func newKubelets() *kubelets {
	return &kubelets{active: map[string]pull{}, tried: map[string]bool{}, ran: map[string][]string{}, told: map[string]bool{}}
}

// quotedImage finds the image in a kubelet's message, since an event has no field for it.
var quotedImage = regexp.MustCompile(`[Ii]mage "([^"]+)"`)

// take notes an event, and returns a line for the user or "". Whatever a container does next ends its pull.
func (k *kubelets) take(event *corev1.Event, at time.Time) (line string) {
	container := string(event.InvolvedObject.UID) + event.InvolvedObject.FieldPath
	earlier, wasPulling := k.active[container]
	delete(k.active, container)
	if wasPulling {
		k.tried[earlier.name()] = true
	}
	quoted := quotedImage.FindStringSubmatch(event.Message)
	if quoted == nil {
		return ""
	}
	now := pull{quoted[1], event.Source.Host, at, types.NamespacedName{Namespace: event.InvolvedObject.Namespace, Name: event.InvolvedObject.Name}}
	switch event.Reason {
	case "Pulling":
		k.active[container] = now
	case "Pulled":
		k.tried[now.name()] = true
		if !slices.Contains(k.ran[now.name()], now.node) {
			k.ran[now.name()] = append(k.ran[now.name()], now.node)
		}
		if wasPulling && at.Sub(earlier.began) >= worthTelling {
			return k.tell(earlier, at)
		}
	}
	return ""
}

// tell returns the line for the end of a pull, or "" if that has had one.
func (k *kubelets) tell(p pull, at time.Time) string {
	if k.told[p.key()] {
		return ""
	}
	k.told[p.key()] = true
	return fmt.Sprintf("pulled %s in %.1fs", p, at.Sub(p.began).Seconds())
}

// nodesPulling returns those whose kubelets are pulling an image.
func (k *kubelets) nodesPulling(name string) (nodes []string) {
	for _, p := range k.active {
		if p.name() == name {
			nodes = append(nodes, p.node)
		}
	}
	return nodes
}
