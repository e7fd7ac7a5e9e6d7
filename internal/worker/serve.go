package worker

import (
	"encoding/gob"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// taskVariable, in a process's environment, names the task that it was started for.
	taskVariable = "DECK_WORKER_TASK"
	// greeting ends the last line of the child's output that isn't a reply.
	greeting = "deck-worker is ready\n"
	// exitOverMemory differs from the statuses of Go's runtime.
	exitOverMemory = 86
	// memoryInterval is how often the child looks at its memory, for which there is nothing to watch.
	memoryInterval = 10 * time.Millisecond
)

// Serve readies the task for calls. In a process that was started for the task, it does the work and never returns.
// So any program that links the task is its own worker, and its main function doesn't run.
func (t *Task[In, Out]) Serve() {
	if os.Getenv(taskVariable) != t.Name {
		t.pool.open()
		return
	}
	stdout := isolate()
	limitRuntime(t.Memory)
	go guardMemory(t.Memory)
	orders := make(chan order[In])
	go receive(orders)
	replies := gob.NewEncoder(stdout)
	send := func(r reply[Out]) {
		if err := replies.Encode(r); err != nil {
			os.Exit(1)
		}
	}
	ask := func(question string) ([]byte, error) {
		send(reply[Out]{Asks: true, Question: question})
		answer := <-orders
		return answer.Answer, errorOf(answer.Failure)
	}
	_, _ = io.WriteString(stdout, greeting) // if the parent is gone, receive will notice
	for {
		output, err := t.Do((<-orders).Input, ask)
		limit, _ := errors.AsType[LimitError](err)
		send(reply[Out]{Output: output, Failure: textOf(err), Limit: limit})
		// The next call gets the whole limit, and an idle process holds little.
		if memoryInUse() > t.Memory/8 {
			debug.FreeOSMemory()
		}
	}
}

// isolate keeps libraries from printing, and returns the real standard output.
func isolate() *os.File {
	// Ctrl-C reaches the whole process group, and it is the parent that decides what it means.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	log.SetOutput(io.Discard)
	stdout := os.Stdout
	os.Stdout = os.Stderr
	return stdout
}

// receive passes orders on. Its input ends when the parent does, however that came about.
func receive[In any](orders chan<- order[In]) {
	decoder := gob.NewDecoder(os.Stdin)
	for {
		var o order[In]
		if err := decoder.Decode(&o); err != nil {
			os.Exit(1)
		}
		orders <- o
	}
}

// limitRuntime fits Go's runtime to the memory limit. It must be done before any work begins.
func limitRuntime(limit int64) {
	// Garbage is collected well before it could count.
	debug.SetMemoryLimit(limit / 4 * 3)
	// A stack's earlier, smaller copies count too, and endless recursion should meet this limit first.
	debug.SetMaxStack(int(limit / 4))
	// The guard must get to run beside the work.
	runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0)))
}

// guardMemory ends the process when it holds more than limit. Go counts a block from when it is allocated, so a huge
// one is noticed before much of it is touched.
func guardMemory(limit int64) {
	for range time.Tick(memoryInterval) {
		if memoryInUse() > limit {
			os.Exit(exitOverMemory)
		}
	}
}

func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
