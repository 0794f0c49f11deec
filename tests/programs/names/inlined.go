// Spends its time in calls that are inlined two deep.
package main

var sink uint32

func mix(x, i uint32) uint32 {
	return (x*x + i) * (x | 5) * 1664525
}

func twice(x, i uint32) uint32 {
	return mix(mix(x, i), i)
}

//go:noinline
func spin(x uint32) uint32 {
	for i := uint32(0); i < 60000000; i++ {
		x = twice(x, i)
	}
	return x
}

func main() {
	sink = spin(sink)
}
