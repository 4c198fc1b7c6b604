package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
)

// Package is an installed package.
type Package struct {
	// Version is "" if it is not known.
	Name, Version string
	// InPython says that it is in the runtime's Python environment, and was not installed for opbridge.
	InPython bool
	// MayHave guesses quickly, from its files, whether it has any of some ops.
	MayHave func(ops []string) bool
	// Surveyed says that Libraries is set. A survey starts a child process, which a plan may not do, so it asks in Plan.Survey.
	Surveyed  bool
	Libraries []*Library
}

// considered is a package that the plan has looked into.
type considered struct {
	*Package
	// usable says that not all of its libraries are refused.
	usable   bool
	refusals []*abi.Warning
}

// chooseInstalledLibraries looks in the installed packages for the ops that neither the runtime nor a given library has. A
// package takes precedence over our own ops. Packages that have none of those ops are not opened.
func (p *planner) chooseInstalledLibraries() {
	open := slices.DeleteFunc(sortedKeys(p.wanted), p.world.isOthers)
	if !p.policy.Foreign || len(open) == 0 {
		return
	}
	known := abi.KnownPackages()
	for _, pkg := range p.offers.Installed(false) {
		if p.isOriginOfAny(pkg.Name, open) || !slices.Contains(known, pkg.Name) && pkg.MayHave(open) {
			p.considerPackage(pkg, open)
		}
	}
	if len(p.Survey) > 0 {
		return // which ops are still lacking depends on those surveys
	}
	// For ops of no known origin, look in more packages: the matrix may be incomplete, and a library may build a name as it loads.
	strangers := slices.DeleteFunc(p.lacking(), func(op string) bool { return abi.OriginOf(op) != abi.Origin{} })
	if len(strangers) > 0 {
		for _, pkg := range p.offers.Installed(true) {
			if p.findConsidered(pkg.Name) == nil && (!slices.Contains(known, pkg.Name) || pkg.MayHave(strangers)) {
				p.considerPackage(pkg, open)
			}
		}
	}
	p.reportPackages(open)
}

// isOriginOfAny reports whether the matrix or the catalog says that a package has one of some ops.
func (p *planner) isOriginOfAny(pkg string, ops []string) bool {
	return slices.ContainsFunc(ops, func(name string) bool {
		op := p.offers.Ops[name]
		return IsFrom(op, pkg) || abi.OriginOf(name).Package == pkg || op == nil && isReleasedIn(name, pkg)
	})
}

// lacking names the needed ops that nothing provides so far. An op that is only in unreachable parts of a model is not needed.
func (p *planner) lacking() []string {
	return slices.DeleteFunc(sortedKeys(p.wanted), func(name string) bool {
		return p.offers.Ops[name] != nil || p.world.def(name) != nil || !p.isNeeded(name)
	})
}

func (p *planner) isNeeded(name string) bool {
	model := p.request.Model
	return model == nil || model.Ops[name] == 0 || slices.Contains(reachedOps(model.Needs), name)
}

func (p *planner) considerPackage(pkg *Package, open []string) {
	if !pkg.Surveyed {
		p.Survey = append(p.Survey, pkg)
		return
	}
	c := &considered{Package: pkg}
	for _, lib := range pkg.Libraries {
		// Skip a library that had no trial, if nothing is lacking and its package is not
		// known to have these ops: loading it is a needless risk.
		if lib.Files == nil && lib.Refusal == nil && len(p.lacking()) == 0 && !p.isOriginOfAny(pkg.Name, open) {
			continue
		}
		refusal := p.consider(lib, func(op string) bool { return slices.Contains(open, op) })
		if refusal != nil {
			c.refusals = append(c.refusals, refusal)
		}
		c.usable = c.usable || refusal == nil
	}
	p.considered = append(p.considered, c)
}

func (p *planner) findConsidered(name string) *considered {
	if i := slices.IndexFunc(p.considered, func(c *considered) bool { return c.Name == name }); i >= 0 {
		return p.considered[i]
	}
	return nil
}

// reportPackages reports the refusals that explain a missing op, or why ours are used. The user
// did not name these libraries, so other refusals are not reported.
func (p *planner) reportPackages(open []string) {
	lacking := p.lacking()
	for _, c := range p.considered {
		if len(c.refusals) == 0 {
			continue
		}
		explained := slices.DeleteFunc(slices.Clone(lacking), func(op string) bool {
			isOnlySource := !c.usable && p.isOriginOfAny(c.Name, []string{op})
			return !isOnlySource && !c.MayHave([]string{op})
		})
		// The user installed this package for opbridge, and should learn that our ops are used in its place.
		oursStandIn := !c.InPython && slices.ContainsFunc(open, func(name string) bool { return IsFrom(p.offers.Ops[name], c.Name) })
		if len(explained) == 0 && !oursStandIn {
			continue
		}
		for _, refusal := range c.refusals {
			reported := p.refuse(refusal, p.policy.Strict && len(explained) > 0)
			p.refused = append(p.refused, refusedSource{reported, c.Name, c.Package, explained})
		}
	}
}
