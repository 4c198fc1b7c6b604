// Command bench times the ops through Session.Run, and prints a Markdown table. Run it with
// `make bench`; docs/performance.md explains the columns.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/internal/capi"
)

// extras are measurements other than of an op. Each returns a line to print under the table, and
// can time its alternatives with bench.interleave.
var extras = map[string]func(*bench) (string, error){}

func main() {
	log.SetFlags(0)
	isWorker := flag.Bool("worker", false, "serve the main process, with the op libraries that follow")
	pattern := flag.String("run", "", "measure only the cases that match this regular expression")
	rounds := flag.Int("rounds", 31, "the most timings to take the median of")
	flag.Parse()

	var err error
	if *isWorker {
		err = serve(flag.Args())
	} else {
		err = run(*pattern, max(*rounds, 1))
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(pattern string, rounds int) error {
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

	fmt.Printf("TensorFlow %s. From \"Threads off\" to \"Fallback\", times are multiples of native.\n\n", tf.Version())
	fmt.Println("| Case | Native, µs | Native ÷ Neg | Threads off | Stock ops | Without oneDNN | XLA | Addons | Fallback | Fallback's overhead, µs |")
	fmt.Println("|---" + strings.Repeat("|--:", 9) + "|")
	var logSum, compared float64
	for _, c := range cases {
		if !chosen.MatchString(c.name) {
			continue
		}
		t, err := b.measure(c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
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
	for _, name := range slices.Sorted(maps.Keys(extras)) {
		if chosen.MatchString(name) {
			line, err := extras[name](b)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Printf("\n%s: %s\n", name, line)
		}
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
