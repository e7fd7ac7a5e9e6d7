package prune

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// owners reads what owner references point to. It is safe for concurrent use.
type owners struct {
	client   *kube.Client
	existing *kube.Existing
	// refresh reads discovery again, for an owner whose kind came after the run began.
	refresh    sync.Once
	refreshErr error
}

func newOwners(client *kube.Client) *owners {
	return &owners{client: client, existing: client.Existing()}
}

// lookUp returns the object that has an owner's name now, or nil. The namespace is that of the dependent.
func (o *owners) lookUp(ctx context.Context, namespace string, reference metav1.OwnerReference) (object.Key, *kube.Meta, error) {
	kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()
	key := object.Named(kind, namespace, reference.Name)
	if len(o.client.Kinds().Versions(kind)) == 0 {
		o.refresh.Do(func() { o.refreshErr = o.client.Refresh(ctx) })
		if o.refreshErr != nil {
			return key, nil, o.refreshErr
		}
	}
	key = o.client.Resolve(key)
	owner, err := o.existing.Lookup(ctx, key)
	return key, owner, err
}
