package memory

import (
	"errors"
	"math"
	"runtime/debug"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const mib = 1 << 20

func files(texts map[string]string) fstest.MapFS {
	system := fstest.MapFS{}
	for file, text := range texts {
		system[file] = &fstest.MapFile{Data: []byte(text)}
	}
	return system
}

func TestBounds(t *testing.T) {
	const machine = "MemTotal: 4096 kB\nMemFree: 1 kB\nMemAvailable:  1024 kB\nCommitLimit: 2048 kB\nCommitted_AS: 2047 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  bounds
	}{
		"no files":    {want: bounds{unlimited, unlimited, unlimited}},
		"the machine": {want: bounds{4 * mib, mib, 4 * mib}, files: map[string]string{"proc/meminfo": machine}},
		"swap": {want: bounds{6 * mib, 2 * mib, 4 * mib}, files: map[string]string{
			"proc/meminfo": machine + "SwapTotal: 2048 kB\nSwapFree: 1024 kB\n",
		}},
		"no overcommit": {want: bounds{2 * mib, 1024, 4 * mib}, files: map[string]string{
			"proc/meminfo": machine, "proc/sys/vm/overcommit_memory": "2\n",
		}},
		"a parent cgroup, whose caches are free but whose shared memory is not": {want: bounds{1000, 710, 4 * mib}, files: map[string]string{
			"proc/meminfo":                     machine,
			"proc/self/cgroup":                 "0::/pod/app\n",
			"sys/fs/cgroup/pod/app/memory.max": "max\n",
			"sys/fs/cgroup/pod/memory.max":     "1000\n",
			"sys/fs/cgroup/pod/memory.current": "400\n",
			"sys/fs/cgroup/pod/memory.stat":    "file 157\nshmem 50\ninactive_file 100\nactive_file 7\nslab_reclaimable 3\n",
		}},
		"a crowded parent of a small cgroup": {want: bounds{500, 100, unlimited}, files: map[string]string{
			"proc/self/cgroup":                 "0::/app\n",
			"sys/fs/cgroup/app/memory.max":     "500\n",
			"sys/fs/cgroup/app/memory.current": "200\n",
			"sys/fs/cgroup/memory.max":         "1000\n",
			"sys/fs/cgroup/memory.current":     "900\n",
		}},
		"a container on cgroups version 1": {want: bounds{1000, 900, unlimited}, files: map[string]string{
			"proc/self/cgroup":                           "3:cpu,cpuacct:/docker/a\n2:memory:/docker/a\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "990\n",
			"sys/fs/cgroup/memory/memory.stat":           "active_file 1\ntotal_shmem 20\ntotal_inactive_file 90\ntotal_active_file 800\n",
		}},
		"no limit on cgroups version 1": {want: bounds{unlimited, unlimited, unlimited}, files: map[string]string{
			"proc/self/cgroup": "2:memory:/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		}},
	} {
		assert.Equal(t, c.want, readBounds(files(c.files)), name)
	}
}

func TestAddressRoom(t *testing.T) {
	for name, c := range map[string]struct {
		limits, status string
		heap           goHeap
		want           int64
	}{
		"no limits": {limits: "Max data size   unlimited   unlimited  bytes\n", want: unlimited},
		"ulimit -v": {limits: "Max address space   1073741824  unlimited  bytes\n", status: "VmSize:\t  524288 kB\n", want: 160 * mib},
		"ulimit -d, beside a large heap": {
			limits: "Max data size   1073741824  unlimited  bytes\n", status: "VmData:\t  524288 kB\n",
			heap: goHeap{used: 640 * mib, idle: 90 * mib}, want: 60 * mib,
		},
	} {
		assert.Equal(t, c.want, addressRoom(files(map[string]string{"proc/self/limits": c.limits, "proc/self/status": c.status}), c.heap), name)
	}
}

func TestOwnPagesLeaveOutFiles(t *testing.T) {
	assert.EqualValues(t, 70, ownPages("900 100 30 5 0 400 0\n"))
	assert.Zero(t, ownPages(""))
}

func TestGrowKeepsTheElements(t *testing.T) {
	for _, n := range []int{0, 1, small} {
		grown, err := Grow([]int32{1, 2}, n)
		require.NoError(t, err)
		assert.Equal(t, []int32{1, 2}, grown)
		assert.GreaterOrEqual(t, cap(grown), 2+n)
	}
}

func TestGrowRefusesMoreThanAResult(t *testing.T) {
	for _, n := range []int{MaxResult/8 - 1, math.MaxInt} {
		kept, err := Grow([]int64{1, 2}, n)
		require.ErrorIs(t, err, ErrTooLarge)
		assert.Equal(t, []int64{1, 2}, kept)
	}
}

func TestAdmitRefusesMoreThanTheMachineHas(t *testing.T) {
	require.ErrorIs(t, Admit(1<<50, func() { t.Error("it allocated") }), ErrExhausted)
}

func TestLargeAllocationsOverlap(t *testing.T) {
	inner := errors.New("it did not run")
	require.NoError(t, Admit(small, func() { inner = Admit(small, func() {}) }))
	require.NoError(t, inner)
}

func TestRoomIsPromisedOnlyOnce(t *testing.T) {
	debug.FreeOSMemory()
	SetLimit(resident() + 1000*mib)
	defer SetLimit(0)
	require.NoError(t, Admit(400*mib, func() {
		assert.ErrorIs(t, Admit(400*mib, func() { t.Error("it allocated") }), ErrExhausted)
	}))
	require.NoError(t, Admit(400*mib, func() {}))
}
