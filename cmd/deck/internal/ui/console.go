// Package ui writes all that the deck command shows, and asks its questions. Results go to stdout, and all else to stderr.
package ui

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/getdeck/deck/internal/redact"
	"github.com/getdeck/deck/internal/words"
)

// How long a question waits for its answer. A pipe that has one ready has it at once.
const (
	personTimeout = 30 * time.Minute
	pipeTimeout   = 2 * time.Second
)

// Console is where deck's words go. It is safe for concurrent use.
type Console struct {
	Out, Err io.Writer
	// JSON holds back what Print writes, since one document at the end takes its place.
	JSON      bool
	Debugging bool
	// Mask is the run's. All that the console writes passes it.
	Mask *redact.Redactor

	in    io.Reader
	began time.Time
	// isMasked says that the result needs no more hiding, also as JSON.
	isMasked bool

	mutex    sync.Mutex
	warnings []string
	// table is the progress on a terminal, and lines the progress anywhere else. Both are nil until there is some.
	table   *table
	lines   *lines
	answers chan string
	// dev is nil unless the console shows deck dev.
	dev *devState
	// heldLogs holds the log lines that wait for the table's next frame, and labelWidth is that of the widest label so far.
	heldLogs   strings.Builder
	labelWidth int
	// workloads holds those that have logged, in the order of their colours.
	workloads []string
}

// NewConsole returns a console whose clock starts now.
func NewConsole(in io.Reader, out, err io.Writer) *Console {
	return &Console{in: in, Out: out, Err: err, Mask: redact.NewMask(), began: time.Now()}
}

// terminal returns a stream's descriptor, and whether it is a terminal.
func terminal(stream any) (int, bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// write is the one way out for text that deck didn't write itself.
func (c *Console) write(to io.Writer, text string) { c.writeAsItIs(to, c.safe(text)) }

// safe takes the escape sequences out first, since one may stand in the middle of a secret.
func (c *Console) safe(text string) string { return c.Mask.Text(words.Printable(text)) }

func (c *Console) writeAsItIs(to io.Writer, text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.table.erase()
	c.flushLogs()
	_, _ = io.WriteString(to, text) // there is nowhere left to report a failure
}

// Print writes a line of the result.
func (c *Console) Print(format string, args ...any) {
	if !c.JSON {
		c.write(c.Out, fmt.Sprintf(format, args...)+"\n")
	}
}

// PrintDocument writes a result that has only one form, and in which nothing is to be hidden.
func (c *Console) PrintDocument(text string) { c.writeAsItIs(c.Out, words.Printable(text)) }

// PrintColumns writes rows of the result, aligned.
func (c *Console) PrintColumns(rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		var cells []string
		for _, cell := range row {
			cells = append(cells, c.safe(cell)) // that may change its width
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	for line := range strings.Lines(text.String()) {
		c.Print("%s", strings.TrimRight(line, " \n"))
	}
}

// Say writes a line that isn't the result.
func (c *Console) Say(message string) { c.write(c.Err, message+"\n") }

// Info writes a line with the time since the start, or with the time of day in a run that may last for hours.
func (c *Console) Info(message string) {
	if c.dev != nil {
		c.Say(time.Now().Format(time.TimeOnly) + "  " + message)
		return
	}
	c.Say(fmt.Sprintf("%5.1fs  %s", time.Since(c.began).Seconds(), message))
}

// Debug is Info for --debug.
func (c *Console) Debug(message string) {
	if c.Debugging {
		c.Info(message)
	}
}

// Warn writes a warning, unless it has written that before.
func (c *Console) Warn(message string) {
	c.mutex.Lock()
	repeated := slices.Contains(c.warnings, message)
	if !repeated {
		c.warnings = append(c.warnings, message)
	}
	c.mutex.Unlock()
	if !repeated {
		c.Say("warning: " + message)
	}
}

// Warnings returns all that Warn has written.
func (c *Console) Warnings() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.warnings)
}

// Ask reports whether the user says yes. Silence and the end of input mean no.
func (c *Console) Ask(ctx context.Context, question string) bool {
	c.EndProgress()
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
	c.write(c.Err, question+"[y/N] ")
	_, person := terminal(c.in)
	timeout := personTimeout
	if !person {
		timeout = pipeTimeout
	}
	var answer string
	typed := false
	select {
	case answer, typed = <-c.answers:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	if !typed || !person {
		c.Say(answer)
	}
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}
