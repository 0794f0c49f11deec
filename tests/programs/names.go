// A function whose name looks like a compiler's suffix.
package main

import "os"

//go:noinline
func cold(count int) int {
	return count * 3
}

func main() {
	os.Exit(cold(len(os.Args)))
}
