package main

import (
	"os"
	"syscall"
	"time"
	"unsafe"
)

// An alarm sleeps on a timerfd. Go's own timers wait in epoll, which counts in
// whole milliseconds, so they can double a 1 ms delay.
type alarm struct {
	fd   uintptr
	file *os.File
}

func newAlarm() (*alarm, error) {
	const monotonicClock = 1
	fd, _, errno := syscall.RawSyscall(syscall.SYS_TIMERFD_CREATE, monotonicClock, syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if errno != 0 {
		return nil, os.NewSyscallError("timerfd_create", errno)
	}
	return &alarm{fd, os.NewFile(fd, "timerfd")}, nil
}

func (a *alarm) sleep(d time.Duration) error {
	timer := struct{ interval, first syscall.Timespec }{first: syscall.NsecToTimespec(int64(d))}
	if _, _, errno := syscall.RawSyscall6(syscall.SYS_TIMERFD_SETTIME, a.fd, 0, uintptr(unsafe.Pointer(&timer)), 0, 0, 0); errno != 0 {
		return os.NewSyscallError("timerfd_settime", errno)
	}
	var expiries [8]byte
	_, err := a.file.Read(expiries[:])
	return err
}

func (a *alarm) close() { _ = a.file.Close() }
