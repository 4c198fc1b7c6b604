package plan

import "slices"

const oursServe = "opbridge's own ops serve in its place."

// noteStandIns corrects the remedy of each refused library whose ops are all provided by us, since nothing then needs mending.
func (p *planner) noteStandIns() {
	if len(p.Problems) > 0 || len(p.Missing) > 0 {
		return
	}
	for _, r := range p.refused {
		switch {
		case slices.Contains(p.Failures, r.Warning) || !p.servesAllOf(r.origin):
		case !r.isMisfit():
			r.Remedy = oursServe + " To use the library instead: " + r.Remedy
		case r.pkg == nil:
			r.Remedy = "Leave it out: " + oursServe
		default:
			r.Remedy = oursServe + " Unless another model needs it, run `opbridge uninstall " + r.pkg.Name + "`."
		}
	}
}

// servesAllOf reports whether some of a package's ops are needed, and we provide each of those.
func (p *planner) servesAllOf(pkg string) bool {
	needed := slices.DeleteFunc(sortedKeys(p.wanted), func(name string) bool { return !IsFrom(p.offers.Ops[name], pkg) })
	return len(needed) > 0 && !slices.ContainsFunc(needed, func(name string) bool { return p.world.isOthers(name) || !p.isProvided(name) })
}

// hasOpsOf reports whether we have any op of a package's, for this model or for others.
func (p *planner) hasOpsOf(pkg string) bool {
	for _, op := range p.catalog {
		if IsFrom(op, pkg) {
			return true
		}
	}
	return false
}
