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

// worthTelling is how long a pull must take to get a line. A shorter one of a kubelet has only checked a tag.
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

// tracker holds the pulls in the nodes. Those of the kubelets show in the events of pods.
type tracker struct {
	// active holds the pulls by their pod and container.
	active map[string]pull
	// ahead is the pull that the prefetch is making, or nil. A kubelet may join it.
	ahead *pull
	// tried holds the names of the images whose pull has ended in any way, and ran the nodes on which each was used.
	tried map[string]bool
	ran   map[string][]string
	// told holds the pulls whose end has had its line, since several pods and the prefetch may wait for one.
	told map[string]bool
}

func newTracker() *tracker {
	return &tracker{active: map[string]pull{}, tried: map[string]bool{}, ran: map[string][]string{}, told: map[string]bool{}}
}

// quotedImage finds the image in a kubelet's message, since an event has no field for it.
var quotedImage = regexp.MustCompile(`[Ii]mage "([^"]+)"`)

// take notes an event, and returns a line for the user or "". Whatever a container does next ends its pull.
func (t *tracker) take(event *corev1.Event, at time.Time) (line string) {
	container := string(event.InvolvedObject.UID) + event.InvolvedObject.FieldPath
	earlier, wasPulling := t.active[container]
	delete(t.active, container)
	if wasPulling {
		t.tried[earlier.name()] = true
	}
	quoted := quotedImage.FindStringSubmatch(event.Message)
	if quoted == nil {
		return ""
	}
	now := pull{quoted[1], event.Source.Host, at, types.NamespacedName{Namespace: event.InvolvedObject.Namespace, Name: event.InvolvedObject.Name}}
	switch event.Reason {
	case "Pulling":
		t.active[container] = now
	case "Pulled":
		t.tried[now.name()] = true
		if !slices.Contains(t.ran[now.name()], now.node) {
			t.ran[now.name()] = append(t.ran[now.name()], now.node)
		}
		if wasPulling && at.Sub(earlier.began) >= worthTelling {
			return t.tell(earlier, at)
		}
	}
	return ""
}

// tell returns the line for the end of a pull, or "" if that has had one.
func (t *tracker) tell(p pull, at time.Time) string {
	if t.told[p.key()] {
		return ""
	}
	t.told[p.key()] = true
	if t.ahead != nil && t.ahead.key() == p.key() {
		p = *t.ahead
	}
	return fmt.Sprintf("pulled %s in %.1fs", p, at.Sub(p.began).Seconds())
}

// nodesPulling returns those whose kubelets are pulling an image.
func (t *tracker) nodesPulling(name string) (nodes []string) {
	for _, p := range t.active {
		if p.name() == name {
			nodes = append(nodes, p.node)
		}
	}
	return nodes
}
