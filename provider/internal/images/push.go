package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/getdeck/deck/internal/imagename"
)

// contactTimeout is for Docker's first request. One in a virtual machine has a loopback of its own, and never makes it.
const contactTimeout = 2 * time.Second

var errNoContact = errors.New("Docker doesn't reach this machine's loopback")

// fillByPush gets the missing layers without the rest of the image. Docker hands out single layers only to a registry,
// and pushes the top ones first. So it pushes to a listener on loopback, and is stopped once that has them all.
func (s *layerStore) fillByPush(ctx context.Context, engine client.APIClient, ref string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	pushing, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	silence := time.AfterFunc(contactTimeout, func() { stop(errNoContact) })
	defer silence.Stop()
	server := &http.Server{Handler: s.uploads(), ConnState: func(net.Conn, http.ConnState) { silence.Stop() }}
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	defer server.Close()

	target := fmt.Sprintf("%s/layers:%s", listener.Addr(), imagename.Tag(ref))
	if err := engine.ImageTag(ctx, ref, target); err != nil {
		return err
	}
	// A tag that is left behind goes with its build.
	defer engine.ImageRemove(context.WithoutCancel(ctx), target, image.RemoveOptions{}) //nolint:errcheck

	ended := make(chan error, 1)
	go func() { ended <- push(pushing, engine, target) }()
	select {
	case <-s.complete:
		return nil
	case err := <-ended:
		if s.isComplete() {
			return nil
		}
		return errors.Join(errors.New("the push has ended early"), context.Cause(pushing), err)
	}
}

func push(ctx context.Context, engine client.APIClient, ref string) error {
	anonymous, _ := registry.EncodeAuthConfig(registry.AuthConfig{}) // an empty one always encodes
	stream, err := engine.ImagePush(ctx, ref, image.PushOptions{RegistryAuth: anonymous})
	if err != nil {
		return err
	}
	defer stream.Close()
	return jsonmessage.DisplayJSONMessagesStream(stream, io.Discard, 0, false, nil)
}

// uploads is the part of a registry that takes blobs. Docker sends each whole, in a PATCH or in the PUT that names it.
func (s *layerStore) uploads() http.Handler {
	const path = "/v2/layers/blobs/uploads/"
	var named sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	// Docker asks for each blob before it sends that, and afterwards.
	mux.HandleFunc("HEAD /v2/layers/blobs/{digest}", func(w http.ResponseWriter, r *http.Request) {
		if _, known := named.Load(r.PathValue("digest")); !known {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Length", "0") // it wants one, for a manifest that nobody reads
	})
	receive := func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			if err := s.add(r.Body); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
		}
		w.Header().Set("Location", path+"one")
		w.Header().Set("Docker-Upload-UUID", "one")
		w.Header().Set("Range", "0-0")
		status := http.StatusAccepted
		if r.Method == http.MethodPut {
			digest := r.URL.Query().Get("digest")
			named.Store(digest, true)
			w.Header().Set("Docker-Content-Digest", digest)
			status = http.StatusCreated
		}
		w.WriteHeader(status)
	}
	mux.HandleFunc(path, receive)
	return mux
}
