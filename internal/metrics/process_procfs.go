//go:build !darwin && !windows

package metrics

import (
	"os"

	"github.com/prometheus/procfs"
)

func (s *Scrape) addProcess() {
	process, err := procfs.NewProc(os.Getpid())
	if err != nil {
		return
	}
	if stat, err := process.Stat(); err == nil {
		s.addValue(cpuSeconds, stat.CPUTime())
		s.addValue(residentMemory, float64(stat.ResidentMemory()))
		s.addValue(virtualMemory, float64(stat.VirtualMemory()))
		if started, err := stat.StartTime(); err == nil {
			s.addValue(startTime, started)
		}
	}
	if count, err := process.FileDescriptorsLen(); err == nil {
		s.addValue(openFiles, float64(count))
	}
	if limits, err := process.Limits(); err == nil {
		s.addValue(maxFiles, float64(limits.OpenFiles))
		s.addValue(maxVirtualMemory, float64(limits.AddressSpace))
	}
	if network, err := process.Netstat(); err == nil {
		s.addValue(receivedBytes, orZero(network.InOctets))
		s.addValue(sentBytes, orZero(network.OutOctets))
	}
}

func orZero(value *float64) float64 {
	if value == nil {
		return 0
	}
	return *value
}
