package bare

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/driver"
)

// partPrefix is the folder of a snapshot that holds the cluster's own.
const partPrefix = "files"

var _ driver.Snapshotter = (*Driver)(nil)

func (*Driver) CheckSnapshots(context.Context) error { return nil }

// Export stops the cluster for the copy. With no pods, that loses nothing.
func (d *Driver) Export(ctx context.Context, create driver.PartWriter) (err error) {
	s, err := d.Inspect(ctx)
	if err != nil {
		return err
	}
	if s.Running {
		defer func() { err = errors.Join(err, d.restart(context.WithoutCancel(ctx))) }()
	}
	if err := d.Stop(ctx); err != nil {
		return err
	}
	folder := os.DirFS(d.dir())
	return fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, ".pid") || strings.HasSuffix(name, ".log") {
			return err
		}
		part, err := create(path.Join(partPrefix, name))
		if err != nil {
			return err
		}
		return copyOut(ctx, part, folder, name)
	})
}

func copyOut(ctx context.Context, to io.Writer, from fs.FS, name string) error {
	file, err := from.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(to, file); err != nil {
		return err
	}
	return ctx.Err()
}

func (d *Driver) restart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, driver.StartTimeout)
	defer cancel()
	if err := d.Stop(ctx); err != nil {
		return err
	}
	return d.Start(ctx)
}

// aside returns a folder that a restore uses: "new" until it takes the cluster's place, and "old" from then on.
func (d *Driver) aside(which string) string {
	return home.Path("restoring", "bare-"+d.spec.Name, which)
}

// Restore unpacks the snapshot beside the cluster, and swaps the two. The old one goes once the new one has started.
func (d *Driver) Restore(ctx context.Context, parts fs.FS, r driver.Record) (err error) {
	cleanup := context.WithoutCancel(ctx)
	defer func() { err = errors.Join(err, d.Recover(cleanup)) }()
	unpackErr := unpack(ctx, parts, d.aside("new"))
	recordErr := home.WriteFile(filepath.Join(d.aside("new"), recordFile), r.Encode(), 0o600)
	if unpackErr != nil || recordErr != nil {
		return cmp.Or(unpackErr, recordErr)
	}
	if err := d.Stop(ctx); err != nil {
		return err
	}
	if err := os.Rename(d.dir(), d.aside("old")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(d.dir()), 0o700), os.Rename(d.aside("new"), d.dir())); err != nil {
		return err
	}
	if err := d.restart(ctx); err != nil {
		return errors.Join(err, d.Stop(cleanup), os.Rename(d.dir(), d.aside("new")))
	}
	r.Starting = false
	return d.Save(ctx, r)
}

func unpack(ctx context.Context, parts fs.FS, dir string) error {
	folder, err := fs.Sub(parts, partPrefix)
	if err != nil {
		return err
	}
	return fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return home.WritePrivate(filepath.Join(dir, name), func(to io.Writer) error { return copyOut(ctx, to, folder, name) })
	})
}

// Recover puts the old cluster back, unless another has taken its place and has been seen to start.
func (d *Driver) Recover(ctx context.Context) error {
	_, noOld := os.Stat(d.aside("old"))
	if s, err := d.Inspect(ctx); noOld == nil && err == nil && s.Record != nil && s.Record.Starting {
		if err := d.Stop(ctx); err != nil {
			return err
		}
		if err := os.Rename(d.dir(), d.aside("new")); err != nil {
			return err
		}
	}
	if !d.has(".") {
		if err := os.Rename(d.aside("old"), d.dir()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.RemoveAll(d.aside(""))
}
