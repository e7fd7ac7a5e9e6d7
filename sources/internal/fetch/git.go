package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/getdeck/deck/sources/internal/archive"
)

// Remote is a git repository.
type Remote struct {
	// Address is what git is given.
	Address string
	// Name is what the lock and the cache know it by. For a local repository that is the ref as written, so that the
	// lock holds on another machine.
	Name string
	// Restricted has git refuse the transports that it keeps for addresses that the user gave.
	Restricted bool
}

var (
	// A revision can be neither an option nor a refspec.
	revisionForm = regexp.MustCompile(`^[^-+^:\s][^:^~?*\[\\\s]*$`)
	abbreviation = regexp.MustCompile(`^[0-9a-f]{4,64}$`)
	// A transport helper (name::address) runs a program, and a host or user that begins with a dash is an option to ssh.
	notAnAddress   = regexp.MustCompile(`^-|^[\w+.-]+::|(://|@)\[?-`)
	networkFailure = regexp.MustCompile(`(?i)connection (reset|timed out|closed)|early EOF|RPC failed|error: (5\d\d|429)|temporary failure`)
)

// CheckGit refuses a repository or revision that git could take for an option or a command.
func CheckGit(repository, revision string) error {
	if notAnAddress.MatchString(repository) {
		return fmt.Errorf("%q isn't the address of a git repository", Display(repository))
	}
	if revision != "" && !revisionForm.MatchString(revision) {
		return fmt.Errorf("%q isn't a branch, a tag or a commit", revision)
	}
	return nil
}

// Git checks a revision out into a temporary folder, in which each submodule is an empty folder.
func (f *Fetcher) Git(ctx context.Context, remote Remote, revision string) (*Tree, error) {
	if err := CheckGit(remote.Address, revision); err != nil {
		return nil, err
	}
	request := Pin{Git: Display(remote.Name), Requested: cmp.Or(revision, "HEAD")}
	result, err := f.resolve(ctx, request, f.cloner(remote, request))
	if err != nil {
		return nil, err
	}
	// A fresh clone is unpacked like a cached one, so that both give the same files.
	return f.trees.do(remote.Address+"\x00"+commitKey(result.pin), func() (*Tree, error) { return f.newTree(ctx, remote, result) })
}

func (f *Fetcher) cloner(remote Remote, request Pin) download {
	return func(ctx context.Context, pinned *Pin) (fetched, error) {
		want := request.Requested
		if pinned != nil {
			want = pinned.Commit
		}
		commit, data, err := f.clone(ctx, remote, want)
		if err != nil {
			return fetched{}, fmt.Errorf("can't fetch %s at %s: %w", Display(remote.Name), want, err)
		}
		request.Commit = commit
		return fetched{request, data}, nil
	}
}

func (f *Fetcher) clone(ctx context.Context, remote Remote, revision string) (commit string, packed []byte, err error) {
	dir, err := f.TempDir()
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, maxTransfer)
	defer cancel()
	var env []string
	if remote.Restricted {
		env = []string{"GIT_PROTOCOL_FROM_USER=0"}
	}
	fetch := func(args ...string) error {
		return retry(ctx, func(err error) bool { return networkFailure.MatchString(err.Error()) }, func() error {
			_, err := gitWith(ctx, dir, env, append([]string{"fetch", "--quiet"}, args...)...)
			return err
		})
	}
	if _, err := git(ctx, dir, "init", "--quiet", "--template="); err != nil {
		return "", nil, err
	}
	if _, err := git(ctx, dir, "remote", "add", "--", "origin", remote.Address); err != nil {
		return "", nil, err
	}
	target := "FETCH_HEAD"
	err = fetch("--depth=1", "--no-tags", "--", "origin", revision)
	switch {
	case err == nil:
	case strings.Contains(err.Error(), "dumb http"):
		err = fetch("--no-tags", "--", "origin", revision)
	case abbreviation.MatchString(revision):
		// No server resolves a short commit, and some don't serve a full one by name.
		target = revision
		err = fetch("--tags", "--", "origin")
	}
	if err != nil {
		return "", nil, err
	}
	commit, err = git(ctx, dir, "rev-parse", "--verify", "--quiet", target+"^{commit}")
	if err != nil {
		return "", nil, errors.New("the repository has no such commit")
	}
	if _, err := git(ctx, dir, "checkout", "--quiet", "--detach", commit); err != nil {
		return "", nil, err
	}
	record, err := recordSubmodules(ctx, dir)
	if err != nil {
		return "", nil, err
	}
	var out bytes.Buffer
	err = archive.Pack(&out, dir, record...)
	return commit, out.Bytes(), err
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	return gitWith(ctx, dir, nil, args...)
}

// gitWith runs git with more in its environment.
func gitWith(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	settings := []string{
		"-c", "protocol.ext.allow=never", "-c", "core.autocrlf=false", "-c", "core.hooksPath=" + os.DevNull, "-c", "gc.auto=0",
		"-c", "maintenance.auto=false", "-c", "http.lowSpeedLimit=1", "-c", fmt.Sprintf("http.lowSpeedTime=%.0f", maxSilence.Seconds()),
	}
	command := exec.CommandContext(ctx, "git", append(settings, args...)...)
	command.Dir = dir
	// Inside a git hook, these would point git at the user's own repository.
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"}, name)
	})
	// Several fetches run at once, so none can have the terminal.
	command.Env = append(command.Env, "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
	command.Env = append(command.Env, env...)
	command.WaitDelay = 500 * time.Millisecond
	var complaint bytes.Buffer
	command.Stderr = &complaint
	out, err := command.Output()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return strings.TrimSpace(string(out)), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("git isn't on PATH. Install it to use git refs")
	}
	return "", fmt.Errorf("git says: %s", Display(cmp.Or(strings.Join(strings.Fields(complaint.String()), " "), err.Error())))
}
