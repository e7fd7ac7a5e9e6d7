package object

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/imageuse"
)

const (
	podWith    = "{apiVersion: v1, kind: Pod, spec: "
	customWith = "{apiVersion: a.test/v1, kind: A, spec: "
)

func TestImageUses(t *testing.T) {
	places := map[imageuse.Place]string{imageuse.InField: " field", imageuse.InParts: " parts"}
	for given, want := range map[string]string{
		podWith + "{containers: [{image: a}], initContainers: [{image: 'b:1'}], volumes: [{image: {reference: c}}, {rbd: {image: d}}]}}": "b:1, a, c",
		podWith + "{containers: [{image: NOT A NAME, env: [{name: WORKER_IMAGE, value: 'a:1'}]}]}}":                                      "",
		podWith + "{containers: [{image: a, imagePullPolicy: Never}], imagePullSecrets: [{name: s}]}}":                                   "a secret never",
		podWith + "{containers: [{image: a}], imagePullSecrets: []}}":                                                                    "a",
		"{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0, template: {spec: {containers: [{image: a}]}}}}":                     "a later",
		"{apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {containers: [{image: a}]}}}}}}":             "a later",
		"{apiVersion: v1, kind: ConfigMap, data: {image: 'a:1'}}":                                                                        "",
		"{apiVersion: image.toolkit.fluxcd.io/v1, kind: ImageRepository, spec: {image: a}}":                                              "",
		customWith + "{image: ubuntu, output: {image: 'a:1'}, outputImage: 'a:1'}}":                                                      "ubuntu parts later",
		customWith + "{image: a/a, imageName: 'b:16', backgroundImage: logo.png}}":                                                       "a/a field, b:16 field",
		customWith + "{image: a, version: v1}}":                                                                                          "",
		customWith + "{image: a, tag: 7}}":                                                                                               "a:7 parts",
		customWith + "{image: {registry: r.test, repository: a, tag: v1, pullSecrets: [s]}}}":                                            "r.test/a:v1 parts secret",
		customWith + "{image: {repository: a}}}":                                                                                         "",
		customWith + "{steps: [{image: 'a:1'}], template: {containers: [{image: 'b:1'}]}}}":                                              "a:1 field later, b:1 field",
	} {
		var got []string
		for _, use := range ImageUses(objectOf(t, given)) {
			got = append(got, fmt.Sprint(use.Ref, places[use.Place], when(use.Later, " later"), when(use.HasPullSecret, " secret"), when(use.NeverPulled, " never")))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s:\n got %q\nwant %s", given, got, want)
		}
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func TestWithPins(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	pins := imageuse.Pins{"docker.io/library/locked:1": {Digest: digest}, "docker.io/library/held:latest": {Digest: digest, Carried: true}}
	for given, want := range map[string]string{
		podWith + "{containers: [{image: 'locked:1'}, {image: 'locked:2'}]}}":         podWith + "{containers: [{image: 'locked:1@DIGEST'}, {image: 'locked:2'}]}}",
		podWith + "{containers: [{image: 'locked:1', imagePullPolicy: Never}]}}":      "",
		podWith + "{containers: [{env: [{name: OUTPUT_IMAGE, value: 'locked:1'}]}]}}": "",
		podWith + "{containers: [{image: held}]}}":                                    podWith + "{containers: [{image: 'held@DIGEST', imagePullPolicy: IfNotPresent}]}}",
		podWith + "{containers: [{image: held, imagePullPolicy: Never}]}}":            podWith + "{containers: [{image: 'held@DIGEST', imagePullPolicy: Never}]}}",
		customWith + "{image: 'locked:1', imagePullPolicy: Always}}":                  customWith + "{image: 'locked:1@DIGEST', imagePullPolicy: Always}}",
		customWith + "{image: held}}":                                                 "",
		customWith + "{image: 'held:latest'}}":                                        customWith + "{image: 'held@DIGEST'}}",
		customWith + "{image: {repository: locked, tag: 1}}}":                         "",
		customWith + "{image: {repository: held, tag: latest, pullPolicy: Always}}}":  customWith + "{image: {repository: held, tag: latest, pullPolicy: IfNotPresent}}}",
	} {
		if want == "" {
			want = given
		}
		o := objectOf(t, given)
		got := WithPins(o, pins)
		if !reflect.DeepEqual(got, objectOf(t, strings.ReplaceAll(want, "DIGEST", digest))) || !reflect.DeepEqual(o, objectOf(t, given)) {
			t.Errorf("%s:\n got %v\nwant %s", given, got.Object, want)
		}
	}
}
