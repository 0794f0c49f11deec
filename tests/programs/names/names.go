// A function whose name looks like a compiler's suffix.
package main

//go:noinline
func cold(count int) int {
	return count * 3
}

func main() {
	println(cold(7))
}
