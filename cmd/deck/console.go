package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/term"
)

// How long a question waits for its answer. A pipe that has one ready has it at once.
const (
	personPatience = 30 * time.Minute
	pipePatience   = 2 * time.Second
)

// console is where deck's words go: results to out, and all else to err. It is safe for concurrent use.
type console struct {
	in       io.Reader
	out, err io.Writer
	// json replaces the results on out with one document at the end.
	json, debugging bool
	began           time.Time

	mutex    sync.Mutex
	warnings []string
	// table is the live progress on a terminal, or nil.
	table *table
	// lines is the progress anywhere else, or nil.
	lines   *lines
	answers chan string
}

func newConsole(in io.Reader, out, err io.Writer) *console {
	return &console{in: in, out: out, err: err, began: time.Now()}
}

// terminal returns a stream's descriptor, and whether it is a terminal.
func terminal(stream any) (int, bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

var escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`)

// clean takes out whatever could steer a terminal. Notes, logs and names all come from other people.
func clean(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, escapeSequence.ReplaceAllString(text, ""))
}

// write is the one way out for text that deck didn't write itself.
func (c *console) write(to io.Writer, text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.table.erase()
	_, _ = io.WriteString(to, clean(text)) // there is nowhere left to report a failure
}

// print writes a line of the result.
func (c *console) print(format string, args ...any) {
	if !c.json {
		c.write(c.out, fmt.Sprintf(format, args...)+"\n")
	}
}

// printColumns writes rows of the result, aligned.
func (c *console) printColumns(rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
	for line := range strings.Lines(text.String()) {
		c.print("%s", strings.TrimRight(line, " \n"))
	}
}

// say writes a line that isn't the result.
func (c *console) say(message string) { c.write(c.err, message+"\n") }

// progress writes a line with the time since the start.
func (c *console) progress(message string) {
	c.say(fmt.Sprintf("%5.1fs  %s", time.Since(c.began).Seconds(), message))
}

func (c *console) debug(message string) {
	if c.debugging {
		c.progress(message)
	}
}

func (c *console) warn(message string) {
	c.mutex.Lock()
	repeated := slices.Contains(c.warnings, message)
	if !repeated {
		c.warnings = append(c.warnings, message)
	}
	c.mutex.Unlock()
	if !repeated {
		c.say("warning: " + message)
	}
}

// ask reports whether the user says yes. Silence and the end of input mean no.
func (c *console) ask(ctx context.Context, question string) bool {
	c.endProgress()
	if c.answers == nil {
		c.answers = make(chan string)
		go func() {
			defer close(c.answers)
			for lines := bufio.NewScanner(c.in); lines.Scan(); {
				c.answers <- lines.Text()
			}
		}()
	}
	if !strings.HasSuffix(question, "\n") {
		question += " "
	}
	c.write(c.err, question+"[y/N] ")
	_, person := terminal(c.in)
	patience := personPatience
	if !person {
		patience = pipePatience
	}
	var answer string
	typed := false
	select {
	case answer, typed = <-c.answers:
	case <-time.After(patience):
	case <-ctx.Done():
	}
	if !typed || !person {
		c.say(answer)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// confirm is ask, unless -y has answered already.
func (c *invocation) confirm(ctx context.Context, question string) bool {
	return c.yes || c.ask(ctx, question)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some lists the first few names, and counts the rest.
func some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
