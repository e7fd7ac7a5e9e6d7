package images

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/getdeck/deck/internal/imageset"
	"github.com/getdeck/deck/provider/internal/docker"
)

// CopyTo gives another node an image that this one has pulled, without the layers that the other has unpacked.
// ctr's own export would fail on a layer that this node never downloaded, since it had that from another image.
func (n Node) CopyTo(ctx context.Context, other Node, name string, platform oci.Platform) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	images, err := n.Images(ctx)
	if err != nil {
		return err
	}
	root, err := n.Manifest(ctx, digest.Digest(images[name]))
	if err != nil {
		return err
	}
	draft, err := imageset.Read(ctx, n, root, platform)
	if err != nil {
		return err
	}
	draft.Name = name
	snapshots, err := other.snapshots(ctx)
	if err == nil {
		err = draft.LeaveOutUnpacked(ctx, n, snapshots)
	}
	if err != nil {
		return err
	}
	return other.importSet(ctx, draft.Platform, draft.Set())
}

// snapshots returns the names of the layers that the node has unpacked, among others.
func (n Node) snapshots(ctx context.Context) (names []string, err error) {
	table, err := n.ctr(ctx, nil, "snapshots", "list")
	for line := range strings.Lines(table) {
		// The first column is KEY.
		name, _, _ := strings.Cut(line, " ")
		names = append(names, name)
	}
	return names, err
}

func (n Node) content(ctx context.Context, blob digest.Digest, to io.Writer) error {
	return docker.Stream(ctx, n.engine, n.container.ID, to, "ctr", "--namespace", "k8s.io", "content", "get", blob.String())
}

// Manifest makes the node an imageset.Repository.
func (n Node) Manifest(ctx context.Context, manifest digest.Digest) ([]byte, error) {
	var content bytes.Buffer
	err := n.content(ctx, manifest, &content)
	return content.Bytes(), err
}

// Open makes the node an imageset.Repository.
func (n Node) Open(ctx context.Context, blob digest.Digest) (io.ReadCloser, error) {
	content, writer := io.Pipe()
	go func() { writer.CloseWithError(n.content(ctx, blob, writer)) }()
	return content, nil
}
