// Goroutines that are preempted by signals, collect garbage, start a child and outgrow their stacks.
package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

var before, inside, after int

//go:noinline
func descend(depth int) int {
	var frame [64]int
	frame[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + frame[depth%64]
}

//go:noinline
func chosen() {
	inside = descend(100)
}

func main() {
	fmt.Println("ready")
	bufio.NewReader(os.Stdin).ReadString('\n')
	before = 1
	chosen()
	after = 1
	fmt.Println("chosen")
	sums := make(chan int)
	for worker := 0; worker < 8; worker++ {
		go func() {
			table := map[int]string{}
			for i := 0; i < 20000; i++ {
				table[i%500] = fmt.Sprint(i)
			}
			runtime.GC()
			sums <- len(table) + descend(500)
		}()
	}
	total := before + inside + after
	for worker := 0; worker < 8; worker++ {
		total += <-sums
	}
	fmt.Println(total, exec.Command("/bin/true").Run())
}
