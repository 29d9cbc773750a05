//go:build linux

package durability

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A call is a pwrite64, fsync or fdatasync that waits for the test's answer.
type call struct {
	thread int
	file   string // a path that leads to the open file
	name   string // of that file in its folder
	fd     int
	sync   bool

	offset int64
	data   []byte
}

// An answer is what a call returns instead of being made: an error, or 0.
type answer = unix.Errno

// proceed lets the kernel make the call.
const proceed = ^answer(0)

// These are struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id         uint64
		pid, flags uint32
		number     int32
		arch       uint32
		pc         uint64
		args       [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

// trapThread gives the calling goroutine a thread that ends with it, and makes
// the processes that it starts report their writes and syncs to the listener.
func trapThread() (listener int, err error) {
	runtime.LockOSThread()
	trapIf := func(number uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jt: skip}
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		trapIf(unix.SYS_PWRITE64, 3),
		trapIf(unix.SYS_FSYNC, 2),
		trapIf(unix.SYS_FDATASYNC, 1),
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Without the second flag, a signal would withdraw a call that the test has seen.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// supervise answers calls, one at a time, until exited is closed.
func supervise(listener int, exited <-chan struct{}, decide func(call) answer) error {
	defer unix.Close(listener)
	for {
		select {
		case <-exited:
			return nil
		default:
		}
		const millis = 10
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, millis); err != nil || ready[0].Revents&unix.POLLIN == 0 {
			continue
		}
		// These mean that the caller was killed or interrupted.
		if err := answerOne(listener, decide); err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
}

func answerOne(listener int, decide func(call) answer) error {
	var n notification
	if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); err != nil {
		return err
	}
	c := call{thread: int(n.pid), file: fmt.Sprintf("/proc/%d/fd/%d", n.pid, n.args[0]), sync: n.number != unix.SYS_PWRITE64}
	target, _ := os.Readlink(c.file) // the process may have been killed
	c.name, c.fd = filepath.Base(target), int(n.args[0])
	if !c.sync && n.args[2] > 0 {
		c.data, c.offset = make([]byte, n.args[2]), int64(n.args[3])
		local := []unix.Iovec{{Base: &c.data[0]}}
		local[0].SetLen(len(c.data))
		if _, err := unix.ProcessVMReadv(c.thread, local, []unix.RemoteIovec{{Base: uintptr(n.args[1]), Len: len(c.data)}}, 0); err != nil {
			return os.NewSyscallError("process_vm_readv", err)
		}
	}
	r := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if a := decide(c); a != proceed {
		r = response{id: n.id, errno: -int32(a)}
	}
	return ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

func ioctl(fd int, request uintptr, arg unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(arg)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return os.NewSyscallError("ioctl", errno)
		}
	}
}
