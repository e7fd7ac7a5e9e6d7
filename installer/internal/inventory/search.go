package inventory

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/getdeck/deck/installer/internal/kube"
	"github.com/getdeck/deck/installer/internal/object"
)

// Search returns every inventory that it can find. For a user who may not read Secrets everywhere, it looks in the
// namespaces that they may list and in the hints, and complete is false unless it could list them.
func Search(ctx context.Context, client *kube.Client, hints []string) (_ []*Inventory, complete bool, err error) {
	options := metav1.ListOptions{LabelSelector: Label}
	all, err := client.Secrets("").List(ctx, options)
	if err == nil {
		return decodeAll(all.Items), true, nil
	} else if !apierrors.IsForbidden(err) {
		return nil, false, fmt.Errorf("can't read the inventories, which are kept in Secrets: %w", err)
	}

	listed, listErr := client.ListMeta(ctx, kube.Query{Kind: object.Namespace})
	namespaces := slices.Clone(hints)
	for _, namespace := range listed {
		namespaces = append(namespaces, namespace.Name)
	}
	slices.Sort(namespaces)
	namespaces = slices.DeleteFunc(slices.Compact(namespaces), func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 })
	found := make([][]corev1.Secret, len(namespaces))
	var group errgroup.Group
	group.SetLimit(kube.Workers)
	for i, namespace := range namespaces {
		group.Go(func() error {
			some, err := client.Secrets(namespace).List(ctx, options)
			if err == nil {
				found[i] = some.Items
			} else if !apierrors.IsForbidden(err) {
				return fmt.Errorf("can't read the inventories in namespace %s: %w", namespace, err)
			}
			return nil
		})
	}
	err = group.Wait()
	return decodeAll(slices.Concat(found...)), listErr == nil, err
}
