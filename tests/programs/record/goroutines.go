// Works in goroutines, whose stacks grow and move.
package main

import "time"

//go:noinline
func recurse(depth int) int {
	if depth < 2 {
		return depth
	}
	return recurse(depth-1) + recurse(depth-2)
}

func work(done chan int) {
	sum := 0
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
		sum += recurse(25)
	}
	done <- sum
}

func main() {
	done := make(chan int)
	go work(done)
	go work(done)
	<-done
	<-done
}
