// Collects garbage while a goroutine loops on a large stack. Only the runtime's own signal can stop
// that loop, which calls nothing.
package main

import (
	"runtime"
	"time"
)

var turns int

//go:noinline
func descend(depth int) byte {
	var frame [512]byte
	frame[depth%len(frame)] = 1
	for depth == 0 {
		turns++
	}
	return descend(depth-1) + frame[turns%len(frame)]
}

func main() {
	go descend(400)
	for end := time.Now().Add(time.Second); time.Now().Before(end); time.Sleep(time.Millisecond) {
		runtime.GC()
	}
}
