package memory

// A reading is the state of the process's memory at one moment. Its methods are the whole policy.
type reading struct {
	bounds
	// own is what the process holds, less the files that it has mapped.
	own int64
}

// margin is what no allocation may use. It is for what goes unmeasured: stacks, code, and small objects.
func (r reading) margin() int64 { return min(r.limit/32, 256<<20) }

// reserve is what an allocation must leave free. A large one must leave more, so that small calls go on beside it.
func (r reading) reserve(bytes int64) int64 { return r.margin() + min(4*bytes, r.margin()) }

// shortfall is how much more must be free for an allocation that wants so much to spare. It fits if that is not positive.
func (r reading) shortfall(bytes, spare int64) int64 {
	return bytes + max(spare, r.reserve(bytes)) - r.left
}

// credit is how much may be allocated before the next reading. Those blocks may stay unwritten, and so unseen, for a
// while. So it is a small share of what is left, and within the reserve of a large allocation.
func (r reading) credit() int64 { return min(max(r.left-r.margin(), 0)/8, 2*r.margin()) }

// large is the size from which an amount of memory matters to the other calls.
func (r reading) large() int64 { return min(r.limit, r.machine) / 16 }

// cache is how much one cache may hold. It is a share of what is left, so it falls as the caches fill.
func (r reading) cache() int64 { return max(r.left, 0) / 8 }

// mayPool says whether oneDNN's pool may grow. When it doubles, it takes a thirtieth of its size for its own accounts, which
// nobody has promised. And at its own limit, which is the machine's memory, it blocks every allocation for 10 s.
func (r reading) mayPool() bool { return r.left > r.limit/8 && r.own < r.machine/4*3 }

// poolProbe is how much of that pool may be taken on trial, in the search for idle blocks, without reaching its limit.
func (r reading) poolProbe() int64 { return min(r.limit, r.machine) / 8 }
