// Spends its time on both sides of each of Go's switches of stacks. Its first argument is "all",
// "block", "spin" or "mixed". The last has Go's own profiler write to the file that follows.
package main

/*
unsigned spin_in_c(unsigned x);
unsigned call_back(unsigned depth);
void call_back_from_thread(void);
void block_in_c(void);
*/
import "C"

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

type node struct{ left, right *node }

var (
	sink   uint32
	kept   *node
	blocks bool
)

//go:noinline
func useC() { sink += uint32(C.spin_in_c(C.uint(sink))) }

//go:noinline
func useClock() {
	for i := 0; i < 5000; i++ {
		sink += uint32(time.Now().Nanosecond())
	}
}

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

//go:noinline
func useHeap() { kept = tree(13) }

//go:noinline
func spinInGo() {
	for i := uint32(0); i < 200000; i++ {
		sink = sink*1664525 + i
	}
}

//export calledBack
func calledBack(depth C.uint) {
	if depth > 0 {
		C.call_back(depth - 1)
	} else if blocks {
		C.block_in_c()
	} else {
		spinInGo()
	}
}

//go:noinline
func useCallbacks() { C.call_back(1) }

//go:noinline
func useThread() { C.call_back_from_thread() }

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

//go:noinline
func grow(done chan int) { done <- descend(500) }

//go:noinline
func useGrowth() {
	done := make(chan int)
	for i := 0; i < 20; i++ {
		go grow(done)
		<-done
	}
}

//go:noinline
func useScheduler() {
	for i := 0; i < 2000; i++ {
		runtime.Gosched()
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	blocks = os.Args[1] == "block"
	uses, length := []func(){useC, useClock, useCallbacks, useThread, useGrowth, useScheduler}, 1
	if blocks {
		useCallbacks()
	} else if os.Args[1] == "spin" {
		uses, length = []func(){useC}, 100
	} else if os.Args[1] == "mixed" {
		uses, length = []func(){useC, useClock, useHeap}, 4
		file, _ := os.Create(os.Args[2])
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	for cpuTime() < time.Duration(length)*time.Second {
		for _, use := range uses {
			use()
		}
	}
}
