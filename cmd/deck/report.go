package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/sources"
)

const lastFailureFormat = 1

// lastFailure is what get leaves for a report, which may be made after the cluster has gone.
type lastFailure struct {
	FormatVersion int       `json:"formatVersion"`
	Time          time.Time `json:"time"`
	// Flags are those that a replay needs in order to fail the same way.
	Flags []string `json:"flags"`
	Error string   `json:"error"`
}

func (c *invocation) lastFailurePath(w *workspace) string {
	sum := sha256.Sum256([]byte(strings.Join([]string{w.Origin, w.deck.Name, c.instance}, "\x00")))
	return home.Path("failures", fmt.Sprintf("%x.json", sum[:8]))
}

// noteOutcome keeps the error of a get, or forgets the one before.
func (c *invocation) noteOutcome(w *workspace, err error) {
	if err == nil {
		_ = os.Remove(c.lastFailurePath(w)) // usually there is none
		return
	}
	failure := lastFailure{FormatVersion: lastFailureFormat, Time: time.Now().UTC().Truncate(time.Second), Error: err.Error()}
	if c.wait {
		failure.Flags = append(failure.Flags, "--wait")
	}
	for _, flag := range [][2]string{{"--timeout", c.timeoutFlag}, {"--only", strings.Join(c.only, ",")}, {"--instance", c.instance}, {"--provider", c.provider}} {
		if flag[1] != "" && flag[1] != "kubectlctx" {
			failure.Flags = append(failure.Flags, flag[:]...)
		}
	}
	encoded, _ := json.Marshal(failure)
	if err := home.WriteFile(c.lastFailurePath(w), encoded, 0o600); err != nil {
		c.debug(fmt.Sprintf("the failure can't be kept for deck report: %v", err))
	}
}

// findings is what a report says.
type findings struct {
	last     lastFailure
	now      string
	evidence installer.Evidence
}

func (c *invocation) report(ctx context.Context) error {
	return c.with(ctx, func(w *workspace) error {
		if err := c.obtainTrust(ctx, w, true); err != nil {
			return err
		}
		result := &archiveResult{Path: cmp.Or(c.file, sources.DefaultReportName)}
		c.result = result
		p, planErr := c.planAnyway(ctx, w)
		found := c.investigate(ctx, w, p)
		if planErr != nil {
			found.now = planErr.Error() + "\n" + found.now
		}
		var options sources.BundleOptions
		for _, s := range w.target.Sources {
			options.Rendered = append(options.Rendered, s.Objects...)
		}
		if p != nil {
			options.Rendered = p.Objects()
		}
		options.Report = func(replaced []string) map[string]string {
			result.Replaced = replaced
			files := map[string]string{"report.md": clean(found.markdown(w, filepath.Base(result.Path), replaced))}
			for name, text := range found.evidence.Files {
				files["report/"+name] = clean(text)
			}
			return files
		}
		if err := c.writeBundle(ctx, w, result.Path, options); err != nil {
			return err
		}
		c.print("Wrote %s. Its report.md is for pasting into a tracker: tar -xzOf %[1]s report.md", result.Path)
		if len(result.Replaced) > 0 {
			c.print("\nThese were replaced by placeholders:\n  %s", strings.Join(result.Replaced, "\n  "))
		}
		c.print("\nLook through it before you share it: deck can't recognise every secret.")
		return nil
	})
}

func (c *invocation) investigate(ctx context.Context, w *workspace, p *installer.Plan) (found findings) {
	if text, err := os.ReadFile(c.lastFailurePath(w)); err == nil {
		if json.Unmarshal(text, &found.last) != nil || found.last.FormatVersion > lastFailureFormat {
			found.last = lastFailure{}
		}
	}
	cluster, err := w.provider.Connect(ctx)
	if err == nil && p != nil {
		if found.evidence, err = installer.Gather(ctx, forInstaller(cluster), p); err == nil {
			var result *installer.Result
			result, err = installer.Status(ctx, forInstaller(cluster), p, c.installerOptions(ctx))
			found.now = formatStatuses(result.Sources)
		}
	}
	if err != nil {
		found.now = sentence(err.Error())
	}
	if p != nil {
		found.last.Error = p.Hide(found.last.Error)
	}
	return found
}

func (f findings) markdown(w *workspace, archive string, replaced []string) string {
	var text strings.Builder
	block := func(title, content string) {
		// Indented, so that nothing in a log can close the block.
		fmt.Fprintf(&text, "\n## %s\n\n    %s\n", title, strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n    "))
	}
	fmt.Fprintf(&text, "# Report on deck %q\n\n- %s\n- provider %s, Kubernetes %s\n", w.deck.Name, builtVersions(), w.provider.Kind, cmp.Or(f.evidence.KubernetesVersion, "unknown"))
	if f.last.Error != "" {
		block("The last deck get, at "+f.last.Time.Format(time.RFC3339), strings.TrimSuffix(f.last.Error, "\n"+stillRunning))
	}
	block("The state when this was made", f.now)
	block("To replay", strings.Join(slices.Concat([]string{"deck get", archive}, f.last.Flags), " "))
	if len(f.evidence.Files) > 0 {
		text.WriteString("\nThe archive's `report/` folder has the events, and the logs of failing pods.\n")
	}
	if len(replaced) > 0 {
		block("Replaced by placeholders", strings.Join(replaced, "\n"))
	}
	return text.String()
}
