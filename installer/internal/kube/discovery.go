package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/getdeck/deck/installer/internal/object"
)

// Kinds returns what the cluster is known to serve by now.
func (c *Client) Kinds() *Kinds { return c.kinds.Load() }

// Resolve drops the namespace from a key whose kind turns out to have none.
func (c *Client) Resolve(key object.Key) object.Key { return c.Kinds().Resolve(key) }

// Refresh reads everything that the cluster serves. An aggregated API that is down is left out.
func (c *Client) Refresh(ctx context.Context) error {
	_, lists, err := c.retrying.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failed, partly := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && (!partly || len(lists) == 0) {
		return fmt.Errorf("can't ask the cluster what it serves: %w", err)
	}
	c.learning.Lock()
	defer c.learning.Unlock()
	kinds := c.Kinds().With(resourcesIn(lists...)...)
	kinds.down = map[string]bool{}
	for version := range failed {
		kinds.down[version.Group] = true
	}
	c.kinds.Store(kinds)
	return ctx.Err()
}

// RefreshVersion reads what the cluster serves in one group and version, with a single try.
func (c *Client) RefreshVersion(ctx context.Context, version schema.GroupVersion) error {
	root := "/apis"
	if version.Group == "" {
		root = "/api"
	}
	var list metav1.APIResourceList
	request := c.direct.discovery.RESTClient().Get().AbsPath(root, version.String())
	if err := request.Timeout(requestTimeout).MaxRetries(0).Do(ctx).Into(&list); err != nil {
		return err
	}
	c.add(resourcesIn(&list))
	return nil
}

// Learn adds the kinds of those CRDs that are established, which discovery shows only a moment later.
func (c *Client) Learn(crds []*object.Object) {
	var unknown []Resource
	for _, crd := range crds {
		if !object.StatusOf(crd).Ready {
			continue
		}
		d := object.Defines(crd)
		for _, name := range d.Versions {
			kind := d.Kind.WithVersion(name)
			if _, known := c.Kinds().Exact(kind); !known {
				unknown = append(unknown, Resource{kind, d.Plural, d.Namespaced, append(slices.Clone(d.ShortNames), d.Singular), nil})
			}
		}
	}
	c.add(unknown)
}

func (c *Client) add(resources []Resource) {
	if len(resources) == 0 {
		return
	}
	c.learning.Lock()
	defer c.learning.Unlock()
	c.kinds.Store(c.Kinds().With(resources...))
}

func resourcesIn(lists ...*metav1.APIResourceList) (resources []Resource) {
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, r := range list.APIResources {
			if isSubresource := strings.Contains(r.Name, "/"); !isSubresource {
				aliases := append(slices.Clone(r.ShortNames), r.SingularName)
				resources = append(resources, Resource{version.WithKind(r.Kind), r.Name, r.Namespaced, aliases, r.Verbs})
			}
		}
	}
	return resources
}

// ServerVersion returns the cluster's version of Kubernetes.
func (c *Client) ServerVersion(ctx context.Context) (*version.Info, error) {
	return c.retrying.discovery.ServerVersionWithContext(ctx)
}
