// Links the C library, and works in goroutines on several threads.
package main

// static int one(void) { return 1; }
import "C"
import "sync"

var sink uint32

//go:noinline
func work() {
	value := uint32(C.one())
	for i := uint32(0); i < 100000000; i++ {
		value = value*1664525 + i
	}
	sink = value
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 3; i++ {
		group.Add(1)
		go func() { work(); group.Done() }()
	}
	group.Wait()
}
