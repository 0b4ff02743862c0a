// Package cpu gives the one processor hint that Go has no syntax for.
package cpu
