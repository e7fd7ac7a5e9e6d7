package main

import (
	"encoding/json"
	"io"
	"net/http"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// routes serves a webhook that marks what it sees, and an aggregated API of one kind, Thing, that is kept in memory.
func routes() http.Handler {
	var things sync.Map
	mux := http.NewServeMux()
	reply := func(w http.ResponseWriter, value any) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value)
	}
	mux.HandleFunc("POST /mutate", func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		var seen metav1.PartialObjectMetadata
		_ = json.Unmarshal(review.Request.Object.Raw, &seen)
		patch := `[{"op": "add", "path": "/metadata/annotations/admitted", "value": "yes"}]`
		if seen.Annotations == nil {
			patch = `[{"op": "add", "path": "/metadata/annotations", "value": {"admitted": "yes"}}]`
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(patch)}
		reply(w, review)
	})
	mux.HandleFunc("GET /apis/{group}/v1", func(w http.ResponseWriter, r *http.Request) {
		reply(w, metav1.APIResourceList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: r.PathValue("group") + "/v1",
			APIResources: []metav1.APIResource{{Name: "things", SingularName: "thing", Kind: "Thing", Verbs: []string{"get", "patch", "delete"}}},
		})
	})
	mux.HandleFunc("/apis/{group}/v1/things/{name}", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPatch {
			things.Store(r.PathValue("name"), json.RawMessage(body))
		}
		thing, found := things.Load(r.PathValue("name"))
		if !found {
			http.NotFound(w, r)
			return
		}
		reply(w, thing)
		if r.Method == http.MethodDelete {
			things.Delete(r.PathValue("name"))
		}
	})
	return mux
}
