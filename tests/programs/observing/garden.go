// Usage: garden busy|long|idle|garbage|library
package main

import (
	"os"
	"regexp"
	"sync"
	"time"
)

var kept [100000][]byte

//go:noinline
func dig(rounds int) (state uint64) {
	for i := 0; i < rounds; i++ {
		state = state*6364136223846793005 + 1
	}
	return
}

//go:noinline
func weed() {
	regexp.MustCompile(`^[a-z]{2,40}-[0-9]{2,40}$`)
}

func digTogether(rounds int) {
	var diggers sync.WaitGroup
	for i := 0; i < 3; i++ {
		diggers.Add(1)
		go func() {
			dig(rounds)
			diggers.Done()
		}()
	}
	diggers.Wait()
}

func main() {
	switch os.Args[1] {
	case "busy":
		digTogether(100000000)
	case "long":
		digTogether(300000000)
	case "idle":
		for i := 0; i < 10; i++ {
			time.Sleep(50 * time.Millisecond)
		}
	case "library":
		for i := 0; i < 20000; i++ {
			weed()
		}
	case "garbage":
		for i := 0; i < 2000000; i++ {
			kept[i*7919%len(kept)] = make([]byte, 100)
		}
	}
}
