// Streams through a blocking pipe and through the poller, timers, panics and garbage.
package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const block, shifts, wait = 300000, 251, 3 * time.Millisecond

var pattern = make([]byte, block+shifts)
var oddities atomic.Int64

func must(holds bool, what ...any) {
	if !holds {
		fmt.Fprintln(os.Stderr, what...)
		os.Exit(99)
	}
}

func noteOddity(what ...any) {
	fmt.Fprintln(os.Stderr, what...)
	oddities.Add(1)
}

func blockOf(lap int64) []byte { return pattern[lap%shifts:][:block] }

// The runtime's own preemption signal would cut a call short natively too.
func undisturbed(call func()) {
	const sigBlock, sigUnblock = 0, 1
	set := uint64(1) << (syscall.SIGURG - 1)
	runtime.LockOSThread()
	syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, sigBlock, uintptr(unsafe.Pointer(&set)), 0, 8, 0, 0)
	call()
	syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, sigUnblock, uintptr(unsafe.Pointer(&set)), 0, 8, 0, 0)
	runtime.UnlockOSThread()
}

// The call has many buffers, and is made on a goroutine's small stack.
func writeBlock(descriptor int, rest []byte) {
	for len(rest) > 0 {
		var parts []syscall.Iovec
		for at := 0; at < len(rest); at += 1000 {
			parts = append(parts, syscall.Iovec{Base: &rest[at], Len: 1000})
		}
		parts[len(parts)-1].SetLen((len(rest)-1)%1000 + 1)
		undisturbed(func() {
			size, _, err := syscall.Syscall(syscall.SYS_WRITEV, uintptr(descriptor),
				uintptr(unsafe.Pointer(&parts[0])), uintptr(len(parts)))
			must(err == 0 || err == syscall.EINTR, "writev:", err)
			if int(size) != len(rest) {
				noteOddity("writev gave", int(size), err)
			}
			if err == 0 {
				rest = rest[size:]
			}
		})
	}
}

func readSlowly(source io.Reader) func(int64) {
	buffer := make([]byte, block)
	return func(lap int64) {
		for at := 0; at < block; at += block / 2 {
			_, err := io.ReadFull(source, buffer[at:at+block/2])
			must(err == nil, "read:", err)
			time.Sleep(wait / 2)
		}
		must(bytes.Equal(buffer, blockOf(lap)), "wrong data")
	}
}

func timeOut(int64) {
	start := time.Now()
	limited, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	<-limited.Done()
	must(time.Since(start) >= wait, "early timeout")
}

type node struct {
	next  *node
	value int64
}

func descend(list *node, depth int64) {
	if depth == 0 {
		panic(list)
	}
	descend(&node{list, depth}, depth-1)
}

func collectGarbage(lap int64) {
	defer func() {
		list, sum := recover().(*node), int64(0)
		if lap%16 == 0 {
			runtime.GC()
		}
		for ; list != nil; list = list.next {
			sum += list.value
		}
		must(sum == 5050, "wrong sum", sum)
		time.Sleep(wait)
	}()
	descend(nil, 100)
}

func connection(descriptor int) net.Conn {
	file := os.NewFile(uintptr(descriptor), "socket")
	defer file.Close()
	made, err := net.FileConn(file)
	must(err == nil, err)
	return made
}

func main() {
	rand.Read(pattern)
	var piped [2]int
	paired, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(err == nil && syscall.Pipe(piped[:]) == nil, "no channels")
	sender := connection(paired[1])
	workers := []func(int64){
		func(lap int64) { writeBlock(piped[1], blockOf(lap)) },
		readSlowly(os.NewFile(uintptr(piped[0]), "pipe")),
		func(lap int64) {
			_, err := sender.Write(blockOf(lap))
			must(err == nil, "write:", err)
		},
		readSlowly(connection(paired[0])),
		timeOut,
		collectGarbage,
	}
	laps := make([]atomic.Int64, len(workers))
	for i := range workers {
		go func(work func(int64), count *atomic.Int64) {
			for ; ; count.Add(1) {
				work(count.Load())
			}
		}(workers[i], &laps[i])
	}
	for lines, more := bufio.NewScanner(os.Stdin), true; more; more = lines.Scan() {
		goals := make([]int64, len(laps))
		for i := range laps {
			goals[i] = laps[i].Load() + 2
		}
		for i := range laps {
			for laps[i].Load() < goals[i] {
				time.Sleep(time.Millisecond)
			}
		}
		fmt.Println("alive", oddities.Load())
	}
}
