package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"path"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
)

// ReadFile returns a file of a container, which may be stopped. It returns nil if there is no such file.
func ReadFile(ctx context.Context, engine client.APIClient, id, name string) ([]byte, error) {
	stream, _, err := engine.CopyFromContainer(ctx, id, name)
	if client.IsErrNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	reader := tar.NewReader(stream)
	if _, err := reader.Next(); err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// WriteFile puts a file that only root may read into a container, which may be stopped.
func WriteFile(ctx context.Context, engine client.APIClient, id, name string, data []byte) error {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	if err := writer.WriteHeader(&tar.Header{Name: path.Base(name), Mode: 0o600, Size: int64(len(data))}); err != nil {
		return err
	}
	if _, err := writer.Write(data); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return engine.CopyToContainer(ctx, id, path.Dir(name), &packed, container.CopyToContainerOptions{})
}
