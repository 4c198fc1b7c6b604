// Command bench times whole models and the ops through Session.Run, and prints Markdown tables.
// Run it with `make bench`; README.md has the method.
//
// In the table of ops, the columns from "Threads off" to "Fallback" are times as multiples of native's.
// Addons 0.23.0 is compared with our kernel on its own TensorFlow, 2.15; Addons 0.11.2,
// for the activations, runs on TensorFlow 2.3. To add an op, add a case to cases_*.go.
// To add a model, export it in models.py and list it in models.go.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// extras are measurements other than of an op. Each returns a line to print under the table, and
// can time its alternatives with bench.interleave.
var extras = map[string]func(*bench) (string, error){}

func main() {
	log.SetFlags(0)
	isWorker := flag.Bool("worker", false, "serve the main process, with the op libraries that follow")
	modelEngine := flag.String("engine", "", "serve the main process, with the model that follows")
	pattern := flag.String("run", "", "measure only the cases that match this regular expression")
	rounds := flag.Int("rounds", 31, "the most timings to take the median of")
	data := flag.String("data", "", "also write every figure to this CSV file")
	flag.Parse()

	var err error
	switch {
	case *isWorker:
		err = serve(flag.Args())
	case *modelEngine != "":
		err = serveModel(engine(*modelEngine), flag.Arg(0))
	default:
		err = run(*pattern, max(*rounds, 1), *data)
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(pattern string, rounds int, data string) error {
	chosen, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	rt, err := capi.Open()
	if err != nil {
		return err
	}
	// The workers end when this process does, and their input closes.
	b := &bench{builder: builder{rt: rt}, rounds: rounds, processes: map[host]*process{}}
	if os.Getenv("BENCH_LINKED") != "" {
		return b.compareLinked(chosen)
	}

	fmt.Printf("%s\n\n", nativeHost.runtime())
	if err := b.printModels(chosen); err != nil {
		return err
	}
	if err := b.printOps(chosen); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(extras)) {
		if chosen.MatchString(name) {
			line, err := extras[name](b)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Printf("\n%s: %s\n", name, line)
		}
	}
	if data == "" {
		return nil
	}
	return writeRecords(data, b.records)
}

// printOps prints the table of single ops.
func (b *bench) printOps(chosen *regexp.Regexp) error {
	heading := "| Case | Native, µs | Native ÷ Neg | Threads off | Stock ops | Without oneDNN | XLA | Addons | Fallback | Fallback's overhead, µs |\n" +
		"|---" + strings.Repeat("|--:", 9) + "|\n"
	var logSum, compared float64
	for _, c := range cases {
		if !chosen.MatchString(c.name) {
			continue
		}
		fmt.Print(heading)
		heading = ""
		t, err := b.measure(c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		for _, v := range c.variants() {
			if t[v] > 0 {
				b.records = append(b.records, record{name: c.name, variant: variantNames[v], runtime: v.host.runtime(), time: t[v]})
			}
		}
		addons, ours := t[addonsOf[c.addons]], t[native]
		if c.addons == addons023 {
			ours = t[native215]
			logSum, compared = logSum+math.Log(float64(addons)/float64(ours)), compared+1
		}
		overhead := ""
		if slices.Contains(c.variants(), bare) {
			added, err := b.overhead()
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			overhead = microseconds(added)
			b.note(c.name, "fallback less its composition", added)
		}
		fmt.Println("|", strings.Join([]string{
			c.name, microseconds(t[native]), ratio(t[native], t[neg]), ratio(t[oneThread], t[native]),
			ratio(t[stock], t[native]), ratio(t[unfused], t[native]), ratio(t[xla], t[native]),
			ratio(addons, ours), ratio(t[fallback], t[native]), overhead,
		}, " | "), "|")
	}
	if compared > 0 {
		fmt.Printf("\nAddons %s against native, geometric mean of %g cases: %.2f\n",
			addons023, compared, math.Exp(logSum/compared))
	}
	return nil
}

func microseconds(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1e6) }

func ratio(a, b time.Duration) string {
	if a == 0 || b == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", float64(a)/float64(b))
}
