package memory

// A reading is the state of the process's memory at one moment. Its methods hold all the rules for what may be
// allocated.
type reading struct {
	bounds
	// own is what the process holds, less the files that it has mapped.
	own int64
}

// margin is what no allocation may use. It is for what goes unmeasured: stacks, code, and small objects.
func (r reading) margin() int64 { return min(r.limit/32, 256<<20) }

// reserve is what an allocation must leave free. A large one must leave more, so that small calls go on beside it.
func (r reading) reserve(bytes int64) int64 { return r.margin() + min(4*bytes, r.margin()) }

// shortfall is how many more bytes must be free to allocate bytes, and still leave both spare and the reserve. The
// allocation fits if that is not positive.
func (r reading) shortfall(bytes, spare int64) int64 {
	return bytes + max(spare, r.reserve(bytes)) - r.left
}

// credit is how much C may allocate before the next reading. Linux does not count those blocks until they are written,
// which may be much later. So the credit is a small share of what is left, and no more than the reserve that a large
// allocation leaves.
func (r reading) credit() int64 { return min(max(r.left-r.margin(), 0)/8, 2*r.margin()) }

// large is the least amount of memory whose use or release by one call makes a difference to the others.
func (r reading) large() int64 { return min(r.limit, r.machine) / 16 }

// cache is how much one cache may hold. It is a share of what is left, so it falls as the caches fill.
func (r reading) cache() int64 { return max(r.left, 0) / 8 }

// mayPool says whether oneDNN's memory pool may grow, which is unsafe near either of two limits. Each time the pool
// doubles, it allocates a thirtieth of its size for bookkeeping, which no promise covers. And at the pool's own limit,
// the machine's memory, it blocks every allocation for 10 s.
func (r reading) mayPool() bool { return r.left > r.limit/8 && r.own < r.machine/4*3 }

// poolProbe is how much may be allocated from that pool to find its idle blocks, without reaching the pool's limit.
func (r reading) poolProbe() int64 { return min(r.limit, r.machine) / 8 }
