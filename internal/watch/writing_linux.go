package watch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// IsBeingWritten reports whether some program has a file open for writing, in which case the kernel grants no read lease.
func IsBeingWritten(path string) bool {
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(file) //nolint:errcheck // nothing was written
	_, err = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_UNLCK) // closing ends it too
	}
	// Network file systems refuse every lease with the same error, so only local ones are believed.
	var system unix.Statfs_t
	return errors.Is(err, unix.EAGAIN) && unix.Fstatfs(file, &system) == nil && !isRemote(int64(system.Type))
}

func isRemote(system int64) bool {
	return system == unix.NFS_SUPER_MAGIC || system == unix.CIFS_SUPER_MAGIC || system == unix.SMB2_SUPER_MAGIC
}
