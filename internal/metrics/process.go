package metrics

// Each system's addProcess reports those of these that it can read.
var (
	cpuSeconds       = counter("process_cpu_seconds_total", "User and system CPU time spent.")
	startTime        = gauge("process_start_time_seconds", "Unix time at which the process started.")
	openFiles        = gauge("process_open_fds", "Open file descriptors.")
	maxFiles         = gauge("process_max_fds", "The bound on open file descriptors.")
	residentMemory   = gauge("process_resident_memory_bytes", "Size of resident memory.")
	virtualMemory    = gauge("process_virtual_memory_bytes", "Size of virtual memory.")
	maxVirtualMemory = gauge("process_virtual_memory_max_bytes", "The bound on virtual memory.")
	receivedBytes    = counter("process_network_receive_bytes_total", "Bytes received in the process's network namespace.")
	sentBytes        = counter("process_network_transmit_bytes_total", "Bytes sent in the process's network namespace.")
)
