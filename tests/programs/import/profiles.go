// Writes Go's own profiles of CPU time, the heap and contended locks.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte
var sum uint64

func mix(x uint64) uint64 { return x*x%1000003 + x>>3 }

//go:noinline
func burn() {
	var usage syscall.Rusage
	for usage.Utime.Nano() < 150e6 {
		for i := uint64(0); i < 1e6; i++ {
			sum += mix(i + sum)
		}
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}

//go:noinline
func contend() {
	var lock sync.Mutex
	for pprof.Lookup("mutex").Count() == 0 {
		done := make(chan bool)
		lock.Lock()
		go func() { lock.Lock(); lock.Unlock(); done <- true }()
		time.Sleep(5 * time.Millisecond)
		lock.Unlock()
		<-done
	}
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pprof")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.SetMutexProfileFraction(1)
	pprof.StartCPUProfile(create("cpu"))
	pprof.Do(context.Background(), pprof.Labels("job", "burn"), func(context.Context) { burn() })
	pprof.StopCPUProfile()
	for i := 0; i < 8; i++ {
		kept = append(kept, make([]byte, 4<<20))
	}
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "mutex"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
