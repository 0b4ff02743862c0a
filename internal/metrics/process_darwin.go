package metrics

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// addProcess leaves out the sizes of memory, which take cgo to read.
func (s *Scrape) addProcess() {
	if info, err := unix.SysctlKinfoProc("kern.proc.pid", os.Getpid()); err == nil {
		s.addValue(startTime, float64(info.Proc.P_starttime.Sec))
	}
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil {
		s.addValue(cpuSeconds, time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		s.addValue(maxFiles, float64(limit.Cur))
	}
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) == nil {
		s.addValue(maxVirtualMemory, float64(limit.Cur))
	}
	if count, err := countOpenFiles(); err == nil {
		s.addValue(openFiles, float64(count))
	}
}

func countOpenFiles() (int, error) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0, err
	}
	defer func() { _ = dir.Close() }()
	names, err := dir.Readdirnames(0) // os.ReadDir would stat them, which fails for some kinds
	return len(names) - 1, err        // one is dir itself
}
