package metrics

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// maxHandles is the same for every process.
const maxHandles = 1 << 24

var (
	kernel32       = windows.NewLazySystemDLL("kernel32.dll")
	getMemoryInfo  = kernel32.NewProc("K32GetProcessMemoryInfo")
	getHandleCount = kernel32.NewProc("GetProcessHandleCount")
)

// memoryCounters is PROCESS_MEMORY_COUNTERS_EX.
type memoryCounters struct {
	_             [2]uint32
	_, workingSet uintptr
	_             [6]uintptr
	private       uintptr
}

func (s *Scrape) addProcess() {
	process := windows.CurrentProcess()
	var created, exited, kernel, user windows.Filetime
	if windows.GetProcessTimes(process, &created, &exited, &kernel, &user) == nil {
		s.addValue(startTime, float64(created.Nanoseconds()/1e9))
		s.addValue(cpuSeconds, (asDuration(kernel) + asDuration(user)).Seconds())
	}
	var memory memoryCounters
	if ok, _, _ := getMemoryInfo.Call(uintptr(process), uintptr(unsafe.Pointer(&memory)), unsafe.Sizeof(memory)); ok != 0 {
		s.addValue(residentMemory, float64(memory.workingSet))
		s.addValue(virtualMemory, float64(memory.private))
	}
	var handles uint32
	if ok, _, _ := getHandleCount.Call(uintptr(process), uintptr(unsafe.Pointer(&handles))); ok != 0 {
		s.addValue(openFiles, float64(handles))
	}
	s.addValue(maxFiles, maxHandles)
}

// asDuration is for a length of time, where Nanoseconds would subtract an epoch.
func asDuration(t windows.Filetime) time.Duration {
	return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100
}
