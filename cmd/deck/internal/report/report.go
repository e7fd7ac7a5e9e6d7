package report

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/describe"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/sources"
)

// findings is what a report says.
type findings struct {
	last     lastFailure
	now      string
	evidence installer.Evidence
}

// WriteReport writes a report by this version of deck. It needs no cluster.
func (a Archive) WriteReport(ctx context.Context, version string) (Written, error) {
	w, written := a.Workspace, Written{Path: a.Path}
	if err := checkTarget(a.Path); err != nil {
		return written, err
	}
	plan, planErr := planAnyway(ctx, w)
	found := investigate(ctx, w, plan, installer.Options{Info: a.Info, Warn: a.Warn})
	if planErr != nil {
		found.now = planErr.Error() + "\n" + found.now
	}
	var bundle sources.BundleOptions
	if plan != nil {
		bundle.Rendered = plan.Objects()
	} else {
		for _, s := range w.Target.Sources {
			bundle.Rendered = append(bundle.Rendered, s.Objects...)
		}
	}
	bundle.Report = func(places []string) map[string]string {
		written.Replaced = places
		files := map[string]string{"report.md": found.markdown(w, version, written)}
		for name, text := range found.evidence.Files {
			files["report/"+name] = text
		}
		for name, text := range files {
			files[name] = redact.From(ctx).Text(words.Printable(text))
		}
		return files
	}
	err := a.write(ctx, plan, bundle, &written)
	return written, err
}

// investigate finds out what it can. The plan may be nil.
func investigate(ctx context.Context, w *workspace.Workspace, plan *installer.Plan, options installer.Options) findings {
	found := findings{last: Subject{w.Origin, w.Deck.Name, w.Instance()}.lastFailure()}
	cluster, err := w.Provider.Connect(ctx)
	if err == nil && plan != nil {
		err = found.readCluster(ctx, workspace.ForInstaller(cluster), plan, options)
	}
	if err != nil {
		found.now = words.Sentence(err.Error())
	}
	if plan != nil {
		found.last.Error = plan.Hide(found.last.Error)
	}
	return found
}

func (f *findings) readCluster(ctx context.Context, cluster installer.Cluster, plan *installer.Plan, options installer.Options) (err error) {
	if f.evidence, err = installer.Gather(ctx, cluster, plan); err != nil {
		return err
	}
	result, err := installer.Status(ctx, cluster, plan, options)
	f.now = describe.Statuses(result.Sources)
	return err
}

func (f findings) markdown(w *workspace.Workspace, version string, written Written) string {
	var text strings.Builder
	block := func(title, content string) {
		// Indented, so that nothing in a log can close the block.
		fmt.Fprintf(&text, "\n## %s\n\n    %s\n", title, strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n    "))
	}
	fmt.Fprintf(&text, "# Report on deck %q\n\n- %s\n- provider %s, Kubernetes %s\n", w.Deck.Name, version, w.Provider.Kind, cmp.Or(f.evidence.KubernetesVersion, "unknown"))
	if f.last.Error != "" {
		block("The last deck get, at "+f.last.Time.Format(time.RFC3339), strings.TrimSuffix(f.last.Error, "\n"+StillRunning))
	}
	block("The state when this was made", f.now)
	block("To replay", strings.Join(slices.Concat([]string{"deck get", filepath.Base(written.Path)}, f.last.Flags), " "))
	if len(written.Images) > 0 {
		text.WriteString("\nIt carries images, so it needs a deck that has the command `images`.\n")
	}
	if len(f.evidence.Files) > 0 {
		text.WriteString("\nThe archive's `report/` folder has the events, and the logs of failing pods.\n")
	}
	for _, part := range []struct {
		title string
		lines []string
	}{{"Images that it carries", written.Images}, {"Images that are left out", written.LeftOut}, {"Replaced by placeholders", written.Replaced}} {
		if len(part.lines) > 0 {
			block(part.title, strings.Join(part.lines, "\n"))
		}
	}
	return text.String()
}
