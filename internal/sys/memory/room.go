package memory

import (
	"io/fs"
	"math"
	"path"
	"runtime/metrics"
	"strconv"
	"strings"
)

// bounds are the limits on the process, in bytes.
type bounds struct {
	// limit is the lowest of the limits, and left the least that is left under any.
	limit, left int64
	// machine is all the memory that the machine has.
	machine int64
}

// within returns the bounds under one more limit, of which used bytes are taken.
func (b bounds) within(limit, used int64) bounds {
	return bounds{min(b.limit, limit), min(b.left, limit-used), b.machine}
}

// unlimited stands for no limit. It is small enough that sums of a few do not overflow.
const unlimited = math.MaxInt64 / 8

// readBounds reads Linux's files under system, and finds no limit where they are missing.
func readBounds(system fs.FS) bounds { return withinCgroups(system, machineBounds(system)) }

// goHeap is the bytes that Go has mapped for objects. It never unmaps them.
type goHeap struct{ used, idle int64 }

func measureHeap() goHeap {
	const class = "/memory/classes/heap/"
	samples := []metrics.Sample{{Name: class + "objects:bytes"}, {Name: class + "free:bytes"}, {Name: class + "released:bytes"}}
	metrics.Read(samples)
	return goHeap{int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64() + samples[2].Value.Uint64())}
}

func machineBounds(system fs.FS) bounds {
	info := readFile(system, "proc/meminfo")
	b := bounds{unlimited, unlimited, unlimited}
	if available, ok := info.number("MemAvailable:"); ok {
		b.machine = info.sum("MemTotal:") << 10
		b.limit, b.left = info.sum("MemTotal:", "SwapTotal:")<<10, (available+info.sum("SwapFree:"))<<10
	}
	const neverOvercommit = 2
	if mode, _ := readFile(system, "proc/sys/vm/overcommit_memory").number(""); mode == neverOvercommit {
		b = b.within(info.sum("CommitLimit:")<<10, info.sum("Committed_AS:")<<10)
	}
	return b
}

// cgroupVersions says where each version of cgroups keeps its accounts. The usage includes caches, which the kernel
// drops before it kills anything. Shared memory and tmpfs are not among those.
var cgroupVersions = map[string]struct {
	mount, limit, usage string
	caches              []string
}{
	"":       {"sys/fs/cgroup", "memory.max", "memory.current", []string{"active_file ", "inactive_file ", "slab_reclaimable "}},
	"memory": {"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", []string{"total_active_file ", "total_inactive_file "}},
}

// withinCgroups adds the limits of the process's cgroup and of all its ancestors. In a container, only the one at the
// root of the mount may be visible.
func withinCgroups(system fs.FS, b bounds) bounds {
	for line := range strings.Lines(string(readFile(system, "proc/self/cgroup"))) {
		_, membership, _ := strings.Cut(strings.TrimSpace(line), ":")
		controller, group, _ := strings.Cut(membership, ":")
		files, ok := cgroupVersions[controller]
		if !ok {
			continue
		}
		for dir := path.Join(files.mount, group); strings.HasPrefix(dir, files.mount); dir = path.Dir(dir) {
			if limit, ok := readFile(system, path.Join(dir, files.limit)).number(""); ok && limit < unlimited {
				usage := readFile(system, path.Join(dir, files.usage)).sum("")
				caches := readFile(system, path.Join(dir, "memory.stat")).sum(files.caches...)
				b = b.within(limit, max(usage-caches, 0))
			}
		}
	}
	return b
}

// addressRoom returns the most that one allocation may take under ulimit -v and -d. Go's idle heap may be fragmented,
// and C cannot use it, so an allocation must fit in addresses that are not mapped yet. Go never unmaps its heap, so the
// heap is also kept to two thirds of the addresses available to it.
func addressRoom(system fs.FS, heap goHeap) int64 {
	// Go reserves addresses 64 MiB at a time, aligned, and so does each of malloc's arenas.
	const rounding = 192 << 20
	limits, status := readFile(system, "proc/self/limits"), readFile(system, "proc/self/status")
	most := int64(unlimited)
	for limitName, usageName := range map[string]string{"Max address space": "VmSize:", "Max data size": "VmData:"} {
		if limit, ok := limits.number(limitName); ok {
			usage, _ := status.number(usageName)
			unmapped := limit - usage<<10 - rounding
			most = min(most, unmapped/2, (unmapped+heap.idle+heap.used)/3*2-heap.used)
		}
	}
	return most
}

// accounts is a file with a label and a number on each line.
type accounts string

// readFile returns nothing for a file that cannot be read.
func readFile(system fs.FS, name string) accounts {
	data, _ := fs.ReadFile(system, name)
	return accounts(data)
}

// number returns the number after a label, unless the label is missing or a word such as "unlimited" follows it.
func (a accounts) number(label string) (int64, bool) {
	for line := range strings.Lines(string(a)) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			n, err := strconv.ParseInt(word, 10, 64)
			return n, err == nil
		}
	}
	return 0, false
}

// ownPages reads /proc/self/statm, whose second and third numbers are the resident pages and those of them in files.
func ownPages(statm string) int64 {
	_, resident, _ := strings.Cut(statm, " ")
	_, files, _ := strings.Cut(resident, " ")
	return accounts(resident).sum("") - accounts(files).sum("")
}

// sum adds up the numbers after labels, of which any may be missing.
func (a accounts) sum(labels ...string) (total int64) {
	for _, label := range labels {
		n, _ := a.number(label)
		total += n
	}
	return total
}
