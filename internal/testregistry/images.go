package testregistry

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Busybox returns Docker's busybox:1.37, which it saves in a folder.
func Busybox(dir string) (v1.Image, error) {
	file := filepath.Join(dir, "busybox.tar")
	if out, err := exec.Command("docker", "save", "--output", file, "busybox:1.37").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("docker save: %w: %s", err, out)
	}
	return tarball.ImageFromPath(file, nil)
}

// BridgeAddress returns the IP address at which containers reach this machine.
func BridgeAddress() (string, error) {
	subnet, err := exec.Command("docker", "network", "inspect", "bridge", "--format", "{{(index .IPAM.Config 0).Subnet}}").Output()
	if err != nil {
		return "", fmt.Errorf("docker network inspect: %w", err)
	}
	ip, _, err := net.ParseCIDR(strings.TrimSpace(string(subnet)))
	if err != nil {
		return "", err
	}
	ip[len(ip)-1]++
	return ip.String(), nil
}

// WithLayer returns an image with one more layer. That has /version with some text, and /filler with bytes that
// follow from the text and don't compress.
func WithLayer(base v1.Image, version string, size int64) (v1.Image, error) {
	open := func() (io.ReadCloser, error) {
		content, writer := io.Pipe()
		go func() { writer.CloseWithError(writeLayer(writer, version, size)) }()
		return content, nil
	}
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressionLevel(gzip.NoCompression))
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func writeLayer(to io.Writer, version string, size int64) error {
	archive := tar.NewWriter(to)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
			return err
		}
		_, err := io.CopyN(archive, content, size)
		return err
	}
	if err := add("version", int64(len(version)), strings.NewReader(version)); err != nil {
		return err
	}
	if err := add("filler", size, rand.NewChaCha8(sha256.Sum256([]byte(version)))); err != nil {
		return err
	}
	return archive.Close()
}

// ForBoth returns an index with an image for amd64 and one for arm64, each with a layer of its own as from WithLayer.
// The base's programs run on only one of them.
func ForBoth(base v1.Image, version string, size int64) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := WithLayer(base, version+" for "+architecture, size)
		if err != nil {
			return nil, err
		}
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		config.OS, config.Architecture = "linux", architecture
		image, err = mutate.ConfigFile(image, config)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}
