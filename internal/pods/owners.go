package pods

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// maxOwners ends a line of owners that goes round.
const maxOwners = 16

// Key names an object.
type Key struct{ Group, Kind, Namespace, Name string }

// lineage returns an object's owners at any depth, the nearest first. Its error says that some may be missing for now.
func (c *Cluster) lineage(ctx context.Context, o metav1.Object) (owners []Key, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for queue := []metav1.Object{o}; len(queue) > 0 && len(owners) < maxOwners; queue = queue[1:] {
		for _, reference := range queue[0].GetOwnerReferences() {
			key, owner, err := c.lookUpOwner(ctx, queue[0].GetNamespace(), reference)
			owners = append(owners, key)
			switch {
			case err == nil:
				queue = append(queue, owner)
			case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err):
				return owners, err
			}
		}
	}
	return owners, nil
}

func (c *Cluster) lookUpOwner(ctx context.Context, namespace string, reference metav1.OwnerReference) (Key, metav1.Object, error) {
	kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
	key := Key{kind.Group, kind.Kind, namespace, reference.Name}
	mapping, err := c.kinds.RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		c.kinds.Reset() // its CRD may be newer than what was discovered
		mapping, err = c.kinds.RESTMapping(kind)
	}
	if err != nil {
		return key, nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		key.Namespace = ""
	}
	owner, err := c.metadata.Resource(mapping.Resource).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	return key, owner, err
}
