// Command speed times exported tokenizers on our kernels, on tensorflow-text's, and in
// Hugging Face's tokenizers, and prints a Markdown table. Run it from the
// repository's root:
//
//	go run ./tests/wheels/text/speed [-model t5_sentencepiece] [-rounds 5]
//
// Each contender has a process, and they take short turns, so that all meet the same noise.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	onlyModel = flag.String("model", "", "time only this folder of scripts/hugging-face.sh")
	rounds    = flag.Int("rounds", 15, "how many turns each contender gets for a figure")
	asWorker  = flag.String("worker", "", "serve as this contender")
)

// tokenizer is a model of scripts/hugging-face.sh.
type tokenizer struct {
	title, folder string
	// libraries are those of tensorflow-text that it needs.
	libraries []string
	// optimized has our kernels run what `opbridge optimize` makes of it.
	optimized bool
}

var bertLibraries = []string{"_normalize_ops", "_regex_split_ops", "_wordpiece_tokenizer"}

var tokenizers = []tokenizer{
	{"`BertTokenizer`", "minilm_bert", bertLibraries, false},
	{"`BertTokenizer`, optimised", "minilm_bert", bertLibraries, true},
	{"`FastBertTokenizer`", "minilm_fast_bert", []string{"_normalize_ops", "_fast_bert_normalizer", "_fast_wordpiece_tokenizer"}, false},
	{"T5's SentencePiece", "t5_sentencepiece", []string{"_sentencepiece_tokenizer"}, false},
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// output returns what a program prints.
func output(program string, args ...string) string {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	return strings.TrimSpace(string(must(cmd.Output())))
}

func main() {
	flag.Parse()
	if *asWorker != "" {
		serve(contender(*asWorker), flag.Arg(0), flag.Args()[1:])
		return
	}
	m := findMachine()
	defer os.RemoveAll(m.cache)
	chosen := slices.DeleteFunc(slices.Clone(tokenizers), func(t tokenizer) bool { return t.folder != cmp.Or(*onlyModel, t.folder) })
	fmt.Println("| Tokenizer | Input | opbridge | tensorflow-text | Ratio | Hugging Face |\n|---|---|--:|--:|--:|--:|")
	for _, t := range chosen {
		timeCalls(m, t)
		if t.folder == "t5_sentencepiece" { // The others' loads are mostly an encoder's.
			timeLoads(m, t)
		}
	}
}

func timeCalls(m machine, t tokenizer) {
	workers := []*worker{m.start(ours, t), m.start(vendor, t), m.start(huggingFace, t)}
	for _, w := range workers {
		defer w.stop()
	}
	english, mixed := englishTexts(), mixedTexts()
	const turn, longTurn = 30 * time.Millisecond, 200 * time.Millisecond
	for _, row := range []struct {
		title string
		request
	}{
		{"64 texts, English", request{english, 1, turn}},
		{"64 texts, mixed", request{mixed, 1, turn}},
		{"One short, English", request{[]string{shortEnglish}, 1, turn}},
		{"One short, mixed", request{[]string{shortMixed}, 1, turn}},
		{"16 callers, 64 texts", request{english, 16, longTurn}},
		{"16 callers, one short", request{[]string{shortEnglish}, 16, 2 * turn}},
	} {
		if workers[0].ask(row.request).IDs != workers[1].ask(row.request).IDs {
			log.Fatalf("%s, %s: our ids are not tensorflow-text's", t.title, row.title)
		}
		times := takeTurns(len(workers), func(i int) []time.Duration { return []time.Duration{workers[i].ask(row.request).Time} })[0]
		cell := func(i int) string {
			if row.Callers > 1 {
				return fmt.Sprintf("%.0f texts/s", float64(len(row.Texts))/median(times[i]).Seconds())
			}
			return spell(median(times[i]))
		}
		fmt.Printf("| %s | %s | %s | %s | %.2f× | %s |\n", t.title, row.title, cell(0), cell(1), speedUp(times), cell(2))
	}
}

// timeLoads starts a process for each turn, so that nothing is loaded or parsed already.
func timeLoads(m machine, t tokenizer) {
	figures := takeTurns(2, func(i int) []time.Duration {
		w := m.start([]contender{ours, vendor}[i], t)
		defer w.stop()
		return []time.Duration{w.ask(request{}).Time, w.ask(request{}).Time}
	})
	for i, title := range []string{"Loading, first in a process", "Loading, after closing it"} {
		times := figures[i]
		fmt.Printf("| %s | %s | %s | %s | %.2f× | |\n", t.title, title, spell(median(times[0])), spell(median(times[1])), speedUp(times))
	}
}

// takeTurns returns times by figure, contender and round. Each round starts with another contender.
func takeTurns(contenders int, measure func(contender int) []time.Duration) (figures [][][]time.Duration) {
	for round := range *rounds {
		for turn := range contenders {
			i := (round + turn) % contenders
			for figure, took := range measure(i) {
				if figure == len(figures) {
					figures = append(figures, make([][]time.Duration, contenders))
				}
				figures[figure][i] = append(figures[figure][i], took)
			}
		}
	}
	return figures
}

// speedUp is the median, over the rounds, of the vendor's time over ours.
func speedUp(times [][]time.Duration) float64 {
	var ratios []float64
	for round, took := range times[0] {
		ratios = append(ratios, float64(times[1][round])/float64(took))
	}
	return median(ratios)
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

func spell(took time.Duration) string {
	if took < time.Millisecond {
		return fmt.Sprintf("%d µs", took.Microseconds())
	}
	return fmt.Sprintf("%.1f ms", took.Seconds()*1000)
}

// machine says where things are.
type machine struct{ runtime, models, libraries, python, cache string }

func findMachine() machine {
	packages := output(output("scripts/python.sh", "newest"), "-c", "import sysconfig; print(sysconfig.get_path('platlib'))")
	return machine{
		runtime: output("scripts/runtime.sh", "default"), models: output("scripts/hugging-face.sh"),
		libraries: filepath.Join(packages, "tensorflow_text/python/ops"), python: output("scripts/python.sh", "export"),
		cache: must(os.MkdirTemp("", "speed")),
	}
}
