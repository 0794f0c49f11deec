// Dies of a fault that Go does not see, on the system stack.
package main

import (
	"os"
	"syscall"
	"unsafe"
)

//go:linkname systemstack runtime.systemstack
func systemstack(func())

//go:linkname mcall runtime.mcall
func mcall(func(unsafe.Pointer))

var nowhere *int

//go:noinline
func fault() { *nowhere = 1 }

func onSystemStack() { fault() }

func inScheduler(unsafe.Pointer) { fault() }

//go:noinline
func leave(way string) {
	if way == "systemstack" {
		systemstack(onSystemStack)
	} else {
		mcall(inScheduler)
	}
}

func main() {
	var byDefault [4]uint64
	action := uintptr(unsafe.Pointer(&byDefault))
	syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGSEGV), action, 0, 8, 0, 0)
	leave(os.Args[1])
}
