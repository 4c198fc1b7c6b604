package xlamodule

// walker visits every op of the program.
type walker struct {
	*tables
	functions map[string]*function
}

// place is where an op is: its function, how many ops enclose it, and how many of those are conditionals.
type place struct {
	function            *function
	depth, conditionals int
}

const (
	funcOp         = "vhlo.func_v1"
	callOp         = "vhlo.call_v1"
	customCallOp   = "vhlo.custom_call_v1"
	customCallOpV2 = "vhlo.custom_call_v2"
)

// symbols says which attribute holds the name that an op defines or calls. Older modules
// list attributes by name, and newer ones hold just their values, in order of name.
var symbols = map[string]struct {
	attribute string
	position  uint64
}{
	funcOp:         {"sym_name", 3},
	callOp:         {"callee", 0},
	customCallOp:   {"call_target_name", 2},
	customCallOpV2: {"call_target_name", 2},
}

// The parts that an op may have.
const (
	hasAttributes = 1 << iota
	hasResults
	hasOperands
	hasSuccessors
	hasRegions
	hasUseOrders
	hasProperties
)

func (w *walker) block(r *reader, here place) {
	if here.depth > maxDepth {
		r.fail("it is nested too deeply")
	}
	ops, hasArguments := r.flagged()
	if hasArguments {
		w.skipArguments(r)
	}
	for range r.times(ops) {
		w.op(r, here)
	}
}

// skipArguments skips the type and the place in the source of each of a block's arguments.
func (w *walker) skipArguments(r *reader) {
	count := r.number()
	for range r.times(count) {
		if _, hasPlace := r.flagged(); hasPlace || w.format < formatWithOptionalPlaces {
			r.number()
		}
	}
	if w.format >= formatWithUseOrders && r.byte() != 0 {
		skipUseOrders(r, count)
	}
}

// skipUseOrders skips the order in which some values are used.
func skipUseOrders(r *reader, values uint64) {
	orders := uint64(1)
	if values > 1 {
		orders = r.number()
	}
	for range r.times(orders) {
		if values > 1 {
			r.number() // which value
		}
		uses, _ := r.flagged()
		r.skipNumbers(uses)
	}
}

func (w *walker) op(r *reader, here place) {
	op, parts := at(r, w.opNames, r.number()), r.byte()
	r.number() // its place in the source
	switch name := w.symbol(r, op, parts); op {
	case funcOp:
		here.function = &function{}
		w.functions[name] = here.function
	case callOp:
		here.function.callees = append(here.function.callees, call{name, here.conditionals})
	case customCallOp, customCallOpV2:
		here.function.customCalls = append(here.function.customCalls, call{name, here.conditionals})
	case "vhlo.case_v1", "vhlo.if_v1":
		here.conditionals++
	}
	var results uint64
	if parts&hasResults != 0 {
		results = r.number()
		r.skipNumbers(results)
	}
	if parts&hasOperands != 0 {
		r.skipNumbers(r.number())
	}
	if parts&hasSuccessors != 0 {
		r.skipNumbers(r.number())
	}
	if parts&hasUseOrders != 0 {
		skipUseOrders(r, results)
	}
	if parts&hasRegions != 0 {
		w.regions(r, here)
	}
}

// symbol reads the attributes of an op that has the given parts. If the op is in symbols, it returns the name that the
// op defines or calls.
func (w *walker) symbol(r *reader, op string, parts byte) (name string) {
	symbol, hasSymbol := symbols[op]
	if parts&hasAttributes != 0 {
		if index := r.number(); hasSymbol {
			pairs := w.attribute(r, index)
			for range r.times(min(pairs.number(), maxAttributes)) {
				if key, value := pairs.number(), pairs.number(); w.stringAttribute(r, key) == symbol.attribute {
					name = w.stringAttribute(r, value)
				}
			}
		}
	}
	if parts&hasProperties != 0 {
		if index := r.number(); hasSymbol {
			values := &reader{data: at(r, w.properties, index), err: r.err}
			values.skipNumbers(symbol.position)
			name = w.stringAttribute(r, values.number())
		}
	}
	return name
}

func (w *walker) regions(r *reader, here place) {
	here.depth++
	count, isolated := r.flagged()
	if isolated && w.format >= formatWithRegionSections {
		_, section := r.section()
		r = &section
	}
	for range r.times(count) {
		blocks := r.number()
		if blocks > 0 {
			r.number() // the count of values
		}
		for range r.times(blocks) {
			w.block(r, here)
		}
	}
}
