package provide

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/source/foreign"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// installedPackages returns the function for plan.Offers.Installed. That caches its results.
func (c *call) installedPackages() func(undeclared bool) []*plan.Package {
	byName := map[string]*plan.Package{}
	list := func(undeclared bool) func() []*plan.Package {
		return sync.OnceValue(func() (offers []*plan.Package) {
			for _, pkg := range c.tf.Build().Packages(undeclared) {
				if byName[pkg.Name] == nil {
					byName[pkg.Name] = c.offerPackage(pkg)
				}
				offers = append(offers, byName[pkg.Name])
			}
			return offers
		})
	}
	lists := map[bool]func() []*plan.Package{false: list(false), true: list(true)}
	return func(undeclared bool) []*plan.Package { return lists[undeclared]() }
}

func (c *call) offerPackage(pkg locate.Package) *plan.Package {
	answers := map[string]bool{}
	offer := &plan.Package{
		Name: pkg.Name, Version: pkg.Version, InPython: pkg.Info != "",
		MayHave: func(ops []string) bool {
			question := strings.Join(ops, " ")
			if _, answered := answers[question]; !answered {
				answers[question] = foreign.MayHave(c.ctx, pkg.Path(), ops)
			}
			return answers[question]
		},
	}
	c.places[offer] = foreign.Place{Path: pkg.Path(), Package: pkg.Name}
	return offer
}

// surveyPackages reads and tries the libraries of the packages that a plan has asked about.
func (c *call) surveyPackages(packages []*plan.Package) {
	for _, pkg := range packages {
		pkg.Libraries, pkg.Surveyed = c.foreign.Survey(c.ctx, []foreign.Place{c.places[pkg]}), true
	}
}

func (c *call) surveySetup() plan.Setup {
	build := c.tf.Build()
	setup := plan.Setup{
		Places: slices.Concat(c.Libraries, build.PackageFolders()), Unshadow: locate.Unshadow(),
		Linked: c.tf.Source == capi.Linked, Condas: build.IsCondas(),
	}
	// A remedy is run with the opbridge command, which will not find a runtime that is bundled with this program.
	found, _ := locate.Runtimes()
	found = slices.DeleteFunc(found, func(r locate.Installation) bool { return r.Source == locate.FromBundle })
	if len(found) == 0 || locate.BuildID(found[0].Library) != locate.BuildID(build.Library) {
		setup.Select = filepath.Dir(build.Library)
	}
	return setup
}
