package object

import (
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestWithImages(t *testing.T) {
	const pod, custom = "{apiVersion: v1, kind: Pod, spec: ", "{apiVersion: a.test/v1, kind: A, spec: "
	for given, want := range map[string]string{
		pod + "{initContainers: [{image: 'docker.io/library/shop:1'}, {image: shop-db}]}}": pod + "{initContainers: [{image: 'r.test/shop:new', imagePullPolicy: Never}, {image: shop-db}]}}",
		pod + "{containers: [{env: [{name: WORKER_IMAGE, value: shop}, {name: APP, value: shop}]}]}}": pod +
			"{containers: [{env: [{name: WORKER_IMAGE, value: 'r.test/shop:new'}, {name: APP, value: shop}]}]}}",
		pod + "{volumes: [{name: shop, image: {reference: shop, pullPolicy: Always}}]}}": pod + "{volumes: [{name: shop, image: {reference: 'r.test/shop:new', pullPolicy: Never}}]}}",
		pod + "{imagePullSecrets: [{name: shop}], containers: [{image: other/shop}]}}":   "",
		"{apiVersion: v1, kind: ConfigMap, data: {image: shop}}":                         "",
		custom + "{imageName: 'shop:16', sidecars: [{initImage: shop}], name: shop}}":    custom + "{imageName: 'r.test/shop:new', sidecars: [{initImage: 'r.test/shop:new'}], name: shop}}",
		custom + "{image: shop, tag: v1, imagePullPolicy: Always}}":                      custom + "{image: r.test/shop, tag: new, imagePullPolicy: Never}}",
		custom + "{image: {repository: shop, digest: d}}}":                               custom + "{image: {repository: r.test/shop, tag: new}}}",
		custom + "{image: {registry: docker.io, repository: shop, tag: 1}}}":             custom + "{image: {registry: r.test, repository: shop, tag: new}}}",
		custom + "{image: {registry: other.test, repository: shop}}}":                    "",
		custom + "{git: {repository: shop}}, metadata: {labels: {image: shop}}}":         "",
	} {
		o := objectOf(t, given)
		if named := slices.Contains(ImageNames(o), "shop"); named != (want != "") {
			t.Errorf("%s names the image: %v", given, named)
		}
		if want == "" {
			want = given
		}
		got := WithImages(o, map[string]string{"shop": "r.test/shop:new"}, "Never")
		if !reflect.DeepEqual(got, objectOf(t, want)) || !reflect.DeepEqual(o, objectOf(t, given)) {
			t.Errorf("%s:\n got %v\nwant %s", given, got.Object, want)
		}
	}
}

func objectOf(t *testing.T, text string) *Object {
	o := &Object{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}
