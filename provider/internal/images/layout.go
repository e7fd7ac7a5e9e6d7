package images

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path"

	"github.com/docker/docker/api/types"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// nameAnnotation gives an imported image its name in containerd.
const nameAnnotation = "io.containerd.image.name"

// configOf returns what a node needs of an image's config, which Docker's API describes but doesn't hand out.
func configOf(details types.ImageInspect) oci.Image {
	config := oci.Image{
		Platform: oci.Platform{OS: details.Os, Architecture: details.Architecture, Variant: details.Variant},
		RootFS:   oci.RootFS{Type: "layers"},
	}
	for _, layer := range details.RootFS.Layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, digest.Digest(layer))
	}
	// The fields that both have are spelt alike.
	_ = json.Unmarshal(encode(details.Config), &config.Config)
	return config
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // only plain structs are passed
	return data
}

func describe(mediaType string, blob []byte) oci.Descriptor {
	return oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(blob), Size: int64(len(blob))}
}

// layout is an image as an OCI archive. containerd imports one that leaves out the layers which it has.
type layout struct {
	name   string
	config oci.Image
	// sizes holds that of each layer.
	sizes map[digest.Digest]int64
}

// write writes the archive with some of its layers.
func (l layout) write(to io.Writer, store *layerStore, layers []digest.Digest) error {
	version := specs.Versioned{SchemaVersion: 2}
	config := encode(l.config)
	image := oci.Manifest{Versioned: version, MediaType: oci.MediaTypeImageManifest, Config: describe(oci.MediaTypeImageConfig, config)}
	for _, layer := range l.config.RootFS.DiffIDs {
		image.Layers = append(image.Layers, oci.Descriptor{MediaType: oci.MediaTypeImageLayer, Digest: layer, Size: l.sizes[layer]})
	}
	manifest := encode(image)
	entry := describe(oci.MediaTypeImageManifest, manifest)
	entry.Annotations = map[string]string{nameAnnotation: l.name}
	entry.Platform = &l.config.Platform

	archive := tar.NewWriter(to)
	if err := addIndex(archive, []oci.Descriptor{entry}); err != nil {
		return err
	}
	for _, blob := range [][]byte{manifest, config} {
		if err := addBytes(archive, blobPath(digest.FromBytes(blob)), blob); err != nil {
			return err
		}
	}
	for _, layer := range layers {
		if err := l.addLayer(archive, store, layer); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (l layout) addLayer(archive *tar.Writer, store *layerStore, layer digest.Digest) error {
	file, err := os.Open(store.path(layer))
	if err != nil {
		return err
	}
	defer file.Close()
	return addFile(archive, blobPath(layer), l.sizes[layer], file)
}

func blobPath(blob digest.Digest) string {
	return path.Join(oci.ImageBlobsDir, blob.Algorithm().String(), blob.Encoded())
}

// addIndex adds the files that make an archive an OCI layout.
func addIndex(archive *tar.Writer, entries []oci.Descriptor) error {
	index := oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, Manifests: entries}
	if err := addBytes(archive, oci.ImageLayoutFile, encode(oci.ImageLayout{Version: oci.ImageLayoutVersion})); err != nil {
		return err
	}
	return addBytes(archive, oci.ImageIndexFile, encode(index))
}

func addBytes(archive *tar.Writer, name string, data []byte) error {
	return addFile(archive, name, int64(len(data)), bytes.NewReader(data))
}

func addFile(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o444, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}
