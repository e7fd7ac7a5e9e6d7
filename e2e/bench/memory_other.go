//go:build !unix

package main

import "os"

// peakMemory isn't measured here.
func peakMemory(*os.ProcessState) int64 { return 0 }
