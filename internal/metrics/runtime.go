package metrics

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	dto "github.com/prometheus/client_model/go"
)

const (
	classes      = "/memory/classes/"
	heapObjects  = classes + "heap/objects:bytes"
	heapUnused   = classes + "heap/unused:bytes"
	heapFree     = classes + "heap/free:bytes"
	heapReleased = classes + "heap/released:bytes"
	heapStacks   = classes + "heap/stacks:bytes"
	spansInUse   = classes + "metadata/mspan/inuse:bytes"
	cachesInUse  = classes + "metadata/mcache/inuse:bytes"
	tinyAllocs   = "/gc/heap/tiny/allocs:objects"
)

// runtimeMetrics are sums of the runtime's own, which unlike runtime.MemStats are read
// without stopping the world. The names are client_golang's, which dashboards expect.
var runtimeMetrics = []struct {
	descriptor
	terms []string
}{
	{gauge("go_gc_gogc_percent", "Heap growth that starts a collection, as set by GOGC."), []string{"/gc/gogc:percent"}},
	{gauge("go_gc_gomemlimit_bytes", "The runtime's memory limit, as set by GOMEMLIMIT."), []string{"/gc/gomemlimit:bytes"}},
	{gauge("go_sched_gomaxprocs_threads", "Threads that can run Go code at once, as set by GOMAXPROCS."), []string{"/sched/gomaxprocs:threads"}},
	{counter("go_memstats_alloc_bytes_total", "Bytes ever allocated on the heap."), []string{"/gc/heap/allocs:bytes"}},
	{counter("go_memstats_mallocs_total", "Objects ever allocated on the heap."), []string{"/gc/heap/allocs:objects", tinyAllocs}},
	{counter("go_memstats_frees_total", "Heap objects ever freed."), []string{"/gc/heap/frees:objects", tinyAllocs}},
	{gauge("go_memstats_heap_objects", "Heap objects not yet freed."), []string{"/gc/heap/objects:objects"}},
	{gauge("go_memstats_next_gc_bytes", "Heap size that the next collection aims to end at."), []string{"/gc/heap/goal:bytes"}},
	{gauge("go_memstats_alloc_bytes", "Bytes of heap objects not yet freed."), []string{heapObjects}},
	{gauge("go_memstats_heap_alloc_bytes", "The same as go_memstats_alloc_bytes."), []string{heapObjects}},
	{gauge("go_memstats_heap_inuse_bytes", "Bytes of heap spans that hold objects."), []string{heapObjects, heapUnused}},
	{gauge("go_memstats_heap_idle_bytes", "Bytes of heap spans that hold none."), []string{heapFree, heapReleased}},
	{gauge("go_memstats_heap_released_bytes", "Heap bytes returned to the system."), []string{heapReleased}},
	{gauge("go_memstats_heap_sys_bytes", "Bytes obtained for the heap."), []string{heapObjects, heapUnused, heapFree, heapReleased}},
	{gauge("go_memstats_stack_inuse_bytes", "Bytes of stacks that the runtime allocated."), []string{heapStacks}},
	{gauge("go_memstats_stack_sys_bytes", "Bytes of all stacks."), []string{heapStacks, classes + "os-stacks:bytes"}},
	{gauge("go_memstats_mspan_inuse_bytes", "Bytes of mspan structures in use."), []string{spansInUse}},
	{gauge("go_memstats_mspan_sys_bytes", "Bytes obtained for mspan structures."), []string{spansInUse, classes + "metadata/mspan/free:bytes"}},
	{gauge("go_memstats_mcache_inuse_bytes", "Bytes of mcache structures in use."), []string{cachesInUse}},
	{gauge("go_memstats_mcache_sys_bytes", "Bytes obtained for mcache structures."), []string{cachesInUse, classes + "metadata/mcache/free:bytes"}},
	{gauge("go_memstats_buck_hash_sys_bytes", "Bytes of the profiler's hash table."), []string{classes + "profiling/buckets:bytes"}},
	{gauge("go_memstats_gc_sys_bytes", "Bytes of the collector's metadata."), []string{classes + "metadata/other:bytes"}},
	{gauge("go_memstats_other_sys_bytes", "Bytes of the runtime's other allocations."), []string{classes + "other:bytes"}},
	{gauge("go_memstats_sys_bytes", "Bytes obtained from the system in all."), []string{classes + "total:bytes"}},
}

func (s *Scrape) addRuntime() {
	threads, _ := runtime.ThreadCreateProfile(nil)
	s.addValue(gauge("go_threads", "Threads created."), float64(threads))
	s.addValue(gauge("go_goroutines", "Goroutines that exist."), float64(runtime.NumGoroutine()))
	s.addValue(gauge("go_info", "Always 1; the label has Go's version."), 1, Label{"version", runtime.Version()})
	s.addRuntimeSums()
	s.addCollections()
}

func (s *Scrape) addRuntimeSums() {
	var samples []metrics.Sample
	for _, m := range runtimeMetrics {
		for _, term := range m.terms {
			samples = append(samples, metrics.Sample{Name: term})
		}
	}
	metrics.Read(samples) // in one call, so that the sums agree with each other
	for _, m := range runtimeMetrics {
		var sum uint64
		for _, sample := range samples[:len(m.terms)] {
			if sample.Value.Kind() == metrics.KindUint64 { // a later Go may drop a metric
				sum += sample.Value.Uint64()
			}
		}
		samples = samples[len(m.terms):]
		s.addValue(m.descriptor, float64(sum))
	}
}

func (s *Scrape) addCollections() {
	const quarters = 4
	stats := debug.GCStats{PauseQuantiles: make([]time.Duration, quarters+1)}
	debug.ReadGCStats(&stats)
	pauses := &dto.Summary{SampleCount: new(uint64(stats.NumGC)), SampleSum: new(stats.PauseTotal.Seconds())}
	for i, pause := range stats.PauseQuantiles {
		pauses.Quantile = append(pauses.Quantile, &dto.Quantile{Quantile: new(float64(i) / quarters), Value: new(pause.Seconds())})
	}
	s.add(descriptor{"go_gc_duration_seconds", "How long collections stopped the world.", dto.MetricType_SUMMARY}, &dto.Metric{Summary: pauses})
	s.addValue(gauge("go_memstats_last_gc_time_seconds", "Unix time of the last collection."), float64(stats.LastGC.UnixNano())/1e9)
}
