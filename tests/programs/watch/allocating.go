// Calls C's allocator at once, from the first thread and from four new ones.
package main

/*
#include <stdlib.h>
__attribute__((noinline)) void grab(int size) { void *volatile block = malloc(size); }
*/
import "C"

import "runtime"

//go:noinline
func small() { C.grab(100000) }

//go:noinline
func large() { C.grab(300000) }

func main() {
	small()
	large()
	done := make(chan bool)
	for i := 0; i < 4; i++ {
		go func() {
			runtime.LockOSThread()
			small()
			large()
			done <- true
		}()
		<-done
	}
}
