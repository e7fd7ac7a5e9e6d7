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
	defer unix.Close(file)
	_, err = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_UNLCK) // closing ends it too
	}
	return errors.Is(err, unix.EAGAIN) && isLocal(file)
}

// isLocal is false for a network's file system, which refuses every lease in the same way.
func isLocal(file int) bool {
	var system unix.Statfs_t
	if err := unix.Fstatfs(file, &system); err != nil {
		return false
	}
	kind := uint32(system.Type) // its size depends on the architecture
	return kind != unix.NFS_SUPER_MAGIC && kind != unix.CIFS_SUPER_MAGIC && kind != unix.SMB2_SUPER_MAGIC
}
