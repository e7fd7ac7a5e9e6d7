package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/internal/redact"
)

// maxVarFile is over the parser's limit, so that the parser reports it.
const maxVarFile = 8 << 20

// parseOptions ranks the values that the variables are given.
func (w *Workspace) parseOptions(ctx context.Context) (deckfile.Options, error) {
	options := deckfile.Options{Vars: w.options.Vars, Earlier: map[string]string{}, LookupEnv: os.LookupEnv, Instance: w.options.Instance}
	if w.Vars != nil {
		// A bundle replays with its own values, whatever the environment has.
		options.LookupEnv = nil
		maps.Copy(options.Earlier, w.Vars)
	}
	if w.LastRun != nil {
		maps.Copy(options.Earlier, w.LastRun.Vars)
	}
	for _, path := range w.options.VarFiles {
		settings, err := w.readVarFile(ctx, path)
		if err != nil {
			return options, err
		}
		options.Settings = append(options.Settings, settings...)
	}
	return options, nil
}

func (w *Workspace) readVarFile(ctx context.Context, path string) ([]deckfile.Setting, error) {
	data, err := w.readOnce(home.Expand(path))
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("--var-file %s can't be read: %w. Its path counts from the current folder", path, err)
	}
	mask := redact.From(ctx)
	mask.File(path, data, redact.Values) // the parser may quote any of it
	settings, err := deckfile.ParseSettings(path, data)
	for _, setting := range settings {
		mask.Variable(setting.Name, setting.Value)
	}
	return settings, err
}

// readOnce takes a pipe, such as <(sops -d vars.yaml), unless the file is going to be read again.
func (w *Workspace) readOnce(path string) ([]byte, error) {
	if w.options.Reading != nil {
		w.options.Reading(path)
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return nil, errors.New("deck dev reads it at each change, so it must be a plain file")
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxVarFile))
}
