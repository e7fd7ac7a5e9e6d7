package report

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/describe"
	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
	"github.com/getdeck/deck/internal/workspace"
	"github.com/getdeck/deck/sources"
)

// WriteReport writes a report by this version of deck. It needs no cluster. The timeout may be zero.
func (a Archive) WriteReport(ctx context.Context, version string, timeout time.Duration) (Written, error) {
	w, written := a.Workspace, Written{Path: a.Path}
	if err := checkTarget(a.Path); err != nil {
		return written, err
	}
	plan, planErr := planAnyway(ctx, w)
	found := investigate(ctx, w, plan, installer.Options{Timeout: timeout, Info: a.Info, Warn: a.Warn})
	if planErr != nil {
		found.now = planErr.Error() + "\n" + found.now
	}
	bundle := sources.BundleOptions{Outcome: &found.Outcome}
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
	written.Failures = found.Failures()
	err := a.write(ctx, plan, bundle, &written)
	return written, err
}

func (f findings) markdown(w *workspace.Workspace, version string, written Written) string {
	var text strings.Builder
	block := func(title, content string) {
		// Indented, so that nothing in a log can close the block.
		fmt.Fprintf(&text, "\n## %s\n\n    %s\n", title, strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n    "))
	}
	fmt.Fprintf(&text, "# Report on deck %q\n\n- %s\n- provider %s, Kubernetes %s\n", w.Deck.Name, version, w.Provider.Kind, cmp.Or(f.evidence.KubernetesVersion, "unknown"))
	if typed := f.Flags.String(); typed != "" {
		fmt.Fprintf(&text, "- deck get %s\n", typed)
	}
	if len(w.File.Given) > 0 {
		fmt.Fprintf(&text, "- variables that were given, whose values are in bundle.json: %s\n", strings.Join(w.File.Given, ", "))
	}
	if f.lastError != "" {
		block("The last deck get, at "+f.ranAt.Format(time.RFC3339), f.lastError)
	}
	if len(f.Checks) > 0 {
		block(f.describeChecks())
	}
	block("The state when this was made", f.now)
	block("To replay", fmt.Sprintf("deck get %s && deck test %[1]s", filepath.Base(written.Path)))
	if len(written.Images) > 0 {
		text.WriteString("\nIt carries images, so it needs a deck that has the command `images`.\n")
	}
	if len(f.evidence.Files) > 0 {
		text.WriteString("\nThe archive's `report/` folder has the events, and the logs of the pods.\n")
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

func (f findings) describeChecks() (title, content string) {
	var lines []string
	for _, c := range f.Checks {
		lines = append(lines, describe.Check(c))
	}
	title = "Checks"
	if f.checksAreOld {
		title = "Checks, as the last deck test found them"
	}
	return title, strings.Join(lines, "\n")
}
