package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

func apply(ctx context.Context, client dynamic.ResourceInterface, name, text string) error {
	_, err := client.Patch(ctx, name, types.ApplyPatchType, []byte(text), metav1.PatchOptions{FieldManager: "fixture"})
	return err
}

// each reconciles every object of a resource.
func each(ctx context.Context, client dynamic.Interface, resource schema.GroupVersionResource, do func(unstructured.Unstructured) error) error {
	list, err := client.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, o := range list.Items {
		err = errors.Join(err, do(o))
	}
	return err
}

func ownedBy(o unstructured.Unstructured) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q}]", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID())
}

func issueSecrets(ctx context.Context, client dynamic.Interface) error {
	return each(ctx, client, schema.GroupVersionResource{Group: "cert-manager.io", Version: "v1", Resource: "certificates"}, func(o unstructured.Unstructured) error {
		name, _, _ := unstructured.NestedString(o.Object, "spec", "secretName")
		return apply(ctx, client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(o.GetNamespace()), name,
			fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, %s}, data: {key: a2V5}}", name, ownedBy(o)))
	})
}

func defineKinds(ctx context.Context, client dynamic.Interface, group string) error {
	crds := client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	return each(ctx, client, schema.GroupVersionResource{Group: group, Version: "v1", Resource: "templates"}, func(o unstructured.Unstructured) error {
		spec, _, _ := unstructured.NestedStringMap(o.Object, "spec")
		plural := strings.ToLower(spec["kind"]) + "s"
		return apply(ctx, crds, plural+".made."+group, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %s.made.%s, %s}, spec: {group: made.%[2]s, scope: %[4]s, names: {kind: %[5]s, plural: %[1]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, plural, group, ownedBy(o), spec["scope"], spec["kind"]))
	})
}
