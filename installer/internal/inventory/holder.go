package inventory

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// machine tells this machine's process ids from those of another host, or of another container on this one.
func machine() string {
	host, _ := os.Hostname()
	space, _ := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(host + " " + space)
}

// thisProcess is the holder that a lease names. Every release must be able to read it, in isDead.
func thisProcess() string { return fmt.Sprintf("process %d on %s", os.Getpid(), machine()) }

// liveRuns holds the runs of this process that hold a lease, or wait for one.
var liveRuns sync.Map

// isDead reports whether a holder is a process of this machine that has ended, or a run of this process that has.
// There is then nothing to wait for.
func isDead(holder, run string) bool {
	if holder == thisProcess() && run != "" {
		_, lives := liveRuns.Load(run)
		return !lives
	}
	number, where, _ := strings.Cut(strings.TrimPrefix(holder, "process "), " on ")
	id, err := strconv.Atoi(number)
	if err != nil || where != machine() {
		return false
	}
	process, err := os.FindProcess(id)
	if err != nil || runtime.GOOS == "windows" {
		return err != nil
	}
	// A killed process lingers as a zombie until its parent asks after it.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", id))
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone) || strings.Contains(string(stat), ") Z ")
}

func describe(holder string) string {
	holder, _, _ = strings.Cut(holder, " pid:")
	return holder
}
