package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/words"
)

// routine reports whether a need is too plain to be worth a line: one object after another of its own source, or
// after its Namespace.
func routine(source string, need installer.PlannedNeed) bool {
	own := need.Source == source
	return !need.Dropped && (need.Type == "served" && own || need.Type == "applied" && (own || strings.HasPrefix(need.Reason, "Namespace ")))
}

// PlanText says when each source starts, and what its objects wait for.
func PlanText(deck string, sources []installer.PlannedSource) string {
	var text strings.Builder
	distinct := map[[3]string]bool{}
	for _, s := range sources {
		for _, o := range s.Objects {
			distinct[[3]string{o.Kind, o.Namespace, o.Name}] = true
		}
	}
	fmt.Fprintf(&text, "Deck %q: %s, %s\n", deck, words.Count(len(sources), "source"), words.Count(len(distinct), "object"))
	for _, s := range sources {
		if s.Skipped != "" {
			fmt.Fprintf(&text, "\n%s is skipped: %s\n", s.Name, s.Skipped)
			continue
		}
		fmt.Fprintf(&text, "\n%s (%s, %s) starts %s\n", s.Name, s.Type, words.Count(len(s.Objects), "object"), startText(s))
		for _, line := range needLines(s) {
			text.WriteString("  " + line + "\n")
		}
		if len(s.WaitFor) > 0 {
			text.WriteString("  then waits for " + strings.Join(s.WaitFor, ", ") + "\n")
		}
		if s.SleepSeconds > 0 {
			fmt.Fprintf(&text, "  then sleeps %s\n", time.Duration(s.SleepSeconds*float64(time.Second)))
		}
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func startText(s installer.PlannedSource) string {
	text := "at once"
	switch {
	case len(s.DependsOn) == 1:
		text = "when " + s.DependsOn[0] + " is ready"
	case len(s.DependsOn) > 1:
		text = "when " + strings.Join(s.DependsOn, " and ") + " are ready"
	case s.Follows != "":
		text = "after " + s.Follows
	}
	if s.GaveWay != "" {
		text += ": " + s.GaveWay
	}
	return text
}

// needLines gives each set of objects that wait for the same things one line, and those things a line each.
func needLines(s installer.PlannedSource) (lines []string) {
	const most = 12
	var reasons []string
	objects, plain := map[string][]string{}, 0
	for _, o := range s.Objects {
		var own []string
		for _, need := range o.Needs {
			switch {
			case routine(s.Name, need):
			case need.Dropped:
				own = append(own, "  not for "+need.Reason+": that would close a cycle")
			case need.Source != s.Name && need.Source != "":
				own = append(own, "  for "+need.Reason+" (from "+need.Source+")")
			default:
				own = append(own, "  for "+need.Reason)
			}
		}
		key := strings.Join(own, "\n  ")
		if len(own) == 0 {
			plain += min(len(o.Needs), 1)
			continue
		} else if objects[key] == nil {
			reasons = append(reasons, key)
		}
		objects[key] = append(objects[key], o.Kind+" "+o.Name)
	}
	for _, key := range reasons[:min(len(reasons), most)] {
		verb := " wait"
		if len(objects[key]) == 1 {
			verb = " waits"
		}
		lines = append(lines, words.Some(objects[key], 2)+verb, key)
	}
	if len(reasons) > most {
		lines = append(lines, fmt.Sprintf("and %s, which -o json lists", words.Count(len(reasons)-most, "more such group")))
	}
	if plain > 0 && len(reasons) > 0 {
		lines = append(lines, fmt.Sprintf("%s only a namespace or objects of this source", follow(plain)))
	}
	return lines
}

func follow(n int) string {
	if n == 1 {
		return "1 more follows"
	}
	return fmt.Sprintf("%d more follow", n)
}

var mermaidText = strings.NewReplacer(`"`, "#quot;", "#", "#35;", "<", "#lt;", ">", "#gt;", "`", "#96;")

// Mermaid draws the sources, with an arrow from each to those that wait for it.
func Mermaid(sources []installer.PlannedSource) string {
	ids, lines := map[string]string{}, []string{"flowchart TD"}
	for i, s := range sources {
		ids[s.Name] = fmt.Sprint("s", i)
		detail := words.Count(len(s.Objects), "object")
		if s.Skipped != "" {
			detail = "skipped"
		}
		lines = append(lines, fmt.Sprintf(`  s%d["%s (%s)"]`, i, mermaidText.Replace(s.Name), detail))
	}
	for _, s := range sources {
		arrow := func(from, shape, label string) {
			if line := fmt.Sprintf(`  %s %s|"%s"| %s`, ids[from], shape, label, ids[s.Name]); from != "" && from != s.Name && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
		for _, name := range s.DependsOn {
			arrow(name, "==>", "dependsOn")
		}
		arrow(s.Follows, "-->", "list order")
		for _, o := range s.Objects {
			for _, need := range o.Needs {
				if !need.Dropped && !routine(s.Name, need) {
					arrow(need.Source, "-.->", map[string]string{"applied": "object", "served": "kind", "webhook": "webhook", "secret": "Secret", "pods": "pods"}[need.Type])
				}
			}
		}
	}
	return strings.Join(lines, "\n")
}
