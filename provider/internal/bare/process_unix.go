//go:build unix

package bare

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// process is a program that outlives deck. It holds a lock on its pid file for as long as it runs, so the id in a
// locked file is never that of some later process.
type process struct{ pidFile, logFile string }

// graceTime is how long a process gets to save its state.
const graceTime = 5 * time.Second

func (p process) start(program, dir string, args []string) error {
	pidFile, err := os.OpenFile(p.pidFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer pidFile.Close()
	// This blocks only for the instant in which another process checks the lock.
	if err := syscall.Flock(int(pidFile.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	log, err := os.OpenFile(p.logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	// The child writes its own id, so that there is no moment at which deck could die and leave it nameless.
	command := exec.Command("/bin/sh", append([]string{"-c", `echo $$ >&3 && exec "$@"`, "sh", program}, args...)...)
	command.Dir = dir
	command.Stdout = log
	command.Stderr = log
	command.ExtraFiles = []*os.File{pidFile}
	command.Env = []string{} // ETCD_* and proxy variables would override the flags
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	go command.Wait() //nolint:errcheck // this only reaps it; running tells whether it ended
	return nil
}

func (p process) running() bool {
	file, err := os.Open(p.pidFile)
	if err != nil {
		return false
	}
	defer file.Close()
	return syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) == syscall.EWOULDBLOCK
}

func (p process) stop(ctx context.Context, gently bool) error {
	began := time.Now()
	asked := false
	err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		text, _ := os.ReadFile(p.pidFile)
		if !p.running() {
			return true, nil
		}
		id, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		if id <= 1 {
			return false, nil // it hasn't written its id yet
		}
		// A signal fails only if the process has just ended.
		switch {
		case !gently || time.Since(began) > graceTime:
			_ = syscall.Kill(id, syscall.SIGKILL)
		case !asked:
			_ = syscall.Kill(id, syscall.SIGTERM)
			asked = true
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("the process in %s didn't end: %w", p.pidFile, err)
	}
	return nil
}
