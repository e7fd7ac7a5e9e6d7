// Package testregistry is an image registry for tests and benchmarks. All downloads share its one line, and it counts them.
package testregistry

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/time/rate"
)

const (
	// The repositories under Private want this login.
	Private        = "private/"
	User, Password = "tester", "open-sesame-4711"

	// chunk is how much one download sends before the next has its turn.
	chunk = 32 << 10
)

// Registry is safe for concurrent use.
type Registry struct {
	// Host has its port.
	Host   string
	server *http.Server
	line   *rate.Limiter
	blobs  registry.BlobHandler

	mutex     sync.Mutex
	downloads []*Download
}

// Download is one request for a blob.
type Download struct {
	Repository string
	Bytes      int64
}

// Start serves plain HTTP on an IP address, and keeps the blobs in a folder.
func Start(ip, dir string) (*Registry, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, "0"))
	if err != nil {
		return nil, err
	}
	r := &Registry{Host: listener.Addr().String(), line: rate.NewLimiter(rate.Inf, 4*chunk), blobs: registry.NewDiskBlobHandler(dir)}
	quiet := log.New(io.Discard, "", 0)
	store := registry.New(registry.WithBlobHandler(r.blobs), registry.Logger(quiet))
	r.server = &http.Server{Handler: r.around(store), ErrorLog: quiet}
	go r.server.Serve(listener) //nolint:errcheck // it ends with Close
	return r, nil
}

// Close switches it off.
func (r *Registry) Close() { _ = r.server.Close() }

// SetSpeed limits the line to some bytes a second. Zero lifts the limit.
func (r *Registry) SetSpeed(bytes int) {
	r.line.SetLimit(rate.Inf)
	if bytes > 0 {
		r.line.SetLimit(rate.Limit(bytes))
	}
}

// TakeDownloads returns those since the last call, in the order of their start.
func (r *Registry) TakeDownloads() (downloads []Download) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, download := range r.downloads {
		downloads = append(downloads, *download)
	}
	r.downloads = nil
	return downloads
}

// Artifact is an image or an index.
type Artifact interface {
	remote.Taggable
	partial.Describable
}

// Push stores an image or an index under a name such as app:1, and returns its digest.
func (r *Registry) Push(tag string, artifact Artifact) (string, error) {
	ref, err := name.ParseReference(r.Host+"/"+tag, name.Insecure)
	if err != nil {
		return "", err
	}
	pusher, err := remote.NewPusher(remote.WithAuth(&authn.Basic{Username: User, Password: Password}))
	if err != nil {
		return "", err
	}
	digest, err := artifact.Digest()
	return digest.String(), errors.Join(err, pusher.Push(context.Background(), ref, artifact))
}

// PutLayers stores an image's layers ahead of Push, whose uploads the server would hold in memory.
func (r *Registry) PutLayers(image v1.Image) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	for _, layer := range layers {
		digest, err := layer.Digest()
		if err != nil {
			return err
		}
		content, err := layer.Compressed()
		if err != nil {
			return err
		}
		if err := r.blobs.(registry.BlobPutHandler).Put(context.Background(), "", digest, content); err != nil {
			return err
		}
	}
	return nil
}

func (r *Registry) around(store http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		rest := strings.TrimPrefix(request.URL.Path, "/v2/")
		user, password, _ := request.BasicAuth()
		if strings.HasPrefix(rest, Private) && (user != User || password != Password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if repository, _, isBlob := strings.Cut(rest, "/blobs/"); isBlob && request.Method == http.MethodGet {
			download := &Download{Repository: repository}
			r.note(func() { r.downloads = append(r.downloads, download) })
			w = throttled{w, request.Context(), r, download}
		}
		store.ServeHTTP(w, request)
	})
}

func (r *Registry) note(change func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
}

type throttled struct {
	http.ResponseWriter
	ctx      context.Context
	registry *Registry
	download *Download
}

func (t throttled) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, chunk) {
		if err := t.registry.line.WaitN(t.ctx, len(part)); err != nil {
			return written, err
		}
		t.registry.note(func() { t.download.Bytes += int64(len(part)) })
		n, err := t.ResponseWriter.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
