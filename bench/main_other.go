//go:build !linux

package main

import "log"

func main() {
	log.Fatal("the benchmark needs Linux, to pin processes to cores and read their CPU time")
}
